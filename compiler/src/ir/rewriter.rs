//! The only way to change a program. Each method is one kind of rewrite: it logs itself, and moves
//! origins and names as that kind demands, so that a pass never handles them.

use super::domain::Domain;
use super::error::{IrError, ensure};
use super::extent::Checks;
use super::graph::{Graph, Instruction, Output, rank_of};
use super::history::{PastInput, Rewrite};
use super::ids::{InstructionId, Value, result_of};
use super::infer::infer;
use super::op::{Op, View};
use super::tensor::Array;
use mxray_format::model::{ModuleKind, Origin, RewriteId, Role};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Rewriter<'g> {
    graph: &'g mut Graph,
}

/// A replacement under construction.
pub struct Patch<'r, 'g> {
    rewriter: &'r mut Rewriter<'g>,
    not_before: Option<InstructionId>,
}

/// Instructions to move into a kernel.
pub struct Outline {
    pub domain: Domain,
    /// Each after its operands. Those that others still use stay outside as well.
    pub body: Vec<InstructionId>,
    /// Those of the body that only the kernel computes from now on.
    pub members: Vec<InstructionId>,
    /// The members whose results the kernel stores.
    pub stored: Vec<InstructionId>,
}

impl std::ops::Deref for Rewriter<'_> {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        self.graph
    }
}

impl std::ops::Deref for Patch<'_, '_> {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        self.rewriter.graph
    }
}

impl<'g> Rewriter<'g> {
    /// Starts a pass.
    pub fn new(graph: &'g mut Graph, pass: &str) -> Self {
        graph.passes.push(pass.into());
        Self { graph }
    }

