//! Computes again what a kernel never stores, from its operands and its body.

use crate::{Error, Result, stepper::Reading, stepper::Stepper};
use mxray_format::{
    Program,
    model::{Array, Element, Instruction, InstructionId, Sizes, Value, op},
};
use std::{fmt::Debug, sync::Arc};

/// Knows what the primitives mean, which the runtime does not.
pub trait Interpreter: Debug + Send + Sync {
    /// The result of a line of a kernel's body, or `None` if it is too large. The operands are `declared` to be of these types,
    /// but a float may be held in a wider one and is then not rounded. So may the result.
    fn evaluate(
        &self,
        line: &Instruction,
        operands: &[Array],
        declared: &[Element],
        sizes: &Sizes,
    ) -> Result<Option<Array>>;
}

/// A dispatch that has just run.
pub(crate) struct Launched {
    pub id: InstructionId,
    pub dispatch: Instruction,
    /// Without the `return`.
    pub lines: Vec<Line>,
    first: u32,
    sizes: Sizes,
    interpreter: Option<Arc<dyn Interpreter>>,
}

pub(crate) struct Line {
    pub instruction: Instruction,
    /// Earlier lines.
    pub operands: Vec<usize>,
    /// The dispatch's operand or result that it is.
    pub outside: Option<Value>,
    /// What that holds, or a constant's data.
    pub stored: Option<Array>,
    last_use: usize,
}

impl Line {
    pub fn is_given(&self) -> bool {
        [op::PARAMETER, op::CONSTANT].contains(&self.instruction.op.as_str())
    }

    pub fn is_result(&self) -> bool {
        self.outside.is_some() && !self.is_given()
    }

    pub fn name(&self) -> &str {
        &self.instruction.results[0].name
    }

    pub fn element(&self) -> Element {
        self.instruction.results[0].shape.element()
    }
}

impl Launched {
    /// Its operands and results must still be in memory.
    pub fn of(
        program: &Program,
        stepper: &mut Stepper,
        id: InstructionId,
        interpreter: Option<Arc<dyn Interpreter>>,
    ) -> Result<Self> {
        let dispatch = program.get(id)?;
        let invalid = || Error::Invalid(format!("the body of instruction {id} is malformed"));
        let range = program.get(*dispatch.submodules.first().ok_or_else(invalid)?)?.instructions;
        let (mut lines, mut arguments) = (Vec::<Line>::new(), dispatch.inputs.iter().copied());
        for instruction in range.clone().map(|id| program.get(InstructionId(id))) {
            let (instruction, at) = (instruction?, lines.len());
            let earlier = |value: &Value| {
                Some(value.instruction.0.checked_sub(range.start)? as usize).filter(|&it| it < at)
            };
            let operands =
                instruction.inputs.iter().map(earlier).collect::<Option<Vec<_>>>().ok_or_else(invalid)?;
            if instruction.op == op::RETURN {
                (0..)
                    .zip(operands)
                    .for_each(|(result, line)| lines[line].outside = Some(Value { instruction: id, result }));
                break;
            }
            operands.iter().for_each(|&operand| lines[operand].last_use = at);
            let shape = instruction.results.first().ok_or_else(invalid)?.shape.clone();
            let data = instruction.data.map(|blob| program.blob(blob)?.bytes()).transpose()?;
            let outside = (instruction.op == op::PARAMETER).then(|| arguments.next()).flatten();
            lines.push(Line {
                instruction,
                operands,
                outside,
                stored: data.map(|data| Array::new(shape, data)),
                last_use: at,
            });
        }
        for line in &mut lines {
            if let Some(Reading::Ready(array)) = line.outside.map(|value| stepper.value(value)).transpose()? {
                line.stored = Some(array);
            }
        }
        Ok(Self { id, dispatch, lines, first: range.start, sizes: stepper.sizes().clone(), interpreter })
    }

    pub fn value(&self, line: usize) -> Value {
        Value { instruction: InstructionId(self.first + line as u32), result: 0 }
    }

    /// A line from these operands, unless one is missing or it cannot be computed.
    pub fn compute<'a>(
        &self,
        line: usize,
        operand: impl Fn(usize) -> Option<&'a Array>,
    ) -> Result<Option<Array>> {
        let Line { instruction, operands, stored, .. } = &self.lines[line];
        let arrays = operands.iter().map(|&line| operand(line).cloned()).collect::<Option<Vec<_>>>();
        match (&self.interpreter, arrays) {
            _ if self.lines[line].is_given() => Ok(stored.clone()),
            (Some(interpreter), Some(arrays)) => {
                let declared = Vec::from_iter(operands.iter().map(|&line| self.lines[line].element()));
                interpreter.evaluate(instruction, &arrays, &declared, &self.sizes)
            }
            _ => Ok(None),
        }
    }

    /// The lines that nothing after this one reads.
    pub fn ending_at(&self, line: usize) -> impl Iterator<Item = usize> {
        self.lines[line]
            .operands
            .iter()
            .copied()
            .chain([line])
            .filter(move |&it| self.lines[it].last_use == line)
    }

    /// Shows `visit` each wanted line that is stored or can be computed, in order, until it gives an answer.
    pub fn find<T>(
        &self,
        is_wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(usize, &Array) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut is_needed = Vec::from_iter((0..self.lines.len()).map(&is_wanted));
        for (at, line) in self.lines.iter().enumerate().rev() {
            if is_needed[at] && line.stored.is_none() {
                line.operands.iter().for_each(|&operand| is_needed[operand] = true);
            }
        }
        let mut values = vec![None; self.lines.len()];
        for (at, line) in self.lines.iter().enumerate() {
            values[at] = match &line.stored {
                None if is_needed[at] => self.compute(at, |operand| values[operand].as_ref())?,
                stored => stored.clone(),
            };
            if let Some(array) = values[at].as_ref().filter(|_| is_wanted(at))
                && let Some(answer) = visit(at, array)?
            {
                return Ok(Some(answer));
            }
            self.ending_at(at).for_each(|done| values[done] = None);
        }
        Ok(None)
    }
}
