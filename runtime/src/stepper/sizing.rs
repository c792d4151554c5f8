//! The values that a run gives its variables, and all that follows from them.

use super::Stepper;
use crate::{
    Error, Result,
    plan::{Binding, Check, Count, Dispatch, Measure, Memory, Place, Work},
};
use mxray_format::model::{Dim, InstructionId, Sizes, TensorType};

#[derive(Default)]
pub(super) struct Sizing {
    pub sizes: Sizes,
    /// It counts the changes to those.
    pub epoch: u64,
    /// For each of the plan's counts, its value and the epoch of that.
    values: Vec<Option<(u64, u64)>>,
}

impl Sizing {
    pub fn set(&mut self, variable: &str, value: u64) {
        if self.sizes.get(variable) != Some(value..=value) {
            self.sizes.set(variable, value..=value);
            self.epoch += 1;
        }
    }
}

impl Stepper {
    pub fn sizes(&self) -> &Sizes {
        &self.sizing.sizes
    }

    fn number(&mut self, count: Count) -> Result<u64> {
        let at = match count {
            Count::Fixed(number) => return Ok(number),
            Count::Free(at) => at,
        };
        let (Sizing { sizes, epoch, values }, formulas) = (&mut self.sizing, self.plan.counts.formulas());
        values.resize(formulas.len(), None);
        if let Some((value, _)) = values[at].filter(|known| known.1 == *epoch) {
            return Ok(value);
        }
        let value = formulas[at].value(sizes).ok_or_else(|| out_of_range(&formulas[at]))?;
        values[at] = Some((value, *epoch));
        Ok(value)
    }

    pub(super) fn length(&self, dim: &Dim) -> Result<u64> {
        self.sizing.sizes.value(dim).and_then(|value| value.try_into().ok()).ok_or_else(|| out_of_range(dim))
    }

    pub(super) fn shape(&self, shape: &TensorType) -> Result<TensorType> {
        Some(self.sizing.sizes.settle_shape(shape))
            .filter(TensorType::is_fixed)
            .ok_or_else(|| out_of_range(shape))
    }

    /// Where a place is in this run. Its buffer, if it has one, is made long enough.
    pub(super) fn place(&mut self, Place { memory, bytes }: Place<Count>) -> Result<Place> {
        let bytes = self.number(bytes)?;
        let Memory::Buffer(value, offset) = memory else { return Ok(Place { memory, bytes }) };
        self.backend.reserve(self.plan.homes[value], offset.saturating_add(bytes))?;
        Ok(Place { memory: Memory::Buffer(self.plan.homes[value], offset), bytes })
    }

    /// The same for a few bytes.
    pub(super) fn address(&mut self, memory: Memory, bytes: usize) -> Result<Memory> {
        Ok(self.place(Place { memory, bytes: Count::Fixed(bytes as u64) })?.memory)
    }

    pub(super) fn resolve(&mut self, work: &Work<Count>) -> Result<Work> {
        match *work {
            Work::Dispatch(ref dispatch) => self.resolve_dispatch(dispatch).map(Work::Dispatch),
            Work::Copy { from, to } => Ok(Work::Copy { from: self.place(from)?, to: self.place(to)? }),
        }
    }

    pub(super) fn resolve_dispatch(&mut self, dispatch: &Dispatch<Count>) -> Result<Dispatch> {
        let &Dispatch { instruction, kernel, grid, workgroup, operands, .. } = dispatch;
        let arguments =
            dispatch.arguments.iter().map(|&argument| self.place(argument)).collect::<Result<_>>();
        let arguments = arguments.map_err(|error| match error {
            Error::Device(reason) => Error::Device(format!("{}: {reason}", self.culprit(instruction))),
            other => other,
        })?;
        let scalars = dispatch.scalars.iter().map(|&scalar| self.number(scalar)).collect::<Result<_>>()?;
        Ok(Dispatch {
            instruction,
            kernel,
            grid: self.number(grid)?,
            workgroup,
            arguments,
            operands,
            scalars,
        })
    }

    pub(super) fn check(&self, Check { instruction, sides, holds, message }: &Check) -> Result<()> {
        let [left, right] =
            sides.each_ref().map(|side| self.sizing.sizes.value(side).ok_or_else(|| out_of_range(side)));
        if holds(left?, right?) {
            return Ok(());
        }
        let mut names: Vec<_> = sides.iter().flat_map(Dim::variables).collect();
        names.sort_unstable();
        names.dedup();
        let value = |name: &&str| Ok(format!("{name} is {}", self.length(&Dim::variable(name))?));
        let values = names.iter().map(value).collect::<Result<Vec<_>>>()?.join(" and ");
        Err(self.fault(
            *instruction,
            format_args!("{message}{}{values}", if names.is_empty() { "" } else { ", where " }),
        ))
    }

    pub(super) fn measure(&mut self, Measure { instruction, values, variables }: &Measure) -> Result<()> {
        let mut bytes = vec![0; variables.len() * size_of::<i64>()];
        let values = self.address(*values, bytes.len())?;
        self.backend.read(values, &mut bytes)?;
        let values = bytes.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes));
        variables
            .iter()
            .zip(values)
            .try_for_each(|(variable, value)| self.set(*instruction, variable, value.into()))
    }

    /// Sets a binding's variables, unless it must only hold as they are.
    pub(super) fn bind(
        &mut self,
        Binding { instruction, lengths, is_set }: &Binding,
        may_set: bool,
    ) -> Result<()> {
        let values = lengths.iter().map(|[from, _]| self.length(from)).collect::<Result<Vec<_>>>()?;
        for (([_, to], &value), &is_set) in lengths.iter().zip(&values).zip(is_set) {
            if let Some(variable) = to.name().filter(|_| is_set && may_set) {
                self.set(*instruction, variable, value.into())?;
            }
        }
        for ([from, to], value) in lengths.iter().zip(values) {
            let wanted = self.length(to)?;
            if value != wanted {
                return Err(self.fault(
                    *instruction,
                    format_args!("the length {from} is {value}, where it must stay {wanted}"),
                ));
            }
        }
        Ok(())
    }

    pub(super) fn set(&mut self, instruction: InstructionId, variable: &str, value: i128) -> Result<()> {
        let range = self.program.sizes().get(variable).ok_or_else(|| out_of_range(variable))?;
        match u64::try_from(value).ok().filter(|value| range.contains(value)) {
            Some(value) => self.sizing.set(variable, value),
            None => {
                let (least, greatest) = range.into_inner();
                return Err(self.fault(
                    instruction,
                    format_args!("{variable} must be from {least} to {greatest}, not {value}"),
                ));
            }
        }
        Ok(())
    }

    /// What is wrong with the inputs, as an instruction finds it.
    fn fault(&self, instruction: InstructionId, fault: impl std::fmt::Display) -> Error {
        Error::Data(format!("{}: {fault}", self.culprit(instruction)))
    }

    /// An instruction's last node or, if it has none, itself.
    fn culprit(&self, instruction: InstructionId) -> String {
        let node = || {
            let origins = self.program.get(instruction).ok()?.origins;
            let id =
                origins.iter().map(|origin| origin.entity).rfind(|id| id.0 < self.program.node_count())?;
            let node = self.program.get(id).ok()?;
            Some(match node.name.is_empty() || node.op_type.is_empty() {
                true => format!("node {}", node.symbol(id)),
                false => format!("node {:?} ({})", node.name, node.op_type),
            })
        };
        node().unwrap_or_else(|| format!("instruction {instruction}"))
    }
}

fn out_of_range(count: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{count} has no value in this run, or one that is out of range"))
}
