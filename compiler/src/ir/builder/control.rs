//! Branches and loops. The values that a submodule takes from outside are passed to it as parameters.

use super::{Builder, Stage};
use crate::ir::error::{IrError, ensure};
use crate::ir::graph::Instruction;
use crate::ir::verify::{check_control, expect_one, list};
use crate::ir::{Check, DType, Demand, Extent, InstructionId, Op, Shape, Value, dims, result_of};
use mxray_format::model::{EntityId, ModuleId, ModuleKind, Origin, Role, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

/// A branch or a loop's body.
#[derive(Default)]
pub struct Submodule {
    pub(super) id: ModuleId,
    /// Values of the enclosing module, each with the parameter that stands for it.
    captures: Vec<(Value, Value)>,
    stand_ins: FxHashMap<Value, Value>,
    /// Those that it declares.
    pub(super) parameters: Vec<Shape>,
    pub returns: Vec<Shape>,
    /// The node that will own it.
    pub(super) owner: Vec<Origin>,
    pub(super) checked: FxHashSet<Demand>,
    /// The rank of its last instruction that sets a variable.
    pub(super) settled: u32,
    /// How many variables there were before it.
    outer_variables: usize,
}

impl Builder {
    /// Opens a submodule of the entity being lowered. Declare its parameters before anything else.
    pub fn begin_submodule(&mut self, name: &str) {
        let id = self.graph.add_module(name.into(), ModuleKind::Graph);
        let owner = self.origins().into_iter().map(|origin| Origin { role: Role::Inserted, ..origin });
        let outer_variables = self.graph.variables.list().len();
        self.open.push(Submodule { id, owner: owner.collect(), outer_variables, ..Submodule::default() });
    }

    pub fn end_submodule(&mut self, returns: &[Value]) -> Result<Submodule, IrError> {
        self.insert_return(returns)?;
        let returns = returns.iter().map(|&value| self.shape(value).packed()).collect();
        Ok(Submodule { returns, ..self.open.pop().unwrap_or_default() })
    }

    /// Makes each run of the open module fail, on account of a node.
    pub fn fail(&mut self, entity: EntityId, message: String) {
        self.check_for(
            Check { demand: Demand::NEVER, message },
            vec![Origin { entity, ..Origin::default() }],
        );
    }

    /// Whether a value belongs to the module under construction, and not to one around it.
    pub fn is_local(&self, value: Value) -> bool {
        self.open.last().is_some_and(|module| module.id == self.graph[value.instruction].module)
    }

    /// Whether an extent has a meaning only inside a submodule.
    pub fn is_inside(&self, module: &Submodule, extent: Extent) -> bool {
        let is_own = |variable| self.graph.variables.position(variable) >= Some(module.outer_variables);
        extent.variables().into_iter().any(is_own)
    }

    /// Inserts an `if` over two submodules without declared parameters. Where their lengths differ it sets a
    /// variable of this name.
    pub fn conditional(
        &mut self,
        condition: Value,
        branches: [Submodule; 2],
        name: &str,
    ) -> Result<Vec<Value>, IrError> {
        let [then, otherwise] = &branches;
        expect_one(self.shape(condition), DType::Bool, "a condition")?;
        let kinds =
            |branch: &Submodule| Vec::from_iter(branch.returns.iter().map(|it| (it.dtype, it.dims.len())));
        ensure!(
            kinds(then) == kinds(otherwise),
            "the branches return {} and {}",
            list(&then.returns),
            list(&otherwise.returns)
        );
        let (mut shapes, mut variables, mut sets) = (then.returns.clone(), FxHashMap::default(), Vec::new());
        let others = otherwise.returns.iter().flat_map(|shape| &shape.dims);
        for (dim, &other) in shapes.iter_mut().flat_map(|shape| &mut shape.dims).zip(others) {
            if *dim != other {
                let either = || *sets.push_mut(self.variable(spanning(name, &[*dim, other])));
                *dim = *variables.entry((*dim, other)).or_insert_with(either);
            }
        }
        // Both take all captures, in the same order.
        let mut inputs = vec![condition];
        let mut seen = FxHashSet::default();
        inputs.extend(
            branches
                .iter()
                .flat_map(|branch| &branch.captures)
                .map(|pair| pair.0)
                .filter(|&outer| seen.insert(outer)),
        );
        for branch in &branches {
            for (rank, &outer) in (0..).zip(&inputs[1..]) {
                let taken = branch.stand_ins.get(&outer).copied();
                let parameter =
                    taken.unwrap_or_else(|| self.add_capture(branch.id, branch.owner.clone(), outer));
                self.graph.edit(parameter.instruction).life.rank = rank;
            }
        }
        let results = self.insert_control(Op::If, &inputs, shapes, vec![then.id, otherwise.id])?;
        self.settle(self.latest(), sets);
        Ok(results)
    }

    /// Inserts a `loop`. The body declares `(iteration, condition, carried…)` and returns
    /// `(condition, carried…, slices…)`; the slices of `length` iterations are stacked.
    ///
    /// It `sets` the variables among `length` and the lengths of carried values that change. A length of a slice that
    /// only the body knows becomes another, of this name.
    pub fn repeat(
        &mut self,
        [trips, condition]: [Value; 2],
        carried: &[Value],
        body: Submodule,
        length: Extent,
        (mut sets, name): (Vec<Extent>, &str),
    ) -> Result<Vec<Value>, IrError> {
        let (mut shapes, own) = (body.parameters[2..].to_vec(), sets.clone());
        for slice in body.returns.iter().skip(1 + carried.len()) {
            ensure!(slice.dtype.bits() >= 8, "a loop cannot stack {slice}, whose elements share bytes");
            let mut dims = dims![length, &slice.dims];
            for dim in &mut dims[1..] {
                if self.is_inside(&body, *dim) || dim.variables().iter().any(|it| own.contains(it)) {
                    *dim = *sets.push_mut(self.variable(spanning(name, &[*dim, Extent::ZERO])));
                }
            }
            shapes.push(Shape::new(slice.dtype, dims));
        }
        let captures = body.captures.iter().map(|pair| pair.0);
        let inputs: Vec<_> =
            [trips, condition].into_iter().chain(carried.iter().copied()).chain(captures).collect();
        let results =
            self.insert_control(Op::Loop { carried: carried.len() }, &inputs, shapes, vec![body.id])?;
        self.settle(self.latest(), sets);
        check_control(&self.graph, self.latest()).map(|()| results)
    }

    fn latest(&self) -> InstructionId {
        InstructionId::at(self.graph.instructions.len() - 1)
    }

    /// The value as the innermost module sees it.
    pub(super) fn localise(&mut self, value: Value) -> Result<Value, IrError> {
        let home = self.graph[value.instruction].module;
        let depth = self.open.iter().rposition(|module| module.id == home);
        let depth = depth.ok_or_else(|| IrError::Invalid("a tensor is used outside its subgraph".into()))?;
        if depth + 1 < self.open.len() && self.stage(value) <= Stage::Free {
            return Ok(self.copy_inwards(value));
        }
        let mut value = value;
        for inner in depth + 1..self.open.len() {
            value = match self.open[inner].stand_ins.get(&value) {
                Some(&parameter) => parameter,
                None => {
                    let parameter =
                        self.add_capture(self.open[inner].id, self.open[inner].owner.clone(), value);
                    self.open[inner].captures.push((value, parameter));
                    self.open[inner].stand_ins.insert(value, parameter);
                    parameter
                }
            };
        }
        Ok(value)
    }

    /// Repeats an expression of constants and variables inside the innermost module, where it can still be folded.
    fn copy_inwards(&mut self, value: Value) -> Value {
        let module = self.innermost().id;
        let mut copies = std::mem::take(&mut self.innermost().stand_ins);
        for id in self.graph.operands_first([value.instruction], |id| !copies.contains_key(&result_of(id))) {
            let original = self.graph[id].clone();
            let inputs = original.inputs.iter().map(|input| copies[input]).collect();
            let copy = Instruction {
                results: original.results,
                ..Instruction::new(module, original.op, inputs, Vec::new())
            };
            copies.insert(result_of(id), result_of(self.push(copy, original.origins)));
        }
        let copy = copies[&value];
        self.innermost().stand_ins = copies;
        copy
    }

    fn add_capture(&mut self, module: ModuleId, owner: Vec<Origin>, outer: Value) -> Value {
        let mut parameter =
            Instruction::new(module, Op::Parameter, Vec::new(), vec![self.shape(outer).packed()]);
        parameter.results[0].name = self.graph[outer].name.clone();
        result_of(self.push(parameter, owner))
    }
}

/// A variable that can be any of these lengths. It has more than one value, or it would be none.
fn spanning(name: &str, lengths: &[Extent]) -> Variable {
    let least = lengths.iter().map(|length| length.least().max(0) as u64).min().unwrap_or(0);
    Variable::new(name, least, lengths.iter().map(|length| length.most()).fold(least + 1, u64::max))
}
