//! The program while it is compiled: every instruction there has ever been, live or retired.

use super::domain::Domain;
use super::extent::{Extent, Variables};
use super::history::{Life, Rewrite};
use super::ids::{InstructionId, Value};
use super::op::Op;
use super::tensor::{Array, Shape};
use mxray_format::model::{EntityId, ModuleId, ModuleKind, Origin, RewriteId, Role, TensorId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Index;

/// Outside `ir` this is read-only: the builder makes it, and only the rewriter changes it.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(super) modules: Vec<Module>,
    pub(super) instructions: Vec<Instruction>,
    pub(super) passes: Vec<String>,
    pub(super) rewrites: Vec<Rewrite>,
    /// The value that each source tensor had on import.
    pub(super) tensors: Vec<(TensorId, Value)>,
    /// Replaced values, and the equal ones that took their place.
    pub(super) successors: FxHashMap<Value, Value>,
    /// Entities that may have no instruction because the compiler used up their value, and when.
    pub(super) evaluated: FxHashMap<EntityId, RewriteId>,
    /// Entities that may have no instruction because their work was needless, and when.
    pub(super) dropped: FxHashMap<EntityId, RewriteId>,
    /// Entities whose work an equal instruction took over, and when.
    pub(super) merged: FxHashMap<EntityId, RewriteId>,
    /// The result of each node that makes a few numbers from free extents.
    pub(super) worked_out: FxHashMap<EntityId, Vec<Extent>>,
    /// Nodes that no output depends on, whose checks go with their work.
    pub(super) unneeded: FxHashSet<EntityId>,
    pub(super) variables: Variables,
    /// The size of the arena, once memory is planned.
    pub(super) scratch_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub name: String,
    pub kind: ModuleKind,
    /// For a kernel's body, what fusion formed it over.
    pub domain: Option<Domain>,
    /// Retired ones too.
    pub(super) members: Vec<InstructionId>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub module: ModuleId,
    pub op: Op,
    pub inputs: Vec<Value>,
    pub results: Vec<Output>,
    pub submodules: Vec<ModuleId>,
    /// Sorted, one for each entity.
    pub origins: Vec<Origin>,
    pub life: Life,
    /// The variables that it gives values. What depends on those is no user of it, and follows it by rank alone.
    pub sets: Vec<Extent>,
    /// Who uses a result, in which slot. Retired users stay, so that retiring one costs nothing.
    pub(super) uses: Vec<(InstructionId, u32)>,
    pub(super) live_uses: u32,
}

/// A result of an instruction.
#[derive(Clone, Debug)]
pub struct Output {
    /// The tensor that it holds, or empty.
    pub name: String,
    pub named_by: RewriteId,
    pub shape: Shape,
    /// Its offset in the arena, if it has memory of its own there.
    pub scratch: Option<u64>,
}

impl Instruction {
    pub(super) fn new(module: ModuleId, op: Op, inputs: Vec<Value>, shapes: Vec<Shape>) -> Self {
        Self {
            module,
            op,
            inputs,
            results: shapes
                .into_iter()
                .map(|shape| Output { name: String::new(), named_by: RewriteId(0), shape, scratch: None })
                .collect(),
            submodules: Vec::new(),
            origins: Vec::new(),
            life: Life::default(),
            sets: Vec::new(),
            uses: Vec::new(),
            live_uses: 0,
        }
    }

    pub fn is_live(&self) -> bool {
        self.life.ended_by.is_none()
    }

    /// How many operands of live instructions are results of this one.
    pub fn use_count(&self) -> u32 {
        self.live_uses
    }

    /// Every extent that it depends on.
    pub fn extents(&self) -> impl Iterator<Item = Extent> {
        self.results.iter().flat_map(|result| &result.shape.dims).copied().chain(self.op.extents())
    }

    /// Adds origins. Where an entity is there twice, its most direct role stays.
    pub(super) fn add_origins(&mut self, origins: impl IntoIterator<Item = Origin>) {
        let directness = [Role::Computes, Role::Folded, Role::Merged, Role::Inserted];
        let mut added: Vec<_> = origins.into_iter().collect();
        // Only the tail that the new ones reach into is sorted again, so many merges stay linear.
        let least = added.iter().map(|origin| origin.entity).min();
        let untouched =
            self.origins.partition_point(|origin| least.is_none_or(|least| origin.entity < least));
        added.splice(..0, self.origins.drain(untouched..));
        added.sort_by_key(|origin| {
            (origin.entity, directness.iter().position(|&role| role == origin.role).unwrap_or(usize::MAX))
        });
        added.dedup_by_key(|origin| origin.entity);
        self.origins.extend(added);
    }
}

/// The least rank of any but a parameter.
pub(super) const FIRST_RANK: u32 = 1 << 30;

/// The rank of the instruction at `position`. Parameters lead, as their order is their meaning.
pub(super) fn rank_of(op: &Op, position: usize) -> u32 {
    match op {
        Op::Parameter => position as u32,
        Op::Return => u32::MAX,
        _ => FIRST_RANK + position as u32,
    }
}

impl Index<InstructionId> for Graph {
    type Output = Instruction;

    fn index(&self, id: InstructionId) -> &Instruction {
        &self.instructions[id.index()]
    }
}

impl Index<ModuleId> for Graph {
    type Output = Module;

    fn index(&self, id: ModuleId) -> &Module {
        &self.modules[id.index()]
    }
}

