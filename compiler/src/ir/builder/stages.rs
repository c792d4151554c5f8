//! When each value can be had, and the values that decide shapes.

use super::Builder;
use crate::ir::graph::Instruction;
use crate::ir::{Array, Extent, Graph, InstructionId, IrError, Op, Value, result_of};
use mxray_format::model::Role;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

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
        self.causes(vec![value.instruction], Vec::new())
    }

    /// The same for an extent.
    pub fn not_fixed(&self, extent: Extent) -> IrError {
        self.causes(Vec::new(), vec![extent])
    }

    /// The inputs and their dimensions that all these depend on, also through lengths that are read back.
    fn causes(&self, mut roots: Vec<InstructionId>, mut extents: Vec<Extent>) -> IrError {
        let (graph, mut seen, mut inputs) = (&self.graph, FxHashSet::default(), Vec::new());
        let mut positions = BTreeSet::new();
        while !(roots.is_empty() && extents.is_empty()) {
            for id in graph.operands_first(std::mem::take(&mut roots), |id| seen.insert(id)) {
                if graph[id].module == Graph::MAIN && self.is_parameter(result_of(id)) {
                    inputs.push(graph[result_of(id)].name.clone());
                }
                extents.extend(graph[id].extents());
            }
            for variable in Extent::variables_of(std::mem::take(&mut extents)) {
                roots.extend(self.setters.get(&variable));
                positions.extend(graph.variables.position(variable).filter(|&at| at < self.input_variables));
            }
        }
        let variables = positions.into_iter().map(|at| graph.variables.list()[at].name.clone()).collect();
        IrError::NotConstant { inputs, variables }
    }
}
