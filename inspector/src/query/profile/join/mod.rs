//! Which instruction each launch of a trace is.
//!
//! Its name, its size and its code object give a launch its candidates. Where there are several, only those remain
//! that fit a path through the program along with the launches before and after it in its stream.

mod callers;
mod doubts;
mod identity;
mod libraries;
mod names;
mod paths;
mod schedule;
mod sets;
mod solve;
mod tuning;
mod verdict;

pub(super) use solve::solve;
pub(crate) use verdict::Verdict;

use crate::evidence::{Kernel, Process, Stream};
use crate::{Inspector, Result};
use doubts::Doubts;
use indexmap::IndexMap;
use libraries::{Call, Gap, Maker};
use mxray_format::model::InstructionId;
use names::{Fit, Names};
use paths::Paths;
use schedule::Schedule;
use sets::{Set, Sets};

/// Places any number of processes on one program.
pub(crate) struct Join {
    pub schedule: Schedule,
    sets: Sets,
    names: Names,
    calls: Vec<(usize, Call)>,
    doubts: Doubts,
}

/// The verdicts on one process.
#[derive(Clone, Debug, Default)]
pub(crate) struct Placement {
    pub launches: Vec<Verdict>,
    /// For each kernel, without regard to any launch.
    pub kernels: Vec<Verdict>,
    /// The positions of each stream's launches.
    pub streams: Vec<(Stream, Vec<usize>)>,
}

impl Join {
    pub fn new(inspector: &Inspector) -> Result<Self> {
        let (schedule, mut sets) = (inspector.schedule()?, Sets::default());
        let names = Names::of(inspector, &schedule, &mut sets)?;
        let calls =
            schedule.slots.iter().enumerate().filter_map(|(at, slot)| Some((at, slot.call?))).collect();
        Ok(Self { schedule, sets, names, calls, doubts: Doubts::default() })
    }

    /// The instructions that a verdict leaves open, in the program's order.
    pub fn instructions(&self, verdict: Verdict) -> Vec<InstructionId> {
        verdict.slots(&self.sets).iter().map(|&slot| self.schedule.slots[slot].id).collect()
    }

    pub fn place(&mut self, process: &Process) -> Placement {
        let fits = self.names.fits(process.kernels.iter(), &self.schedule, &mut self.sets);
        let verdict = |fit: &Fit| {
            if let Fit::Slots(set) = fit { Verdict::among(*set, &self.sets) } else { Verdict::Foreign }
        };
        let kernels: Vec<_> = fits.iter().map(verdict).collect();
        let launches = process.launches.iter().map(|launch| kernels[launch.kernel as usize]).collect();
        let mut placement = Placement { launches, kernels, streams: self.streams(process) };
        if process.is_ordered {
            let has_ids = identity::has_sound_ids(process);
            self.follow_order(process, &fits, has_ids, &mut placement);
            if has_ids {
                identity::narrow(&self.schedule, process, &mut placement.launches, &mut self.sets);
            }
            self.place_library_kernels(process, &fits, &mut placement);
        }
        self.doubts.add(process, &fits, &placement.launches, &self.schedule);
        placement
    }

