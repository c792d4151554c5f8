//! Finds where NaNs and infinities come from.

use crate::{Result, arrays, stepper::Stepper};
use mxray_format::{
    Program,
    model::{Array, Instruction, InstructionId, Role, Value},
};

/// A dispatch's result in which NaNs or infinities first appear.
#[derive(Clone, Debug)]
pub struct NonFinite {
    /// The result.
    pub value: Value,
    /// How many of its elements are NaN.
    pub nans: u64,
    /// How many are infinite.
    pub infinities: u64,
    /// The index of the first that is either.
    pub first: Vec<u64>,
    /// What they came from.
    pub cause: Cause,
}

/// What a dispatch made NaNs or infinities from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// From finite numbers alone.
    FiniteOperands,
    /// NaNs, from infinities that it was given.
    Infinities,
    /// NaNs, from those in this input or constant of the program.
    Given(Value),
}

/// Looks at a dispatch that has just run. One that only passes on what another made is not reported.
pub(crate) fn check(
    program: &Program,
    stepper: &mut Stepper,
    dispatch: InstructionId,
) -> Result<Option<NonFinite>> {
    let instruction = program.get(dispatch)?;
    let results = (0..instruction.results.len() as u32).map(|result| Value { instruction: dispatch, result });
    let made = among_stored(stepper, results)?;
    if made.is_empty() {
        return Ok(None);
    }
    let mut given = among_stored(stepper, instruction.inputs.iter().copied())?;
    given.extend(among_literals(program, &instruction)?);
    let is_computed =
        |value| stepper.plan.values.get(&value).is_some_and(|stored| stored.written_by.is_some());
    let cause = match given.iter().find(|operand| operand.nans > 0) {
        Some(operand) if is_computed(operand.value) => return Ok(None),
        Some(operand) => Cause::Given(operand.value),
        None if given.is_empty() => Cause::FiniteOperands,
        None => Cause::Infinities,
    };
    let found = made.into_iter().find(|result| cause == Cause::FiniteOperands || result.nans > 0);
    Ok(found.map(|found| NonFinite { cause, ..found }))
}

fn among_stored(stepper: &mut Stepper, values: impl Iterator<Item = Value>) -> Result<Vec<NonFinite>> {
    let mut found = Vec::new();
    for value in values {
        if let Some(stored) =
            stepper.plan.values.get(&value).filter(|stored| stored.shape.element().is_float())
        {
            found.extend(count(value, &stepper.read(stored.clone())?));
        }
    }
    Ok(found)
}

/// A constant that was compiled into the kernel, such as a mask's `-inf`, is an operand too. Those
/// that the compiler inserted, such as a pool's padding, are not.
fn among_literals(program: &Program, dispatch: &Instruction) -> Result<Vec<NonFinite>> {
    let mut found = Vec::new();
    for &body in &dispatch.submodules {
        for id in program.get(body)?.instructions.map(InstructionId) {
            let Instruction { data, mut results, origins, .. } = program.get(id)?;
            if let Some((blob, result)) = data.zip(results.pop())
                && !origins.iter().any(|origin| origin.role == Role::Inserted)
            {
                let array = Array::new(result.shape, program.blob(blob)?.bytes()?);
                found.extend(count(Value { instruction: id, result: 0 }, &array));
            }
        }
    }
    Ok(found)
}

fn count(value: Value, array: &Array) -> Option<NonFinite> {
    let first = arrays::elements(array).position(|element| !element.is_finite())?;
    let count =
        |test: fn(f64) -> bool| arrays::elements(array).filter(|&element| test(element)).count() as u64;
    Some(NonFinite {
        value,
        nans: count(f64::is_nan),
        infinities: count(f64::is_infinite),
        first: arrays::coordinates(array.shape.extents(), first as u64),
        cause: Cause::FiniteOperands,
    })
}
