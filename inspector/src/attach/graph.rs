//! The source graph as a compiler sees it: constants folded, and views looked through.

use super::Source;
use super::recipes::Recipe;
use mxray_format::model::{Builder, Entity, EntityId, EntityKind, ModuleId, Origin, TensorId, TensorType};
use std::collections::{BTreeSet, HashMap};

const VIEWS: [&str; 10] = [
    "Reshape",
    "Transpose",
    "Squeeze",
    "Unsqueeze",
    "Flatten",
    "Identity",
    "Dropout",
    "Expand",
    "Slice",
    "Split",
];
/// Operators that a compiler may move into a neighbour or its weights, given one run-time operand.
const ABSORBABLE: [&str; 11] = [
    "Add",
    "Sub",
    "Mul",
    "Div",
    "BatchNormalization",
    "Pad",
    "Cast",
    "CastLike",
    "Gather",
    "QuantizeLinear",
    "DequantizeLinear",
];
const CONTROL: [&str; 3] = ["If", "Loop", "Scan"];
/// No real run of views, or of absorbed nodes, is longer.
pub const MAX_RUN: usize = 32;

/// The node and attribute that hold a subgraph; `None` for the main graph.
pub type Scope<'a> = Option<(EntityId, &'a str)>;

pub struct Graph<'a> {
    pub model: &'a Source,
    /// Whether the program's shapes are fixed.
    pub is_static: bool,
    /// One for each entity.
    facts: Vec<Traits>,
}

#[derive(Clone, Default)]
pub struct Traits {
    /// Whether it is known when compiling.
    pub constant: bool,
    pub recipe: Recipe,
    /// Its run-time operands.
    pub operands: Vec<Operand>,
    /// Their sources, each once.
    pub sources: BTreeSet<EntityId>,
    /// The nodes that have it as an operand's source.
    pub users: Vec<EntityId>,
    /// The tensors with data that it reads, of more than one element, largest first.
    pub weights: Vec<TensorId>,
}

#[derive(Clone)]
pub struct Operand {
    /// The input, or the node that is no view, where the values come from.
    pub source: EntityId,
    /// The views on the way.
    pub views: Vec<EntityId>,
}

pub fn is_dynamic(shape: &TensorType) -> bool {
    shape.spelling().is_some()
}

pub fn is_view(node: &Entity) -> bool {
    VIEWS.contains(&node.op_type.as_str())
}

impl<'a> Graph<'a> {
    pub fn new(model: &'a Source, program: &Builder) -> Self {
        let facts = model
            .entities
            .iter()
            .map(|entity| Traits { recipe: Recipe::of(&entity.op_type), ..Traits::default() });
        let is_static = !program.facts().inputs.iter().any(|(_, shape)| is_dynamic(shape));
        let mut graph = Self { model, is_static, facts: facts.collect() };
        graph.find_constants();
        for id in graph.ids() {
            let entity = graph.entity(id);
            if graph.facts(id).constant || is_view(entity) {
                continue;
            }
            let operands: Vec<_> =
                entity.inputs.iter().flatten().filter_map(|&tensor| graph.operand(tensor)).collect();
            let mut weights: Vec<_> =
                entity.inputs.iter().flatten().filter_map(|&tensor| graph.weight(tensor)).collect();
            weights.sort_by_key(|tensor| std::cmp::Reverse(model.constants[tensor].shape.elements()));
            let sources: BTreeSet<_> = operands.iter().map(|operand| operand.source).collect();
            for source in sources.iter().filter(|_| entity.kind == EntityKind::Node) {
                graph.facts[source.index()].users.push(id);
            }
            graph.facts[id.index()].sources = sources;
            (graph.facts[id.index()].operands, graph.facts[id.index()].weights) = (operands, weights);
        }
        graph
    }

    pub fn ids(&self) -> impl Iterator<Item = EntityId> + Clone + use<> {
        (0..self.facts.len()).map(EntityId::at)
    }