    /// How many of these kernels the program has, with their names and launch sizes.
    pub fn count_fitting<'a>(&mut self, kernels: impl Iterator<Item = &'a Kernel>) -> usize {
        let mut fit = |kernel| self.names.fit(kernel, &self.schedule, &mut self.sets);
        kernels.filter(|kernel| matches!(fit(kernel), Fit::Slots(_))).count()
    }

    /// Whether a launch is a branch or a loop, whose time other launches already hold.
    pub fn encloses(&self, verdict: Verdict) -> bool {
        verdict.slots(&self.sets).first().is_some_and(|&slot| self.schedule.slots[slot].encloses)
    }

    /// What a reader should know about the fit of all that was placed.
    pub fn notes(&self) -> Vec<String> {
        self.doubts.notes()
    }

    /// Whether what fits is no more than another program of the same compiler would share with this one.
    pub fn fits_by_chance(&self) -> bool {
        self.doubts.is_chance(&self.schedule, &self.sets)
    }

    fn streams(&self, process: &Process) -> Vec<(Stream, Vec<usize>)> {
        let mut streams = IndexMap::<Stream, Vec<usize>>::new();
        // A program with streams of its own launches to all of them from one thread, in its order.
        let own = |stream: &Stream| {
            if self.schedule.has_streams { Stream { queue: 0, ..*stream } } else { *stream }
        };
        let position = |stream| streams.insert_full(own(stream), Vec::new()).0;
        let positions: Vec<_> = process.streams.iter().map(position).collect();
        for (at, launch) in process.launches.iter().enumerate() {
            streams[positions[launch.stream as usize]].push(at);
        }
        streams.into_iter().filter(|(_, launches)| !launches.is_empty()).collect()
    }

    fn follow_order(&mut self, process: &Process, fits: &[Fit], has_ids: bool, placement: &mut Placement) {
        let fit = |at: usize| fits[process.launches[at].kernel as usize];
        let candidates = |at: usize| if let Fit::Slots(set) = fit(at) { Some(set) } else { None };
        let id = |&at: &usize| process.kernels.at(process.launches[at].kernel).id;
        let mut paths =
            Paths::new(&self.schedule, (0..process.launches.len()).filter_map(candidates), &mut self.sets);
        let mut narrow = |(_, launches): &(Stream, Vec<usize>)| {
            let (known, sets): (Vec<usize>, Vec<Set>) =
                launches.iter().filter_map(|&at| Some((at, candidates(at)?))).unzip();
            let narrowed = paths.narrow(&sets);
            (known, sets, narrowed)
        };
        let streams: Vec<_> = placement.streams.iter().map(&mut narrow).collect();
        let first_runs = streams.iter().filter_map(|(known, _, narrowed)| Some(known[narrowed.first_run?]));
        let first_run_anywhere = first_runs.min();

        for ((known, sets, mut narrowed), (_, launches)) in streams.into_iter().zip(&placement.streams) {
            // The thread that compiled a program need not be one that runs it.
            let is_before_any_run = known.last().is_some_and(|&last| Some(last) < first_run_anywhere);
            let start = narrowed.first_run.unwrap_or(if is_before_any_run { known.len() } else { 0 });
            let early =
                &launches[..launches.partition_point(|at| known.get(start).is_none_or(|first| at < first))];
            let is_misfit = |&at: &usize| matches!(fit(at), Fit::OtherSize | Fit::OtherCode);
            let has_run = narrowed.first_run.is_some();
            let is_tuning = (has_run || is_before_any_run) && tuning::repeats(&sets, &narrowed, start)
                || has_run && early.iter().any(is_misfit) && !launches[early.len()..].iter().any(is_misfit)
                || has_run
                    && has_ids
                    && start > 0
                    && tuning::were_unloaded(known[..start].iter().map(id), known[start..].iter().map(id));
            let skipped = if is_tuning { start } else { 0 };
            if is_tuning {
                early
                    .iter()
                    .filter(|&&at| fit(at) != Fit::Unknown)
                    .for_each(|&at| placement.launches[at] = Verdict::Tuning);
                narrowed = paths.narrow(&sets[start..]);
            }
            for (&at, &set) in known[skipped..].iter().zip(&narrowed.slots) {
                placement.launches[at] = Verdict::among(set, paths.sets);
            }
            self.doubts.breaks += narrowed.breaks.len();
        }
    }

    fn place_library_kernels(&mut self, process: &Process, fits: &[Fit], placement: &mut Placement) {
        let makers: Vec<_> = process.kernels.iter().map(|kernel| Maker::of(&kernel.name)).collect();
        let verdicts = &mut placement.launches;
        let has_known = |launches: &[usize]| {
            launches.iter().any(|&at| matches!(fits[process.launches[at].kernel as usize], Fit::Slots(_)))
        };
        // Where the program's own kernels are in some streams, the others are someone else's.
        let any_has_known = placement.streams.iter().any(|(_, launches)| has_known(launches));
        for (_, launches) in
            placement.streams.iter().filter(|(_, launches)| !any_has_known || has_known(launches))
        {
            let mut gap = Gap::new(&self.calls);
            for &at in launches {
                let kernel = process.launches[at].kernel as usize;
                match verdicts[at] {
                    Verdict::Foreign if fits[kernel] == Fit::Unknown => gap.add(at, makers[kernel]),
                    Verdict::Foreign => {}
                    Verdict::At(slot) => gap.close(Some(slot), verdicts, &mut self.sets),
                    Verdict::Among(_) => gap.close(None, verdicts, &mut self.sets),
                    Verdict::Tuning => gap = Gap::new(&self.calls),
                }
            }
            gap.close(Some(0), verdicts, &mut self.sets);
        }
    }
}
