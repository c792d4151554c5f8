//! Compares a run with a reference, tensor by tensor as it goes.
//!
//! A tensor's *accumulated* error is that of the run itself. Its *local* error is what is left when its node is given the
//! reference's activations, and so tells a cause from what inherits it.

mod comparison;
mod measure;
mod pairs;
mod references;
mod supply;
mod trails;

pub use comparison::{ComparedTensor, Comparison};
pub use measure::{Difference, Histograms, Worst};
pub(crate) use measure::{is_mask, typical_magnitude};
pub use references::References;
pub(crate) use supply::{Followed, Reference};

use crate::{
    Error, Result, arrays,
    plan::Plan,
    recompute::Launched,
    sightings::{Sightings, locate},
    stepper::Stepper,
};
use measure::{Expected, Measured};
use mxray_format::{
    Program,
    model::{Array, Element, TensorId, TensorType, Value},
};
use std::collections::{HashMap, HashSet};
use supply::Supply;
use trails::{Local, Trail, Trails, tolerance_of};

pub(crate) struct Comparer {
    supply: Supply,
    sightings: Sightings,
    pairs: HashMap<TensorId, Pair>,
    /// Each pair's reference with the number of steps after which the pair is past, the last first.
    ends: Vec<(usize, usize)>,
    in_loops: Vec<bool>,
    trails: Trails,
    /// As the caller gave it, and the default of the coarsest type so far.
    tolerance: Option<f64>,
    coarsest: f64,
    has_strayed: bool,
    is_alike: bool,
    tensors: Vec<ComparedTensor>,
}

struct Pair {
    reference: usize,
    value: Value,
    is_output: bool,
    is_namesake: bool,
}

/// A tensor as the run has it.
struct Found<'a> {
    array: &'a Array,
    /// Its own type, which the array's may be wider than.
    element: Element,
    is_recomputed: bool,
}

impl Comparer {
    pub fn new(program: &Program, plan: &Plan, reference: Reference, tolerance: Option<f64>) -> Result<Self> {
        let (mut supply, mut located) = (Supply::new(reference)?, locate(program, plan)?);
        let outputs = HashSet::<_>::from_iter(program.facts().outputs.iter().map(|(name, _)| name));
        let tolerance = tolerance.or(supply.tolerance());
        let (mut pairs, mut ends) = (HashMap::new(), Vec::new());
        for it in located.iter().filter(|it| !it.is_in_loop && it.after > 0) {
            if let Some(reference) = supply.directory.partner(program, it.id)? {
                supply.want(reference);
                ends.push((it.after, reference));
                // A branch may call its own result as the model does.
                let is_output = outputs.contains(&it.tensor.name)
                    && pairs::producer(program, &it.tensor)?.is_none_or(|node| node.parent.is_none());
                let is_namesake = supply.directory.names[reference] == it.tensor.name;
                pairs.insert(it.id, Pair { reference, value: it.value, is_output, is_namesake });
            }
        }
        located.retain(|it| pairs.contains_key(&it.id));
        ends.sort_unstable_by(|a, b| b.cmp(a));
        Ok(Self {
            tolerance,
            is_alike: tolerance.is_none(),
            supply,
            sightings: Sightings::new(&located),
            pairs,
            ends,
            in_loops: plan.steps_in_loops(),
            trails: Trails::new(program, plan)?,
            coarsest: 0.0,
            has_strayed: false,
            tensors: Vec::new(),
        })
    }

    /// Looks at the tensors of a dispatch, which is the last of so many steps.
    pub fn in_kernel(&mut self, launched: &Launched, steps: usize) -> Result<()> {
        if self.in_loops[steps - 1] {
            return Ok(());
        }
        // Each line as the kernel's body makes it of the kernel's operands, and its trail.
        let (mut own, mut trails) =
            (vec![None; launched.lines.len()], vec![Trail::default(); launched.lines.len()]);
        for (at, line) in launched.lines.iter().enumerate() {
            let (computed, mut trail) = match (line.outside, &line.stored) {
                (Some(operand), Some(array)) if line.is_given() => {
                    (Ok(Some(array.clone())), self.trails.get(operand, &array.shape, self.has_strayed))
                }
                _ => {
                    let has_strayed = self.has_strayed;
                    let (computed, trail) = rayon::join(
                        || launched.compute(at, |operand| own[operand].as_ref()),
                        || trail_of(launched, at, &own, &trails, has_strayed),
                    );
                    (computed, trail?)
                }
            };
            own[at] = computed?;
            trail.tolerance = trail.tolerance.max(tolerance_of(line.element()));
            self.coarsest = self.coarsest.max(trail.tolerance);
            if let (true, Some(stored), Some(computed)) = (line.is_result(), &line.stored, &own[at]) {
                let error = Expected::new(computed)?.difference(stored, f64::INFINITY)?.error;
                trail.follow(&Trail { kernel: Some((launched.id, error)), ..Trail::default() });
            }
            if let Some(array) = line.stored.as_ref().or(own[at].as_ref()) {
                let found = Found { array, element: line.element(), is_recomputed: line.stored.is_none() };
                for tensor in self.sightings.in_line(launched, at) {
                    self.judge(tensor, &found, &mut trail, own[at].as_ref().unwrap_or(array))?;
                }
            }
            if let Some(result) = line.outside.filter(|_| line.is_result()) {
                let local = if let Local::Other(array) = &trail.local {
                    Local::Other(arrays::packed(array)?)
                } else {
                    trail.local.clone()
                };
                self.trails.set(result, Trail { local, ..trail });
            }
            // What cannot be computed again may be stored.
            (own[at], trails[at]) = (own[at].take().or(line.stored.clone()), trail);
            launched.ending_at(at).for_each(|done| (own[done], trails[done]) = Default::default());
        }
        Ok(())
    }

