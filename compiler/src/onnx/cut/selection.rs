//! Which nodes a cut holds, and the tensors that cross its edge.

use crate::onnx::read::{AttributeValue, Source};
use crate::{Error, Result};
use mxray_format::model::{EntityId, TensorId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

const BRANCHES: [&str; 2] = ["else_branch", "then_branch"];

pub struct Selection<'a> {
    source: &'a Source,
    /// None of them is inside another.
    chosen: BTreeSet<EntityId>,
    /// For each If that holds some, the name and the graph of the branch that the run takes. Its nodes then count as
    /// the main graph's.
    pub branches: BTreeMap<EntityId, (&'static str, usize)>,
}

impl<'a> Selection<'a> {
    /// Refuses a node that has no one set of inputs, or no meaning outside its function.
    pub fn new(source: &'a Source, entities: &[EntityId]) -> Result<Self> {
        let named: BTreeSet<_> =
            entities.iter().copied().filter(|id| id.index() < source.nodes.len()).collect();
        if named.is_empty() {
            let other = entities.iter().find(|id| id.index() < source.entities.len());
            return Err(Error::Usage(other.map_or("there is no node to cut".into(), |&id| {
                format!("{} is no node; name one that reads or makes it", source.describe(id))
            })));
        }
        let outermost = named.iter().filter(|&&id| !holders(source, id).any(|it| named.contains(&it)));
        let chosen: BTreeSet<_> = outermost.copied().collect();
        for &id in &chosen {
            if let Some(holder) = holders(source, id).filter(|&it| condition(source, it).is_none()).last() {
                let (inner, outer) = (source.describe(id), source.describe(holder));
                return Err(Error::Unsupported(format!(
                    "{inner} is in a loop or a function, so it cannot be cut alone; cut {outer} instead"
                )));
            }
        }
        Ok(Self { source, chosen, branches: BTreeMap::new() })
    }

    /// The outermost Ifs that hold chosen nodes and are not [decided](Self::decide), with their conditions.
    pub fn undecided(&self) -> BTreeMap<EntityId, TensorId> {
        let open =
            |&id: &EntityId| holders(self.source, id).filter(|it| !self.branches.contains_key(it)).last();
        self.chosen.iter().filter_map(open).filter_map(|it| Some((it, condition(self.source, it)?))).collect()
    }

    /// Drops the nodes in the branch that is not taken, and says so.
    pub fn decide(&mut self, owner: EntityId, is_true: bool) -> Result<Option<String>> {
        let (source, label) = (self.source, BRANCHES[usize::from(is_true)]);
        let Some(&AttributeValue::Graph(graph)) = source.nodes[owner.index()].attribute(label) else {
            return Err(Error::Invalid(format!("{} has no {label}", source.describe(owner))));
        };
        self.branches.insert(owner, (label, graph));
        let before = self.chosen.len();
        for id in source.nodes_inside(owner) {
            let is_in_other = |it: EntityId| {
                let entity = &source.entities[it.index()];
                entity.parent == Some(owner) && entity.parent_graph != label
            };
            if holders(source, id).chain([id]).any(is_in_other) {
                self.chosen.remove(&id);
            }
        }
        let taken = format!("this run takes the {label} of {}", source.describe(owner));
        match before - self.chosen.len() {
            0 => Ok(None),
            dropped if dropped < before => {
                Ok(Some(format!("{taken}, which leaves out {dropped} of the {before} nodes")))
            }
            _ => Err(Error::Usage(format!(
                "{taken}, where none of the nodes is; give inputs that take the other"
            ))),
        }
    }

    /// The chosen nodes, each after those that it reads from.
    pub fn nodes(&self) -> Vec<EntityId> {
        self.in_order(0, &|id| self.chosen.contains(&id))
    }

    /// The same for the nodes that these tensors depend on, with the inputs and initializers that they reach.
    pub fn upstream(&self, tensors: &[TensorId]) -> (Vec<EntityId>, FxHashSet<EntityId>) {
        let (mut pending, mut needed) = (tensors.to_vec(), FxHashSet::default());
        while let Some(tensor) = pending.pop() {
            if let Some(maker) = self.maker(tensor).filter(|&maker| needed.insert(maker)) {
                pending.extend(self.reads(maker));
            }
        }
        (self.in_order(0, &|id| needed.contains(&id)), needed)
    }

    /// What the chosen nodes read from outside, in the order of first use.
    pub fn operands(&self) -> Vec<TensorId> {
        let mut seen = FxHashSet::default();
        let read = self.nodes().into_iter().flat_map(|id| self.reads(id));
        read.filter(|&it| !self.maker(it).is_some_and(|id| self.chosen.contains(&id)) && seen.insert(it))
            .collect()
    }

    /// What the rest of the model reads or returns of theirs, and the outputs of each node that nothing reads.
    pub fn results(&self) -> Vec<TensorId> {
        let (mut inside, mut outside) = (FxHashSet::default(), FxHashSet::default());
        let graphs =
            self.branches.values().map(|branch| branch.1).chain([0]).map(|at| &self.source.graphs[at]);
        for graph in graphs {
            outside.extend(graph.outputs.iter().copied());
            for &id in &graph.nodes {
                // The nodes of a decided branch speak for themselves.
                let read = match self.branches.contains_key(&id) {
                    true => Vec::from_iter(condition(self.source, id)),
                    false => self.reads(id),
                };
                if self.chosen.contains(&id) { &mut inside } else { &mut outside }.extend(read);
            }
        }
        let results = self.nodes().into_iter().flat_map(|id| {
            let is_leaf = !self.made_by(id).any(|it| inside.contains(&it) || outside.contains(&it));
            let outside = &outside;
            self.made_by(id).filter(move |it| is_leaf || outside.contains(it))
        });
        results.collect()
    }

    /// A branch may use a name that is used outside it too, but one graph may not.
    pub fn check_names(&self, operands: &[TensorId]) -> Result<()> {
        let mut named = FxHashMap::default();
        let mut tensors = self.chosen.iter().flat_map(|&id| self.made_by(id)).chain(operands.iter().copied());
        match tensors.find(|&it| named.insert(self.source.name(it), it).is_some()) {
            Some(twice) => Err(Error::Unsupported(format!(
                "two graphs have a tensor {:?}; cut the nodes of one at a time",
                self.source.name(twice)
            ))),
            None => Ok(()),
        }
    }

    fn maker(&self, tensor: TensorId) -> Option<EntityId> {
        self.source.tensors[tensor.index()].producer
    }

    fn made_by(&self, node: EntityId) -> impl Iterator<Item = TensorId> {
        self.source.entities[node.index()].outputs.iter().flatten().copied()
    }

    /// An entity's inputs, and what its subgraphs capture.
    fn reads(&self, id: EntityId) -> Vec<TensorId> {
        let source = self.source;
        let mut read = Vec::new();
        if id.index() < source.nodes.len() {
            for node in [id].into_iter().chain(source.nodes_inside(id)) {
                read.extend(source.entities[node.index()].inputs.iter().flatten());
                read.extend(source.nodes[node.index()].graphs().flat_map(|at| &source.graphs[at].outputs));
            }
        }
        let is_inside = |maker: EntityId| holders(source, maker).chain([maker]).any(|it| it == id);
        read.retain(|&tensor| !self.maker(tensor).is_some_and(is_inside));
        read
    }

    fn in_order(&self, graph: usize, is_wanted: &dyn Fn(EntityId) -> bool) -> Vec<EntityId> {
        let mut nodes = Vec::new();
        for &id in &self.source.graphs[graph].nodes {
            if let Some(&(_, branch)) = self.branches.get(&id) {
                nodes.extend(self.in_order(branch, is_wanted));
            }
            nodes.extend(is_wanted(id).then_some(id));
        }
        nodes
    }
}

/// The nodes around an entity, from the innermost.
fn holders(source: &Source, id: EntityId) -> impl Iterator<Item = EntityId> {
    let parent = |id: &EntityId| source.entities[id.index()].parent;
    std::iter::successors(parent(&id), parent)
}

/// `None` unless the node is an If.
fn condition(source: &Source, node: EntityId) -> Option<TensorId> {
    let entity = &source.entities[node.index()];
    let is_if =
        entity.op_type == "If" && entity.domain.is_empty() && source.nodes[node.index()].body.is_none();
    entity.inputs.first().copied().flatten().filter(|_| is_if)
}
