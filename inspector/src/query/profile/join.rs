//! Which instruction each event of a trace is.
//!
//! Name and launch size give an event its candidates. Where there are several, only those remain
//! that fit a path through the program along with the events before and after it.

use super::schedule::{Ends, Schedule};
use crate::{
    evidence::{Event, Trace},
    text::counted,
};
use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

/// A path is not sought from an event with more candidates, since each step costs as many.
const MOST_PATHS: usize = 256;

/// Positions in [`Schedule::slots`], in order.
type Slots = Rc<[usize]>;

#[derive(Clone)]
pub(super) enum Verdict {
    At(usize),
    Among(Slots),
    /// Not of this program.
    Foreign,
    /// A branch or a loop, whose time other events already hold.
    Enclosing,
}

/// A verdict for each event, and notes on the fit.
pub(super) fn join(schedule: &Schedule, trace: &Trace) -> (Vec<Verdict>, Vec<String>) {
    let names = Names::of(schedule);
    let mut candidates: Vec<Slots> = trace.events.iter().map(|event| names.candidates(event)).collect();
    let mut notes = Vec::from_iter(names.note_other_sizes(trace, &candidates));
    if trace.ordered {
        let breaks = narrow_by_order(schedule, &mut candidates);
        notes.extend((breaks > 0).then(|| {
            format!(
                "the trace leaves the program's order in {}: launches are missing or mixed",
                counted(breaks, "place")
            )
        }));
        place_library_kernels(schedule, &names, &trace.events, &mut candidates);
    }
    let verdict = |slots: Slots| match *slots {
        [] => Verdict::Foreign,
        [slot, ..] if schedule.slots[slot].encloses => Verdict::Enclosing,
        [slot] => Verdict::At(slot),
        _ => Verdict::Among(slots),
    };
    (candidates.into_iter().map(verdict).collect(), notes)
}

/// A name and, if it is known, the work-items in all and in a workgroup.
type Key<'a> = (&'a str, Option<(u64, u64)>);

/// The slots that go by each name.
struct Names<'a> {
    plain: HashMap<Key<'a>, Slots>,
    labelled: HashMap<(&'a str, Key<'a>), Slots>,
    none: Slots,
}

impl<'a> Names<'a> {
    fn of(schedule: &'a Schedule) -> Self {
        let (mut plain, mut labelled) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (at, slot) in schedule.slots.iter().enumerate() {
            let mut launches = vec![None, slot.launch];
            // A profiler may see a grid rounded up to whole workgroups, or a workgroup cut down to the grid.
            if let Some((grid, workgroup)) = slot.launch {
                let rounded_up = grid.checked_next_multiple_of(workgroup).unwrap_or(grid);
                launches.extend([Some((rounded_up, workgroup)), Some((grid, workgroup.min(grid)))]);
            }
            launches.sort_unstable();
            launches.dedup();
            for key in launches.into_iter().map(|launch| (&*slot.name, launch)) {
                plain.entry(key).or_default().push(at);
                labelled.insert((&*slot.label, key), Slots::from([at]));
            }
        }
        let plain = plain.into_iter().map(|(key, slots)| (key, slots.into())).collect();
        Self { plain, labelled, none: Slots::default() }
    }

    fn candidates(&self, event: &'a Event) -> Slots {
        let key = (&*event.name, event.launch);
        let labelled = event.label.as_deref().and_then(|label| self.labelled.get(&(label, key)));
        labelled.or(self.plain.get(&key)).unwrap_or(&self.none).clone()
    }

    fn knows(&self, name: &'a str) -> bool {
        self.plain.contains_key(&(name, None))
    }

    fn note_other_sizes(&self, trace: &'a Trace, candidates: &[Slots]) -> Option<String> {
        let events = trace.events.iter().zip(candidates);
        let mut misfits = events.filter(|(event, slots)| slots.is_empty() && self.knows(&event.name));
        let (example, _) = misfits.next()?;
        let (grid, workgroup) = example.launch?;
        Some(format!(
            "{} of the program's kernels had other sizes than in this file, such as `{}` with grid {grid} and \
             workgroup {workgroup}: is the trace of another build?",
            counted(misfits.count() + 1, "launch"),
            example.name
        ))
    }
}

