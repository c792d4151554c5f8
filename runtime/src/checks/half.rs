//! Finds the tensors that `f16` could not hold, before a model is converted to it.

use crate::{
    Result,
    compare::{is_mask, typical_magnitude},
    numbers::{Numbers, summed},
    plan::Plan,
    recompute::Launched,
    sightings::{Sightings, locate},
    stepper::Stepper,
};
use half::f16;
use mxray_format::{
    Program,
    model::{Array, Element, EntityId, TensorId, TensorType},
};
use std::collections::{BTreeMap, BTreeSet};

/// Among the subnormals, a number below this is rounded by more than a hundredth.
const LEAST_PRECISE: f64 = 3e-6;

/// What would not survive a conversion to `f16`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HalfRange {
    /// The number of tensors that were looked at.
    pub checked: usize,
    /// Those that would overflow or underflow, in the model's order.
    pub tensors: Vec<OutOfRange>,
    /// The nodes that make or read one of those, and so must stay in `f32`.
    pub nodes: Vec<EntityId>,
}

/// A tensor that `f16` cannot hold.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutOfRange {
    /// The tensor.
    pub tensor: TensorId,
    /// How many of its elements are too large. With none, most are too small.
    pub overflows: u64,
    /// Its largest magnitude, masks aside.
    pub largest: f64,
    /// The magnitude that three quarters of those that are not zero stay below.
    pub typical: f64,
}

pub(crate) struct Halves {
    all: Sightings,
    /// Those of this replay.
    sightings: Sightings,
    seen: BTreeMap<TensorId, Option<OutOfRange>>,
}

impl Halves {
    pub fn new(program: &Program, plan: &Plan) -> Result<Self> {
        let located = locate(program, plan)?;
        let is_wide = |shape: &TensorType| matches!(shape.element(), Element::F32 | Element::F64);
        let all = Sightings::new(located.iter().filter(|it| it.tensor.shape.as_ref().is_some_and(is_wide)));
        Ok(Self { sightings: all.clone(), all, seen: BTreeMap::new() })
    }

    pub fn replay(&mut self) {
        self.sightings = self.all.clone();
    }

    pub fn in_kernel(&mut self, launched: &Launched) -> Result<()> {
        self.sightings.in_kernel(launched, |tensor, array, _| note(&mut self.seen, tensor, array))
    }

    pub fn between(&mut self, stepper: &mut Stepper) {
        while let Some((value, array)) = self.sightings.next_between(stepper) {
            self.sightings.held_by(value).for_each(|tensor| note(&mut self.seen, tensor, &array));
        }
    }

    pub fn finish(self, program: &Program) -> Result<HalfRange> {
        let (checked, tensors) = (self.seen.len(), Vec::from_iter(self.seen.into_values().flatten()));
        let (flagged, mut nodes) = (BTreeSet::from_iter(tensors.iter().map(|it| it.tensor)), Vec::new());
        for id in (0..program.node_count()).map(EntityId) {
            let node = program.get(id)?;
            nodes.extend(
                node.inputs
                    .iter()
                    .chain(&node.outputs)
                    .flatten()
                    .any(|it| flagged.contains(it))
                    .then_some(id),
            );
        }
        Ok(HalfRange { checked, tensors, nodes })
    }
}

/// Of a tensor that is seen again, the sighting with the largest magnitude counts. Converters clamp masks themselves.
fn note(seen: &mut BTreeMap<TensorId, Option<OutOfRange>>, tensor: TensorId, array: &Array) {
    let (numbers, limit) = (Numbers::of(array), f64::from(f16::MAX));
    let measure = |_, [block]: [&[f64]; 1]| {
        let sizes = block.iter().filter(|it| it.is_finite() && !is_mask(**it)).map(|it| it.abs());
        sizes.fold((0, 0.0), |(count, largest), size| (count + u64::from(size > limit), size.max(largest)))
    };
    let (overflows, largest) =
        summed([numbers], measure, |a, b| (a.0 + b.0, a.1.max(b.1))).unwrap_or_default();
    let (known, typical) = (seen.entry(tensor).or_default(), typical_magnitude(numbers, largest));
    let is_unfit = overflows > 0 || (largest > 0.0 && typical < LEAST_PRECISE);
    if is_unfit && known.as_ref().is_none_or(|known| known.largest < largest) {
        *known = Some(OutOfRange { tensor, overflows, largest, typical });
    }
}