    pub fn entity(&self, id: EntityId) -> &'a Entity {
        &self.model.entities[id.index()]
    }

    pub fn facts(&self, id: EntityId) -> &Traits {
        &self.facts[id.index()]
    }

    pub fn producer(&self, tensor: TensorId) -> Option<EntityId> {
        self.model.tensors[tensor.index()].producer
    }

    /// The entities, each after the makers of its operands.
    pub fn operands_first(&self) -> Vec<EntityId> {
        let makers = |id| self.entity(id).inputs.iter().flatten().filter_map(|&tensor| self.producer(tensor));
        let mut waiting: Vec<_> = self.ids().map(|id| makers(id).count()).collect();
        let mut readers = vec![Vec::new(); waiting.len()];
        self.ids().for_each(|id| makers(id).for_each(|maker| readers[maker.index()].push(id)));
        let (mut order, mut done) = (Vec::from_iter(self.ids().filter(|id| waiting[id.index()] == 0)), 0);
        while let Some(&id) = order.get(done) {
            for &reader in &readers[id.index()] {
                waiting[reader.index()] -= 1;
                order.extend((waiting[reader.index()] == 0).then_some(reader));
            }
            done += 1;
        }
        order
    }

    /// Whether a tensor is known when compiling.
    pub fn is_constant(&self, tensor: TensorId) -> bool {
        self.producer(tensor).is_some_and(|producer| self.facts(producer).constant)
    }

    /// The extents of a node's first result, where they are known.
    pub fn dims(&self, id: EntityId) -> Option<&'a [u64]> {
        let shape = self.model.tensors[(*self.entity(id).outputs.first()?)?.index()].shape.as_ref()?;
        shape.spelling().is_none().then_some(shape.extents())
    }

    /// The source of a node that may have left no instruction of its own.
    pub fn absorbed_from(&self, id: EntityId) -> Option<EntityId> {
        match &self.facts(id).operands[..] {
            [only] if ABSORBABLE.contains(&self.entity(id).op_type.as_str()) => Some(only.source),
            _ => None,
        }
    }

    /// Whether a node may have left no instruction. The parts of a `Concat` can be written in place.
    pub fn may_vanish(&self, id: EntityId) -> bool {
        self.absorbed_from(id).is_some() || self.entity(id).op_type == "Concat"
    }

    /// Whether a node does work at run time that a compiler is unlikely to do away with.
    pub fn needs_instruction(&self, id: EntityId) -> bool {
        self.entity(id).kind == EntityKind::Node
            && !self.facts(id).operands.is_empty()
            && !self.may_vanish(id)
    }

    pub fn scope(&self, id: EntityId) -> Scope<'a> {
        let entity = self.entity(id);
        let parent = entity.parent.filter(|&parent| CONTROL.contains(&self.entity(parent).op_type.as_str()));
        parent.map(|parent| (parent, entity.parent_graph.as_str()))
    }

    /// The subgraph that a module was made from, by the origins of the instruction that runs it.
    pub fn scope_of_module(&self, program: &Builder, module: ModuleId, origins: &[Vec<Origin>]) -> Scope<'a> {
        let owner = program.modules()[module.index()].owner?.index();
        let position = program.instructions()[owner].submodules.iter().position(|&it| it == module)?;
        origins[owner].iter().find_map(|origin| {
            match self.model.entities.get(origin.entity.index())?.op_type.as_str() {
                "If" => Some((origin.entity, if position == 0 { "then_branch" } else { "else_branch" })),
                "Loop" | "Scan" => Some((origin.entity, "body")),
                _ => None,
            }
        })
    }

    /// Nodes may come in any order, so this counts down each one's operands that are not known yet.
    fn find_constants(&mut self) {
        let mut unknown = vec![0; self.facts.len()];
        let mut readers: HashMap<TensorId, Vec<EntityId>> = HashMap::new();
        let mut known = Vec::new();
        for id in self.ids() {
            let entity = self.entity(id);
            let op_type = entity.op_type.as_str();
            let varies =
                CONTROL.contains(&op_type) || op_type.starts_with("Random") || op_type == "Multinomial";
            match entity.kind {
                EntityKind::Initializer => known.push(id),
                EntityKind::Node if self.is_static && matches!(op_type, "Shape" | "Size") => known.push(id),
                EntityKind::Node if !varies => {
                    for &tensor in entity.inputs.iter().flatten() {
                        unknown[id.index()] += 1;
                        readers.entry(tensor).or_default().push(id);
                    }
                    known.extend((unknown[id.index()] == 0).then_some(id));
                }
                _ => {}
            }
        }
        while let Some(id) = known.pop() {
            self.facts[id.index()].constant = true;
            for reader in
                self.entity(id).outputs.iter().flatten().filter_map(|tensor| readers.remove(tensor)).flatten()
            {
                unknown[reader.index()] -= 1;
                known.extend((unknown[reader.index()] == 0).then_some(reader));
            }
        }
    }

    pub fn operand(&self, mut tensor: TensorId) -> Option<Operand> {
        let mut views = Vec::new();
        while views.len() < MAX_RUN {
            let source = self.producer(tensor).filter(|&source| !self.facts(source).constant)?;
            if !is_view(self.entity(source)) {
                return Some(Operand { source, views });
            }
            views.push(source);
            tensor = (*self.entity(source).inputs.first()?)?;
        }
        None
    }

    /// The tensor whose data this one shows, through views and conversions.
    fn weight(&self, tensor: TensorId) -> Option<TensorId> {
        let shown = |&tensor: &TensorId| {
            let node = self.entity(self.producer(tensor)?);
            let keeps_values = is_view(node) || matches!(node.op_type.as_str(), "Cast" | "DequantizeLinear");
            *node.inputs.first().filter(|_| keeps_values)?
        };
        let root = std::iter::successors(Some(tensor), shown).take(MAX_RUN).last()?;
        (self.model.constants.get(&root)?.shape.elements() > 1).then_some(root)
    }
}