/// Keeps the candidates that lie on a path, and gives the number of places where no path goes on.
fn narrow_by_order(schedule: &Schedule, candidates: &mut [Slots]) -> usize {
    // What the trace never shows, it may have been told to leave out.
    let mut visible = vec![false; schedule.slots.len()];
    let mut marked = HashSet::new();
    for slots in candidates.iter().filter(|slots| marked.insert(slots.as_ptr())) {
        slots.iter().for_each(|&slot| visible[slot] = true);
    }
    let (next, run) = schedule.successors(&visible);
    let mut events: Vec<&mut Slots> = candidates.iter_mut().filter(|slots| !slots.is_empty()).collect();

    if let Some(paths) = whole_runs(&next, &run, &events) {
        events.into_iter().zip(paths).for_each(|(slots, path)| *slots = path.into());
        return 0;
    }
    let mut previous = vec![Vec::new(); next.len()];
    for (slot, successors) in next.iter().enumerate() {
        successors.iter().for_each(|&successor| previous[successor].push(slot));
    }
    let (mut start, mut breaks) = (0, 0);
    while let Some(skipped) = events[start..].iter().position(|slots| slots.len() <= MOST_PATHS) {
        start += skipped;
        let paths = prune(&next, follow(&next, events[start].to_vec(), events[start + 1..].iter()));
        // Events with too many candidates to start from are reached backwards.
        let earlier = &mut events[start - skipped..start];
        let way_back = follow(&previous, paths[0].clone(), earlier.iter().rev());
        earlier.iter_mut().rev().zip(&way_back[1..]).for_each(|(slots, path)| **slots = path[..].into());

        let end = start + paths.len();
        // If a launch is missing from a row of look-alikes, there is no telling which.
        let last = events[end - 1].clone();
        let look_alikes =
            events[start..end].iter().rev().take_while(|slots| Rc::ptr_eq(slots, &last)).count();
        let certain = if end < events.len() { end - look_alikes } else { end };
        events[start..certain].iter_mut().zip(paths).for_each(|(slots, path)| **slots = path.into());
        breaks += usize::from(end < events.len());
        start = end;
    }
    breaks
}

/// Each event's candidates on the paths from the program's start to its end, if there are any.
fn whole_runs(next: &[Vec<usize>], run: &Ends, events: &[&mut Slots]) -> Option<Vec<Vec<usize>>> {
    let (first, rest) = events.split_first()?;
    let mut paths = follow(next, common(run.firsts.iter().copied(), first), rest.iter());
    let complete = paths.len() == events.len();
    let last = paths.last_mut()?;
    last.retain(|slot| run.lasts.contains(slot));
    (complete && !last.is_empty()).then(|| prune(next, paths))
}

/// The slots that can be reached from `start` at each of the events, for as long as any can.
fn follow<'a>(
    next: &[Vec<usize>],
    start: Vec<usize>,
    events: impl Iterator<Item = &'a &'a mut Slots>,
) -> Vec<Vec<usize>> {
    let mut reached = vec![start];
    for candidates in events {
        let successors = reached[reached.len() - 1].iter().flat_map(|&slot| &next[slot]);
        match common(successors.copied(), candidates) {
            slots if slots.is_empty() || slots.len() > MOST_PATHS => break,
            slots => reached.push(slots),
        }
    }
    reached
}

/// Drops the slots from which no path goes on to the last event.
fn prune(next: &[Vec<usize>], mut reached: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    for at in (1..reached.len()).rev() {
        let (before, after) = reached.split_at_mut(at);
        before[at - 1].retain(|&slot| next[slot].iter().any(|next| after[0].binary_search(next).is_ok()));
    }
    reached
}

fn common(slots: impl Iterator<Item = usize>, sorted: &[usize]) -> Vec<usize> {
    let mut common: Vec<usize> = slots.filter(|slot| sorted.binary_search(slot).is_ok()).collect();
    common.sort_unstable();
    common.dedup();
    common
}

/// Gives the unknown kernels between two placed launches to the library calls between those.
fn place_library_kernels<'a>(
    schedule: &Schedule,
    names: &Names<'a>,
    events: &'a [Event],
    candidates: &mut [Slots],
) {
    let calls: Vec<usize> =
        (0..schedule.slots.len()).filter(|&slot| schedule.slots[slot].calls_library).collect();
    let calls_before = |slot: usize| calls.partition_point(|&call| call < slot);
    // The runtime's own kernels copy and fill memory.
    let is_unknown = |event: &'a Event| !names.knows(&event.name) && !event.name.starts_with("__amd_rocclr_");

    // The slot of the last launch, unless that is ambiguous. The trace begins as after a run's end.
    let (mut previous, mut unknown) = (Some(schedule.slots.len()), Vec::new());
    for (at, event) in events.iter().map(Some).chain([None]).enumerate() {
        let current = match candidates.get(at).map(|slots| &**slots) {
            Some([]) => {
                unknown.extend(event.is_some_and(is_unknown).then_some(at));
                continue;
            }
            Some(&[slot]) => Some(slot),
            Some(_) => None,
            None => Some(0),
        };
        if let (Some(from), Some(to), false) = (previous, current, unknown.is_empty()) {
            let (first, end, within_a_run) = (calls_before(from), calls_before(to), from < to);
            let between: Slots = if within_a_run {
                calls[first..end].into()
            } else {
                [&calls[first..], &calls[..end]].concat().into()
            };
            if between.len() == unknown.len() {
                unknown.iter().zip(&*between).for_each(|(&event, &call)| candidates[event] = [call].into());
            } else if within_a_run {
                // Between runs anything may happen; within one, a call may launch several kernels.
                unknown.iter().for_each(|&event| candidates[event] = between.clone());
            }
        }
        unknown.clear();
        previous = current;
    }
}