    /// Looks at the tensors that no kernel makes, and lets go of what the run has passed.
    pub fn between(&mut self, stepper: &mut Stepper) -> Result<()> {
        self.trails.advance(stepper.steps_behind());
        while let Some((value, array)) = self.sightings.next_between(stepper) {
            let mut trail = self.trails.get(value, &array.shape, self.has_strayed);
            let found = Found { array: &array, element: array.shape.element(), is_recomputed: false };
            for tensor in Vec::from_iter(self.sightings.held_by(value)) {
                self.judge(tensor, &found, &mut trail, &array)?;
            }
            self.trails.set(value, trail);
        }
        while let Some((_, reference)) = self.ends.pop_if(|(after, _)| *after <= stepper.steps_behind()) {
            self.supply.release(reference);
        }
        Ok(())
    }

    /// Measures a tensor, and puts its reference in its place on the trail. `own` is what [`Local::Same`] stands for.
    fn judge(&mut self, tensor: TensorId, found: &Found, trail: &mut Trail, own: &Array) -> Result<()> {
        let Pair { reference, value, is_output, is_namesake } = self.pairs[&tensor];
        let Some((expected, is_reference_recomputed)) = self.supply.get(reference)? else { return Ok(()) };
        let theirs = expected.shape.element();
        // A converter may keep a node's name, and yet give it other work.
        let is_like = theirs.is_float() == found.element.is_float()
            && expected.shape.extents() == found.array.shape.extents();
        if !is_like && !is_namesake {
            return Ok(());
        }
        let default = trail.tolerance.max(tolerance_of(theirs)).max(tolerance_of(found.element));
        self.coarsest = self.coarsest.max(default);
        let [tolerance, accumulated_tolerance] =
            [default, self.coarsest].map(|it| self.tolerance.unwrap_or(it));
        let is_accumulated = found.is_recomputed || std::ptr::eq(own, found.array);
        let alone = match &trail.local {
            Local::Same => Some(own).filter(|_| !is_accumulated),
            Local::Other(array) => Some(array),
            Local::Unknown => None,
        };
        let Measured { expected, accumulated, histograms, local } =
            Measured::new(&expected, (found.array, accumulated_tolerance), alone.map(|it| (it, tolerance)))?;
        let local = local.or_else(|| matches!(trail.local, Local::Same).then(|| accumulated.clone()));
        let mut compared = ComparedTensor {
            tensor,
            value,
            shape: TensorType::new(found.element, found.array.shape.extents()),
            reference: self.supply.directory.names[reference].clone(),
            reference_shape: expected.shape.clone(),
            is_recomputed: found.is_recomputed,
            is_reference_recomputed,
            is_output,
            histograms,
            accumulated,
            local,
            kernel: trail.kernel,
            tolerance,
            accumulated_tolerance,
            is_alike: false,
        };
        self.is_alike &= arrays::carrier(theirs) == arrays::carrier(found.element)
            && compared.local_error().is_some_and(|error| error <= tolerance_of(Element::F32));
        compared.is_alike = self.is_alike;
        self.has_strayed |= compared.has_strayed();
        let is_single = |element: Element| [Element::F16, Element::BF16, Element::F32].contains(&element);
        let can_stand_in =
            theirs == found.element || (is_single(found.element) && theirs.is_float() && !theirs.is_narrow());
        let local = match compared.shape.extents() == expected.shape.extents() && can_stand_in {
            true if expected == *own => Local::Same,
            true => Local::Other(expected),
            false if compared.has_strayed() => Local::Unknown,
            false => Local::Same,
        };
        *trail = Trail { local, ..Trail::default() };
        self.tensors.push(compared);
        Ok(())
    }

    pub fn finish(self) -> Result<Comparison> {
        let (all, tensors) = (self.supply.directory.names.len(), self.tensors);
        if tensors.is_empty() {
            let whose = self.supply.describe();
            return Err(Error::Data(format!(
                "none of the {all} tensors {whose} is computed by this program"
            )));
        }
        let used = HashSet::<_>::from_iter(tensors.iter().map(|it| &it.reference));
        let skipped = self.supply.computed().filter(|name| !used.contains(name)).count();
        Ok(Comparison { compared: tensors.len(), skipped, tensors })
    }
}

/// That of a line, from those of its operands.
fn trail_of(
    launched: &Launched,
    line: usize,
    own: &[Option<Array>],
    trails: &[Trail],
    has_strayed: bool,
) -> Result<Trail> {
    let (mut trail, operands) = (Trail::default(), &launched.lines[line].operands);
    operands.iter().for_each(|&operand| trail.follow(&trails[operand]));
    if operands.iter().any(|&operand| !matches!(trails[operand].local, Local::Same)) {
        let operand = |operand: usize| match &trails[operand].local {
            Local::Same => own[operand].as_ref(),
            Local::Other(array) => Some(array),
            Local::Unknown => None,
        };
        // Until the run has strayed, there is little to inherit.
        let otherwise = if has_strayed { Local::Unknown } else { Local::Same };
        trail.local = launched.compute(line, operand)?.map_or(otherwise, Local::Other);
    }
    Ok(trail)
}