    /// Starts to replace a value by new instructions.
    pub fn patch<'r>(&'r mut self, rule: &str) -> Patch<'r, 'g> {
        self.begin(rule);
        Patch { rewriter: self, not_before: None }
    }

    /// Removes the work that leads from `equal` to `needless`. Nothing inherits its origins.
    pub fn bypass(&mut self, rule: &str, needless: Value, equal: Value) {
        self.begin(rule);
        self.redirect(needless, equal);
        let taken = self.retire(&[needless.instruction]);
        self.record_dropped(&taken);
    }

    /// Lets `survivor` do the work of an instruction that computes the same.
    pub fn merge(&mut self, rule: &str, duplicate: InstructionId, survivor: InstructionId) {
        let step = self.begin(rule);
        let mut origins = self.inherited(&[duplicate]);
        origins.iter_mut().filter(|origin| origin.role == Role::Computes).for_each(|origin| {
            origin.role = Role::Merged;
            self.graph.merged.entry(origin.entity).or_insert(step);
        });
        self.graph.edit(survivor).add_origins(origins);
        self.redirect(result_of(duplicate), result_of(survivor));
        self.retire(&[duplicate]);
    }

    /// Removes an instruction that nothing uses, and all that only it used.
    pub fn remove_unused(&mut self, rule: &str, id: InstructionId) {
        self.begin(rule);
        let taken = self.retire_only(&[id]);
        self.record_dropped(&taken);
    }

    /// Gives one operand a packed copy of its value, on behalf of whatever made that.
    pub fn copy_operand(&mut self, rule: &str, user: InstructionId, slot: u32) {
        self.begin(rule);
        let value = self[user].inputs[slot as usize];
        let shape = self.shape(value).packed();
        let op = Op::View(View::Broadcast { dims: shape.dims.clone() });
        let mut copy = Instruction::new(self[user].module, op, vec![value], vec![shape]);
        copy.life.rank = self[value.instruction].life.rank;
        let origins = inserted(self.inherited(&[value.instruction]));
        let copy = self.add(copy, origins);
        self.graph.edit(value.instruction).uses.retain(|&entry| entry != (user, slot));
        self.rewire(user, slot, result_of(copy));
    }

    /// Replaces instructions by a dispatch, in whose body each keeps its origins and its name.
    pub fn outline(&mut self, rule: &str, outline: &Outline) {
        self.begin(rule);
        let Some(&last) = outline.members.iter().max_by_key(|&&id| self[id].life.rank) else { return };
        let name = format!("fused.{}", self.graph.modules.len());
        let body = self.graph.add_module(name, ModuleKind::Body);
        self.graph.modules[body.index()].domain = Some(outline.domain.clone());
        let inside: FxHashSet<_> = outline.body.iter().copied().collect();
        let arguments = self.arguments(outline, &inside);
        let mut copies = FxHashMap::default();
        for &argument in &arguments {
            let parameter = Instruction::new(body, Op::Parameter, Vec::new(), Vec::new());
            let readers = outline.body.iter().copied().filter(|&id| self[id].inputs.contains(&argument));
            let readers = inserted(self.inherited(&readers.collect::<Vec<_>>()));
            copies.insert(argument, self.add_line(parameter, &[argument], readers));
        }
        for &id in &outline.body {
            let inputs = self[id].inputs.iter().map(|input| copies[input]).collect();
            let line = Instruction::new(body, self[id].op.clone(), inputs, Vec::new());
            copies.insert(result_of(id), self.add_line(line, &[result_of(id)], self.inherited(&[id])));
        }
        let stored: Vec<_> = outline.stored.iter().map(|&id| result_of(id)).collect();
        let returned = Instruction::new(
            body,
            Op::Return,
            stored.iter().map(|value| copies[value]).collect(),
            Vec::new(),
        );
        self.add_line(returned, &[], inserted(self.inherited(&outline.stored)));

        let work: Vec<_> =
            outline.body.iter().copied().filter(|&id| self[id].op.as_constant().is_none()).collect();
        let mut dispatch = Instruction::new(self[last].module, Op::Dispatch, arguments, Vec::new());
        dispatch.submodules = vec![body];
        let dispatch = self.add_line(dispatch, &stored, self.inherited(&work)).instruction;
        self.graph.edit(dispatch).life.rank = self[last].life.rank;
        for id in self.retire_only(&outline.members) {
            self.graph.successors.extend(copies.get(&result_of(id)).map(|&copy| (result_of(id), copy)));
        }
        for (result, value) in (0..).zip(stored) {
            self.redirect(value, Value { instruction: dispatch, result });
        }
    }

    /// What a kernel reads from outside, in the order of its members' operands.
    fn arguments(&self, outline: &Outline, inside: &FxHashSet<InstructionId>) -> Vec<Value> {
        let operands = |&id: &InstructionId| self[id].inputs.iter().rev().copied();
        let mut pending: Vec<_> = outline.members.iter().rev().flat_map(operands).collect();
        let (mut seen, mut arguments) = (FxHashSet::default(), Vec::new());
        while let Some(value) = pending.pop() {
            match (seen.insert(value), inside.contains(&value.instruction)) {
                (true, true) => pending.extend(operands(&value.instruction)),
                (true, false) => arguments.push(value),
                (false, _) => {}
            }
        }
        arguments
    }

    /// Gives values their places in an arena of `bytes` bytes.
    pub fn place(&mut self, places: Vec<(Value, u64)>, bytes: u64) {
        for (value, offset) in places {
            self.graph.edit_result(value).scratch = Some(offset);
        }
        self.graph.scratch_bytes = bytes;
    }

    fn begin(&mut self, rule: &str) -> RewriteId {
        let pass = self.graph.passes.len() as u32 - 1;
        self.graph.rewrites.push(Rewrite { pass, rule: rule.into(), ..Rewrite::default() });
        self.step()
    }

    fn step(&self) -> RewriteId {
        RewriteId::at(self.graph.rewrites.len() - 1)
    }

    fn inherited(&self, from: &[InstructionId]) -> Vec<Origin> {
        let added_by = self.step();
        from.iter().flat_map(|&id| &self[id].origins).map(|&origin| Origin { added_by, ..origin }).collect()
    }

    fn add(&mut self, mut instruction: Instruction, origins: Vec<Origin>) -> InstructionId {
        let step = self.step();
        instruction.life.made_by = step;
        instruction.add_origins(origins);
        let id = self.graph.push(instruction);
        self.graph.rewrites[step.index()].made.push(id);
        id
    }

    /// Appends an instruction whose results have the names and shapes of `like`.
    fn add_line(&mut self, mut line: Instruction, like: &[Value], origins: Vec<Origin>) -> Value {
        let named_by = self.step();
        line.results = like.iter().map(|&value| Output { named_by, ..self[value].clone() }).collect();
        line.life.rank = rank_of(&line.op, self[line.module].members.len());
        result_of(self.add(line, origins))
    }

    /// Moves the uses of `old` to an equal value, and its name too if that has none.
    fn redirect(&mut self, old: Value, new: Value) {
        let uses = std::mem::take(&mut self.graph.edit(old.instruction).uses);
        for (user, slot) in uses {
            if self[user].is_live() && self[user].inputs[slot as usize] == old {
                self.rewire(user, slot, new);
            } else {
                self.graph.edit(old.instruction).uses.push((user, slot));
            }
        }
        if self[new].name.is_empty() && !self[old].name.is_empty() {
            let (name, step) = (self[old].name.clone(), self.step());
            let result = self.graph.edit_result(new);
            (result.name, result.named_by) = (name, step);
        }
        self.graph.successors.insert(old, new);
    }

    fn rewire(&mut self, user: InstructionId, slot: u32, new: Value) {
        let ended_by = self.step();
        let instruction = self.graph.edit(user);
        let value = std::mem::replace(&mut instruction.inputs[slot as usize], new);
        instruction.life.past_inputs.push(PastInput { slot, value, ended_by });
        self.graph.edit(value.instruction).live_uses -= 1;
        self.graph.record_use(new, user, slot);
    }

    /// Retires instructions whose work goes on; a constant that goes with them was used up.
    fn retire(&mut self, roots: &[InstructionId]) -> Vec<InstructionId> {
        let taken = self.retire_only(roots);
        let constants: Vec<_> =
            taken.iter().copied().filter(|&id| self[id].op.as_constant().is_some()).collect();
        let origins = self.inherited(&constants);
        self.graph.record_evaluated(&origins);
        taken
    }

    /// Retires the roots, their submodules, and whatever only they used.
    fn retire_only(&mut self, roots: &[InstructionId]) -> Vec<InstructionId> {
        let step = self.step();
        let (mut pending, mut taken) = (roots.to_vec(), Vec::new());
        while let Some(id) = pending.pop() {
            if !self[id].is_live() {
                continue;
            }
            self.graph.edit(id).life.ended_by = Some(step);
            taken.push(id);
            pending.extend(self[id].submodules.iter().flat_map(|&module| &self[module].members));
            for input in self[id].inputs.clone() {
                let producer = self.graph.edit(input.instruction);
                producer.live_uses -= 1;
                if producer.live_uses == 0 && producer.op != Op::Parameter && producer.sets.is_empty() {
                    pending.push(input.instruction);
                }
            }
        }
        taken.sort_unstable();
        self.graph.rewrites[step.index()].took.extend(&taken);
        taken
    }

    fn record_dropped(&mut self, instructions: &[InstructionId]) {
        for origin in self.inherited(instructions) {
            self.graph.dropped.insert(origin.entity, origin.added_by);
        }
    }
}

