//! Finds where NaNs and infinities come from.

use crate::{
    Result, arrays,
    numbers::{Numbers, counted, lowest},
    recompute::{Launched, Line},
};
use mxray_format::model::{Array, Role, Value};

/// A tensor in which NaNs or infinities first appear.
#[derive(Clone, Debug)]
pub struct NonFinite {
    /// The dispatch's result or, if the kernel never stores it, the line of its body.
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

/// What a node made NaNs or infinities from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// From finite numbers alone.
    FiniteOperands,
    /// NaNs, from infinities that it was given.
    Infinities,
    /// NaNs, from those in this input or constant of the program.
    Given(Value),
}

/// What is known of the tensors that a line is computed from.
#[derive(Clone, Copy, Default)]
struct Taint {
    /// Whether one has an infinity, or is a mask of its type's lowest number.
    is_unbounded: bool,
    /// Whether one has NaNs, and which if it is an input or a constant.
    nans: Option<Option<Value>>,
}

/// Looks at the tensors of a dispatch that has just run, and gives the first that is to blame, or else the first that has new
/// NaNs. What only passes on another's is not reported, nor is what happens within a node.
pub(crate) fn check(launched: &Launched, is_computed: impl Fn(Value) -> bool) -> Result<Option<NonFinite>> {
    let is_tensor = |line: &Line| line.is_result() || (!line.is_given() && !line.name().is_empty());
    let (mut taints, mut noted) = (vec![None; launched.lines.len()], None);
    let blame = |at: usize, array: &Array| {
        let line = &launched.lines[at];
        let (found, own) = scan(line.outside.unwrap_or(launched.value(at)), line, array)?;
        let given =
            found.as_ref().map(|_| of_operands(launched, at, &mut taints, &is_computed)).transpose()?;
        taints[at] = Some(Taint { nans: own.nans.map(|_| given.and_then(|it| it.nans).flatten()), ..own });
        let Some((found, given)) = found.zip(given) else { return Ok(None) };
        let cause = match given {
            Taint { nans: Some(None), .. } => return Ok(None),
            Taint { nans: Some(Some(operand)), .. } => Cause::Given(operand),
            Taint { is_unbounded: true, .. } => Cause::Infinities,
            _ => return Ok(Some(found)),
        };
        noted = noted.take().or((found.nans > 0).then_some(NonFinite { cause, ..found }));
        Ok(None)
    };
    let is_wanted = |at: usize| is_tensor(&launched.lines[at]) && launched.lines[at].element().is_float();
    Ok(launched.find(is_wanted, blame)?.or(noted))
}

/// Operands of the kernel are looked at only here, since weights are large and seldom at fault.
fn of_operands(
    launched: &Launched,
    line: usize,
    taints: &mut [Option<Taint>],
    is_computed: &impl Fn(Value) -> bool,
) -> Result<Taint> {
    let (mut pending, mut is_seen, mut all) =
        (launched.lines[line].operands.clone(), vec![false; line], Taint::default());
    while let Some(at) = pending.pop() {
        let line = &launched.lines[at];
        if std::mem::replace(&mut is_seen[at], true) || !line.element().is_float() {
            continue;
        }
        // A constant that the compiler inserted, such as a pool's padding, is none of the model's.
        let is_inserted =
            line.outside.is_none() && line.instruction.origins.iter().any(|it| it.role == Role::Inserted);
        if let (None, Some(array), false) = (taints[at], &line.stored, is_inserted) {
            let value = line.outside.unwrap_or(launched.value(at));
            let own = scan(value, line, array)?.1;
            taints[at] =
                Some(Taint { nans: own.nans.map(|_| Some(value).filter(|&it| !is_computed(it))), ..own });
        }
        match taints[at] {
            Some(Taint { is_unbounded, nans }) => {
                all.is_unbounded |= is_unbounded;
                all.nans = all.nans.into_iter().chain(nans).min();
            }
            None => pending.extend(&line.operands),
        }
    }
    Ok(all)
}

fn scan(value: Value, line: &Line, array: &Array) -> Result<(Option<NonFinite>, Taint)> {
    let least = lowest(line.element());
    if counted(Numbers::of(array), |number| !(number > least && number < f64::INFINITY)).is_none() {
        return Ok(Default::default());
    }
    let array = if line.is_given() { array.clone() } else { arrays::packed(array)? };
    let count = |test: fn(f64) -> bool| counted(Numbers::of(&array), test);
    let (nans, infinities) = (count(f64::is_nan), count(f64::is_infinite));
    let found = nans.into_iter().chain(infinities).map(|it| it.1).min().map(|first| NonFinite {
        value,
        nans: nans.map_or(0, |it| it.0),
        infinities: infinities.map_or(0, |it| it.0),
        first: arrays::coordinates(array.shape.extents(), first as u64),
        cause: Cause::FiniteOperands,
    });
    Ok((found, Taint { is_unbounded: infinities.is_some() || nans.is_none(), nans: nans.map(|_| None) }))
}