impl Index<Value> for Graph {
    type Output = Output;

    fn index(&self, value: Value) -> &Output {
        &self[value.instruction].results[value.result as usize]
    }
}

impl Graph {
    pub const MAIN: ModuleId = ModuleId(0);

    /// A program with an empty main module, at the moment of its import.
    pub(super) fn new(variables: Variables) -> Self {
        let import = Rewrite { rule: "import".into(), ..Rewrite::default() };
        let mut graph =
            Self { passes: vec!["import".into()], rewrites: vec![import], variables, ..Self::default() };
        graph.add_module("main".into(), ModuleKind::Graph);
        graph
    }

    /// Whether the latest pass changed anything, or is the first, which follows the import's changes.
    pub fn needs_verifying(&self) -> bool {
        self.passes.len() <= 2
            || self.rewrites.last().is_some_and(|last| last.pass as usize + 1 == self.passes.len())
    }

    pub fn shape(&self, value: Value) -> &Shape {
        &self[value].shape
    }

    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    pub fn constant(&self, value: Value) -> Option<&Array> {
        self[value.instruction].op.as_constant()
    }

    /// The live instructions that use a result of this one, once for each use.
    pub fn users(&self, id: InstructionId) -> impl Iterator<Item = InstructionId> {
        self[id].uses.iter().map(|&(user, _)| user).filter(|&user| self[user].is_live())
    }

    /// The live instructions of a module in execution order.
    pub fn order(&self, module: ModuleId) -> Vec<InstructionId> {
        let mut ranked: Vec<_> =
            self[module].members.iter().copied().filter(|&id| self[id].is_live()).collect();
        let key = |id: InstructionId| (self[id].life.rank, id);
        ranked.sort_by_cached_key(|&id| key(id));
        // Ranks alone nearly always do, and checking that is cheaper than the walk.
        let is_earlier = |operand: InstructionId, user| {
            self[operand].is_live() && self[operand].module == module && key(operand) < key(user)
        };
        let is_in_order =
            ranked.iter().all(|&id| self[id].inputs.iter().all(|input| is_earlier(input.instruction, id)));
        if is_in_order { ranked } else { self.operands_first(ranked, |_| true) }
    }

    /// The roots and all that they depend on, each after its operands. Only instructions that
    /// `enter` accepts are taken.
    pub fn operands_first(
        &self,
        roots: impl IntoIterator<Item = InstructionId>,
        mut enter: impl FnMut(InstructionId) -> bool,
    ) -> Vec<InstructionId> {
        let (mut order, mut seen, mut path) = (Vec::new(), FxHashSet::default(), Vec::new());
        for root in roots {
            if seen.insert(root) && enter(root) {
                path.push((root, self[root].inputs.iter()));
            }
            while let Some((id, operands)) = path.last_mut() {
                match operands.next().map(|operand| operand.instruction) {
                    Some(next) if seen.insert(next) && enter(next) => {
                        path.push((next, self[next].inputs.iter()))
                    }
                    Some(_) => {}
                    None => {
                        order.push(*id);
                        path.pop();
                    }
                }
            }
        }
        order
    }

    /// The modules that the final program runs, of one kind, each after the module that owns it.
    pub fn live_modules(&self, kind: ModuleKind) -> Vec<ModuleId> {
        let live = |module: &Module| module.members.iter().any(|&id| self[id].is_live());
        let all = self.modules.iter().enumerate();
        all.filter(|(_, module)| module.kind == kind && live(module))
            .map(|(at, _)| ModuleId::at(at))
            .collect()
    }

    /// The live instructions of all graph modules, each module in execution order.
    pub fn top_level(&self) -> Vec<InstructionId> {
        self.live_modules(ModuleKind::Graph).into_iter().flat_map(|module| self.order(module)).collect()
    }

    pub(super) fn add_module(&mut self, name: String, kind: ModuleKind) -> ModuleId {
        self.modules.push(Module { name, kind, domain: None, members: Vec::new() });
        ModuleId::at(self.modules.len() - 1)
    }

    pub(super) fn push(&mut self, instruction: Instruction) -> InstructionId {
        let id = InstructionId::at(self.instructions.len());
        for (slot, operand) in (0..).zip(&instruction.inputs) {
            self.record_use(*operand, id, slot);
        }
        self.modules[instruction.module.index()].members.push(id);
        self.instructions.push(instruction);
        id
    }

    /// Notes that the compiler used up a value. One that was only inserted for a node, such as a
    /// Relu's zero, says nothing of the node's own work.
    pub(super) fn record_evaluated(&mut self, origins: &[Origin]) {
        let step = RewriteId::at(self.rewrites.len() - 1);
        for origin in origins {
            let record = if origin.role == Role::Inserted { &mut self.dropped } else { &mut self.evaluated };
            record.entry(origin.entity).or_insert(step);
        }
    }

    pub(super) fn record_use(&mut self, value: Value, user: InstructionId, slot: u32) {
        let producer = self.edit(value.instruction);
        producer.uses.push((user, slot));
        producer.live_uses += 1;
    }

    pub(super) fn edit(&mut self, id: InstructionId) -> &mut Instruction {
        &mut self.instructions[id.index()]
    }

    pub(super) fn edit_result(&mut self, value: Value) -> &mut Output {
        &mut self.edit(value.instruction).results[value.result as usize]
    }
}
