//! When each value can be had, and the values that decide shapes.

use super::Builder;
use crate::ir::graph::Instruction;
use crate::ir::{Array, Extent, Graph, InstructionId, IrError, Op, Value, result_of};
use mxray_format::model::Role;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Constant,
    /// A few numbers that follow from constants and variables.
    Free,
    /// Constant, once inputs are bound to their offers.
    Offered,
    RunTime,
}

impl Builder {
    pub fn stage(&self, value: Value) -> Stage {
        self.stages[value.instruction.index()]
    }

    pub(super) fn stage_of(&self, Instruction { op, inputs, results, .. }: &Instruction) -> Stage {
        let Some(shape) =
            results.first().map(|result| &result.shape).filter(|shape| op.is_pure() && !shape.is_free())
        else {
            return Stage::RunTime;
        };
        let own = if op.extents().iter().any(|it| it.is_free()) || matches!(op, Op::Extents { .. }) {
            Stage::Free
        } else {
            Stage::Constant
        };
        let stages = || inputs.iter().map(|&input| self.stage(input)).chain([own]);
        match stages().max().unwrap_or(own) {
            Stage::Free if !shape.is_list() => Stage::RunTime,
            Stage::Offered if stages().any(|stage| stage == Stage::Free) => Stage::RunTime,
            latest => latest,
        }
    }

    /// Whether a value depends on constants alone.
    pub fn is_constant(&self, value: Value) -> bool {
        self.stage(value) == Stage::Constant
    }

    /// Whether it follows from constants and offers, by steps of which none holds more than a few numbers.
    pub fn is_offered_list(&self, value: Value) -> bool {
        let mut are_lists = self.stage(value) == Stage::Offered;
        self.graph.operands_first([value.instruction], |id| {
            let is_offered = self.stages[id.index()] == Stage::Offered;
            are_lists &= !is_offered || self.shape(result_of(id)).is_list();
            are_lists && is_offered
        });
        are_lists
    }

    /// The value, if it is constant and of a size to evaluate.
    pub fn known(&mut self, value: Value) -> Option<Array> {
        self.is_constant(value).then(|| self.require(value).ok())?
    }

    /// The value of something that decides a shape, an axis or the like. It binds the offered
    /// inputs that the value depends on.
    pub fn require(&mut self, value: Value) -> Result<Array, IrError> {
        let root = value.instruction;
        if matches!(self.stage(value), Stage::Free | Stage::RunTime) {
            return Err(self.not_constant(value));
        }
        for id in self.graph.operands_first([root], |id| !self.values.contains_key(&id)) {
            if let Some(array) = self.offers.remove(&id) {
                let input = self.graph.edit(id);
                input.op = Op::Constant(array);
                input.origins.iter_mut().for_each(|origin| origin.role = Role::Folded);
            }
            let instruction = &self.graph[id];
            let operands: Vec<_> =
                instruction.inputs.iter().map(|input| &self.values[&input.instruction]).collect();
            let array = (self.evaluate)(&instruction.op, &operands, &instruction.results[0].shape)?;
            self.values.insert(id, array);
        }
        self.use_up(value);
        Ok(self.values[&root].clone())
    }

    /// Records that the compiler took a value for its own use.
    pub fn use_up(&mut self, value: Value) {
        for id in self.graph.operands_first([value.instruction], |id| self.used_up.insert(id)) {
            self.graph.record_evaluated(&self.graph[id].origins.clone());
        }
    }

    /// Says what keeps a value from being constant.
    pub fn not_constant(&self, value: Value) -> IrError {
        let cone = self.graph.operands_first([value.instruction], |_| true);
        let is_input = |id: &&InstructionId| {
            self.graph[**id].module == Graph::MAIN && self.is_parameter(result_of(**id))
        };
        let inputs = cone.iter().filter(is_input).map(|&id| self.graph[result_of(id)].name.clone());
        self.varies(inputs.collect(), cone.iter().flat_map(|&id| self.graph[id].extents()))
    }

    /// The same for extents, and whatever else depends on these inputs.
    pub fn varies(&self, inputs: Vec<String>, extents: impl IntoIterator<Item = Extent>) -> IrError {
        let variables = &self.graph.variables;
        let positions = Extent::variables_of(extents).into_iter().filter_map(|it| variables.position(it));
        let names =
            positions.filter(|&at| at < self.input_variables).map(|at| variables.list()[at].name.clone());
        IrError::NotConstant { inputs, variables: names.collect() }
    }
}
