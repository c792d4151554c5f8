//! Narrows launches' candidates to those that fit a path through the program, along with their neighbours.

use super::schedule::Schedule;
use super::sets::{Set, Sets};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A path is not sought from a launch with more candidates, since each step costs as many.
const MOST_PATHS: usize = 256;

/// How slots follow one another, when only those that a trace shows count.
pub(super) struct Paths<'a> {
    pub sets: &'a mut Sets,
    forwards: Steps,
    backwards: Steps,
    firsts: Set,
    lasts: Set,
}

struct Steps {
    neighbours: Vec<Vec<usize>>,
    /// Runs repeat, and so do the steps.
    known: FxHashMap<(Set, Set), Set>,
}

/// What order tells of a stream's launches.
pub(super) struct Narrowed {
    pub slots: Vec<Set>,
    /// The launches at which no path goes on.
    pub breaks: Vec<usize>,
    /// Where the first run starts that goes on to its end.
    pub first_run: Option<usize>,
}

impl Steps {
    /// Those of `within` that are next to one of `from`.
    fn take(&mut self, sets: &mut Sets, from: Set, within: Set) -> Set {
        *self.known.entry((from, within)).or_insert_with(|| {
            let next = sets.slots(from).iter().flat_map(|&slot| &self.neighbours[slot]).copied();
            let next: Vec<_> = next.filter(|&slot| sets.holds(within, slot)).collect();
            sets.of(next)
        })
    }

    /// The slots that can be reached from `start` at each of the launches, for as long as any can.
    fn follow<'a>(
        &mut self,
        sets: &mut Sets,
        start: Set,
        launches: impl Iterator<Item = &'a Set>,
    ) -> Vec<Set> {
        let mut reached = vec![start];
        for &candidates in launches {
            match self.take(sets, reached[reached.len() - 1], candidates) {
                next if next == Set::EMPTY || sets.slots(next).len() > MOST_PATHS => break,
                next => reached.push(next),
            }
        }
        reached
    }
}

impl<'a> Paths<'a> {
    /// What a trace never shows, it may have been told to leave out.
    pub fn new(schedule: &Schedule, shown: impl Iterator<Item = Set>, sets: &'a mut Sets) -> Self {
        let mut visible = vec![false; schedule.slots.len()];
        let mut shown = Vec::from_iter(shown);
        shown.sort_unstable();
        shown.dedup();
        shown.into_iter().flat_map(|set| sets.slots(set)).for_each(|&slot| visible[slot] = true);
        let (next, run) = schedule.successors(&visible);
        let mut previous = vec![Vec::new(); next.len()];
        for (slot, successors) in next.iter().enumerate() {
            successors.iter().for_each(|&successor| previous[successor].push(slot));
        }
        let [forwards, backwards] =
            [next, previous].map(|neighbours| Steps { neighbours, known: FxHashMap::default() });
        Self { firsts: sets.of(run.firsts), lasts: sets.of(run.lasts), sets, forwards, backwards }
    }

    /// Each launch has at least one candidate.
    pub fn narrow(&mut self, launches: &[Set]) -> Narrowed {
        if let Some(slots) = self.whole_runs(launches) {
            return Narrowed { slots, breaks: Vec::new(), first_run: Some(0) };
        }
        let mut found = Narrowed { slots: launches.to_vec(), breaks: Vec::new(), first_run: None };
        let mut start = 0;
        while let Some(skipped) =
            launches[start..].iter().position(|&set| self.sets.slots(set).len() <= MOST_PATHS)
        {
            let anchor = start + skipped;
            let reached = self.forwards.follow(self.sets, launches[anchor], launches[anchor + 1..].iter());
            let path = self.pruned(reached);
            // Launches with too many candidates to start from are reached backwards.
            let way_back = self.backwards.follow(self.sets, path[0], launches[start..anchor].iter().rev());
            found.slots[start..anchor]
                .iter_mut()
                .rev()
                .zip(&way_back[1..])
                .for_each(|(slots, set)| *slots = *set);

            let end = anchor + path.len();
            found.slots[anchor..end].copy_from_slice(&path);
            found.first_run =
                found.first_run.or_else(|| self.run_in(&found.slots, anchor + 1 - way_back.len()..end));
            if end < launches.len() {
                // If a launch is missing from a row of look-alikes, there is no telling which.
                let alike =
                    launches[anchor..end].iter().rev().take_while(|&&set| set == launches[end - 1]).count();
                found.slots[end - alike..end].copy_from_slice(&launches[end - alike..end]);
                found.breaks.push(end);
            }
            start = end;
        }
        found
    }

    /// Each launch's candidates on the paths from the program's start to its end, if there are any.
    fn whole_runs(&mut self, launches: &[Set]) -> Option<Vec<Set>> {
        let (&first, rest) = launches.split_first()?;
        let start = self.common(self.firsts, first);
        let mut reached = self.forwards.follow(self.sets, start, rest.iter());
        let end = self.common(self.lasts, reached.pop()?);
        reached.push(end);
        (reached.len() == launches.len() && start != Set::EMPTY && end != Set::EMPTY)
            .then(|| self.pruned(reached))
    }

    /// Where on a stretch of path a run starts, if it also ends there.
    fn run_in(&self, path: &[Set], stretch: Range<usize>) -> Option<usize> {
        let meets =
            |at: usize, ends: Set| self.sets.slots(path[at]).iter().any(|&slot| self.sets.holds(ends, slot));
        let start = stretch.clone().find(|&at| meets(at, self.firsts))?;
        (start..stretch.end).any(|at| meets(at, self.lasts)).then_some(start)
    }

    /// Drops the slots from which no path goes on to the last launch.
    fn pruned(&mut self, mut reached: Vec<Set>) -> Vec<Set> {
        for at in (1..reached.len()).rev() {
            reached[at - 1] = self.backwards.take(self.sets, reached[at], reached[at - 1]);
        }
        reached
    }

    fn common(&mut self, few: Set, many: Set) -> Set {
        let both = self.sets.slots(few).iter().copied().filter(|&slot| self.sets.holds(many, slot));
        let both: Vec<_> = both.collect();
        self.sets.of(both)
    }
}