impl Patch<'_, '_> {
    /// Puts no new instruction earlier than this one, whatever it derives from.
    pub fn not_before(self, id: InstructionId) -> Self {
        Self { not_before: Some(id), ..self }
    }

    /// Adds a constant that the work of an instruction now needs.
    pub fn assist(&mut self, id: InstructionId, array: Array) -> Result<Value, IrError> {
        let origins = inserted(self.rewriter.inherited(&[id]));
        self.add(&[id], Op::Constant(array), &[], origins)
    }

    /// Adds an instruction that does the work of those in `from`, or holds them if it is a constant.
    pub fn derive(&mut self, from: &[InstructionId], op: Op, inputs: &[Value]) -> Result<Value, IrError> {
        let mut origins = self.rewriter.inherited(from);
        if op.as_constant().is_some() {
            self.rewriter.graph.record_evaluated(&origins);
            origins = held(origins);
        }
        self.add(from, op, inputs, origins)
    }

    fn add(
        &mut self,
        from: &[InstructionId],
        op: Op,
        inputs: &[Value],
        origins: Vec<Origin>,
    ) -> Result<Value, IrError> {
        // What it demands follows from the checks of those that it replaces.
        let operands: Vec<_> = inputs.iter().map(|&input| self.shape(input)).collect();
        let shape = infer(&op, &operands, &mut Checks::default())?;
        let latest = from.iter().copied().chain(self.not_before).max_by_key(|&id| self[id].life.rank);
        let latest =
            latest.ok_or_else(|| IrError::Invalid("an instruction must derive from another".into()))?;
        let mut instruction = Instruction::new(self[latest].module, op, inputs.to_vec(), vec![shape]);
        instruction.life.rank = self[latest].life.rank;
        Ok(result_of(self.rewriter.add(instruction, origins)))
    }

    /// Puts a derived value in the place of `old`. It also takes the origins of any work that goes
    /// with `old` and that nothing was derived from.
    pub fn replace(self, old: Value, new: Value) -> Result<(), IrError> {
        let (before, after) = (self.shape(old).packed(), self.shape(new).packed());
        ensure!(before == after, "{after} cannot replace {before}");
        let rewriter = self.rewriter;
        rewriter.redirect(old, new);
        let mut work = rewriter.retire(&[old.instruction]);
        work.retain(|&id| rewriter[id].op.as_constant().is_none());
        let made = &rewriter.graph.rewrites[rewriter.step().index()].made;
        let carried: FxHashSet<_> =
            rewriter.inherited(made).into_iter().map(|origin| origin.entity).collect();
        let mut left = rewriter.inherited(&work);
        left.retain(|origin| !carried.contains(&origin.entity) && origin.role != Role::Inserted);
        let left = if rewriter.constant(new).is_some() { held(left) } else { left };
        rewriter.graph.edit(new.instruction).add_origins(left);
        Ok(())
    }
}

fn inserted(origins: Vec<Origin>) -> Vec<Origin> {
    origins.into_iter().map(|origin| Origin { role: Role::Inserted, ..origin }).collect()
}

/// The origins of a constant made from these. A node that merely had a view or a cast inserted is
/// not folded into it, as the node's own work is elsewhere.
fn held(origins: Vec<Origin>) -> Vec<Origin> {
    if origins.iter().all(|origin| origin.role == Role::Inserted) {
        return origins;
    }
    let direct = origins.into_iter().filter(|origin| origin.role != Role::Inserted);
    direct.map(|origin| Origin { role: Role::Folded, ..origin }).collect()
}
