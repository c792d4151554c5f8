//! Lets the values of free shapes share buffers, each taking over one whose last value is done with.

use super::{Count, Loop, Memory, Plan, Step};
use mxray_format::model::{Sizes, Variable};
use std::collections::{BTreeSet, HashMap};

/// What a variable is taken to be in order to tell larger values from smaller ones, if its range allows.
const TYPICAL: u64 = 128;

/// For each value of these sizes, its buffer.
pub(super) fn share(plan: &Plan, sizes: &[Count], variables: &[Variable]) -> Vec<usize> {
    let mut typical = Sizes::default();
    for Variable { name, least, greatest, .. } in variables {
        let value = TYPICAL.min(*greatest).max(*least);
        typical.set(name, value..=value);
    }
    // Only those that grow alike share, or several small ones might each have to become as large as the largest.
    let measures: Vec<_> =
        plan.counts.formulas().iter().map(|it| (it.degree(), it.value(&typical).unwrap_or(0))).collect();
    let (mut starts, mut ends) =
        (vec![Vec::new(); plan.steps.len() + 1], vec![Vec::new(); plan.steps.len() + 1]);
    for (value, (first, last)) in lives(plan, sizes.len()).into_iter().enumerate() {
        starts[first].push(value);
        ends[last].push(value);
    }
    let (mut homes, mut buffers) = (vec![0; sizes.len()], Vec::new());
    let mut spare: HashMap<usize, BTreeSet<(u64, usize)>> = HashMap::new();
    for (starting, ending) in starts.into_iter().zip(ends) {
        for value in starting {
            let (degree, size) = if let Count::Free(at) = sizes[value] { measures[at] } else { (0, 0) };
            let spare = spare.entry(degree).or_default();
            let best =
                spare.range((size, 0)..).next().or(spare.last()).copied().filter(|best| spare.remove(best));
            let (had, buffer) = best.unwrap_or((0, buffers.len()));
            buffers.resize(buffers.len().max(buffer + 1), (0, 0));
            (homes[value], buffers[buffer]) = (buffer, (degree, size.max(had)));
        }
        for buffer in ending.into_iter().map(|value| homes[value]) {
            spare.entry(buffers[buffer].0).or_default().insert((buffers[buffer].1, buffer));
        }
    }
    homes
}

/// The first and the last step during which each value's buffer must hold it.
fn lives(plan: &Plan, count: usize) -> Vec<(usize, usize)> {
    let (mut lives, end) = (vec![None; count], plan.steps.len());
    let mut touch = |memory: Memory, step: usize| {
        if let Memory::Buffer(value, _) = memory {
            let (first, _) = *lives[value].get_or_insert((step, step));
            lives[value] = Some((first, step));
        }
    };
    plan.inputs.iter().for_each(|input| touch(input.place.memory, 0));
    for (at, step) in plan.steps.iter().enumerate() {
        touched(plan, step).into_iter().for_each(|memory| touch(memory, at));
    }
    let lasting = plan.inputs.iter().chain(&plan.outputs).map(|value| &value.place);
    lasting
        .chain(plan.feeds.iter().flat_map(|feed| feed.places()))
        .for_each(|place| touch(place.memory, end));

    // For each step, the loops around it, outermost first.
    let mut around: Vec<Vec<&Loop>> = vec![Vec::new(); end + 1];
    for body in plan.loops.iter().rev() {
        around[body.test..body.exit].iter_mut().for_each(|loops| loops.push(body));
    }
    // What a loop reads from before it must last for all its iterations.
    let extended = |(first, last): (usize, usize)| {
        (first, around[last].iter().find(|body| body.test > first).map_or(last, |body| body.exit))
    };
    lives.into_iter().map(|life| life.map_or((end, end), extended)).collect()
}

fn touched(plan: &Plan, step: &Step) -> Vec<Memory> {
    match step {
        Step::Work(work) => work.places().iter().map(|place| place.memory).collect(),
        Step::Measure(measure) => vec![measure.values],
        Step::Draw { key, .. } => vec![*key],
        Step::Branch { condition, .. } => vec![*condition],
        &Step::Enter(at) => {
            plan.loops[at].slices.iter().map(|slice| slice.1).chain([plan.loops[at].trips]).collect()
        }
        &Step::Stack(at) => {
            plan.loops[at].slices.iter().flat_map(|slice| [slice.0.memory, slice.1]).collect()
        }
        Step::Check(_) | Step::Bind(_) | Step::Jump(_) | Step::Test(_) | Step::Join => Vec::new(),
    }
}
