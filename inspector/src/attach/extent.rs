//! Which part of its model a program is. ONNX Runtime gives MIGraphX only the nodes that it supports, and then the
//! program's inputs and outputs may be inner tensors.

use super::does_work;
use super::graph::{Graph, is_dynamic, is_view};
use mxray_format::{
    migraphx,
    model::{Builder, EntityId, EntityKind, Origin, TensorId, TensorType},
};
use std::collections::{HashMap, HashSet};

/// A program may end in copies, which have no node.
const LAST_KERNELS: usize = 3;

pub struct Extent {
    /// The program's inputs that are inner tensors of the model.
    inner: HashSet<TensorId>,
    /// By their names, the nodes where their values come from.
    makers: HashMap<String, EntityId>,
    /// For each entity.
    is_outside: Vec<bool>,
}

impl Extent {
    /// All of the model but what comes before these inputs.
    pub fn from(inner: Vec<TensorId>, graph: &Graph) -> Self {
        let maker = |&tensor: &TensorId| {
            Some((graph.model.tensors[tensor.index()].name.clone(), graph.operand(tensor)?.source))
        };
        let before =
            needed_by(inner.iter().filter_map(|&tensor| graph.producer(tensor)), graph, &HashSet::new());
        // A constant or an input of the model may serve on both sides.
        let runs = |id| graph.entity(id).kind == EntityKind::Node && !graph.facts(id).constant;
        let is_outside = graph.ids().map(|id| before[id.index()] && runs(id)).collect();
        Self {
            makers: inner.iter().filter_map(maker).collect(),
            inner: inner.into_iter().collect(),
            is_outside,
        }
    }

    /// Whether an entity may be in the program. So may a symbol that the model lacks.
    pub fn holds(&self, id: EntityId) -> bool {
        self.is_outside.get(id.index()) != Some(&true)
    }

    pub fn maker_of(&self, input: &str) -> Option<EntityId> {
        self.makers.get(input).copied()
    }

    /// Leaves out all that the program's outputs do not need. `is_vouched_for` says that symbols or weights tie
    /// the program to this model: without that, any small program could be the start of it.
    pub fn find_end(
        &mut self,
        program: &Builder,
        graph: &Graph,
        recorded: &[Vec<String>],
        origins: &[Vec<Origin>],
        is_vouched_for: bool,
    ) {
        let starts_inside = !self.inner.is_empty();
        let recorded = recorded_ends(graph, recorded);
        let is_sure = recorded.is_some() || !ends_alike(program, graph);
        let placed = || self.placed_ends(program, graph, origins).filter(|_| starts_inside || is_vouched_for);
        let early =
            recorded.or_else(placed).map(|ends| needed_by(ends, graph, &self.inner)).filter(|needed| {
                let lacks = |id: &EntityId| !needed[id.index()] && self.holds(*id);
                // Inference may lose the last nodes of a whole program, but hardly one that has a matrix.
                let has_matrix = |id| {
                    let facts = graph.facts(id);
                    graph.needs_instruction(id) && facts.recipe.weighted && !facts.weights.is_empty()
                };
                graph.ids().filter(lacks).any(|id| graph.entity(id).kind == EntityKind::Output)
                    && (is_sure || graph.ids().filter(lacks).any(has_matrix))
            });
        let to_the_end = || {
            let running = graph.ids().filter(|&id| self.holds(id) && !graph.facts(id).constant);
            starts_inside.then(|| needed_by(running, graph, &self.inner))
        };
        if let Some(needed) = early.or_else(to_the_end) {
            self.is_outside = needed.into_iter().map(|needed| !needed).collect();
        }
    }

    /// The nodes that kernels have, and what may have vanished after them, if inference came to the end.
    fn placed_ends(
        &self,
        program: &Builder,
        graph: &Graph,
        origins: &[Vec<Origin>],
    ) -> Option<Vec<EntityId>> {
        let main = program.modules()[0].instructions.end as usize;
        let kernels = || program.instructions().iter().zip(origins).filter(|(it, _)| does_work(it));
        let in_main = program.instructions().iter().zip(origins).take(main).filter(|(it, _)| does_work(it));
        let reaches_the_end = in_main.rev().take(LAST_KERNELS).any(|(_, origins)| !origins.is_empty());
        let named = kernels().flat_map(|(_, origins)| origins).map(|origin| origin.entity);
        let mut ends: HashSet<_> =
            named.filter(|&id| self.is_outside.get(id.index()) == Some(&false)).collect();
        for id in graph.ids().filter(|&id| is_view(graph.entity(id)) || graph.may_vanish(id)) {
            let operands = graph.entity(id).inputs.iter().flatten().filter_map(|&it| graph.operand(it));
            if operands.map(|operand| ends.contains(&operand.source)).reduce(|a, b| a && b) == Some(true) {
                ends.insert(id);
            }
        }
        reaches_the_end.then(|| ends.into_iter().collect())
    }
}

/// The nodes that make the tensors which the symbols of the program's outputs name.
fn recorded_ends(graph: &Graph, recorded: &[Vec<String>]) -> Option<Vec<EntityId>> {
    let makers: HashMap<_, _> =
        graph.model.tensors.iter().map(|it| (it.name.as_str(), it.producer)).collect();
    let names = recorded.iter().flatten().filter_map(|symbol| migraphx::output_symbol(symbol));
    names.map(|(_, name)| *makers.get(name)?).collect::<Option<Vec<_>>>().filter(|ends| !ends.is_empty())
}

/// Whether the program's outputs have the sizes of the model's, as far as the inputs let that be told.
fn ends_alike(program: &Builder, graph: &Graph) -> bool {
    let (own, model) = (program.facts(), &graph.model.facts);
    let alike = |own: &[(String, _)], model: &[(String, _)]| {
        let size = |shape: &TensorType| (!is_dynamic(shape)).then(|| shape.elements());
        own.iter().zip(model).all(|(a, b)| size(&a.1).zip(size(&b.1)).is_none_or(|(a, b)| a == b))
    };
    own.outputs.len() == model.outputs.len()
        && (alike(&own.outputs, &model.outputs) || !alike(&own.inputs, &model.inputs))
}

/// For each entity, whether these depend on it, short of the tensors that are `given`.
fn needed_by(
    ends: impl IntoIterator<Item = EntityId>,
    graph: &Graph,
    given: &HashSet<TensorId>,
) -> Vec<bool> {
    let mut children = HashMap::<_, Vec<_>>::new();
    graph.ids().for_each(|id| children.entry(graph.entity(id).parent).or_default().push(id));
    let (mut needed, mut pending) = (vec![false; graph.model.entities.len()], Vec::from_iter(ends));
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut needed[id.index()], true) {
            let entity = graph.entity(id);
            let read = entity.inputs.iter().flatten().filter(|tensor| !given.contains(tensor));
            pending.extend(read.filter_map(|&tensor| graph.producer(tensor)).chain(entity.parent));
            pending.extend(children.remove(&Some(id)).into_iter().flatten());
        }
    }
    for output in graph.ids().filter(|&id| graph.entity(id).kind == EntityKind::Output) {
        let mut makers = graph.entity(output).inputs.iter().flatten().filter_map(|&it| graph.producer(it));
        needed[output.index()] |= makers.all(|maker| needed[maker.index()]);
    }
    needed
}
