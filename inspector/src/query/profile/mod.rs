//! What a profiler's trace says of a program: time, samples and counters for each instruction and node.

mod comparison;
mod counters;
mod gaps;
mod groups;
pub(super) mod join;
mod peaks;
mod providers;
mod samples;
mod shapes;
mod target;
mod timeline;
mod times;
mod work;

pub use comparison::Slowdown;
pub(crate) use counters::{Counters, Values};
pub(crate) use gaps::Gaps;
pub(crate) use groups::Layers;
pub(crate) use peaks::Peaks;
pub(crate) use providers::ProviderTime;
pub(crate) use samples::{Activity, Samples, Spot};
pub(crate) use shapes::Shape;
pub(crate) use timeline::Span;
pub use times::{Profile, Unplaced};

use super::{Inspector, NamedRow};
use crate::evidence::{OUR_OWN, Timing, Trace};
use crate::{Error, Result, text};
use join::Join;
use mxray_format::model::InstructionId;
use std::collections::BTreeMap;
use work::Work;

/// All that a trace says of a program.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    pub(crate) times: Profile,
    /// The kinds of file that it is from.
    pub(crate) sources: Vec<&'static str>,
    /// The part of the unmatched time that went into tuning.
    pub(crate) tuning: Timing,
    pub(crate) gaps: Gaps,
    pub(crate) counters: Counters,
    pub(crate) samples: Samples,
    pub(crate) providers: Vec<ProviderTime>,
    pub(crate) peaks: Option<&'static Peaks>,
    /// Longest first.
    pub(crate) shapes: Vec<Shape>,
    /// The program at the first of those, whose launches' work is estimated.
    at_main_shape: Option<Estimator>,
    /// The nanoseconds of each instruction in one run.
    per_run: BTreeMap<InstructionId, u64>,
}

#[derive(Clone)]
struct Estimator(Inspector);

impl std::fmt::Debug for Estimator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.program.fmt(f)
    }
}

impl Analysis {
    /// The time of each instruction and node, and the notes on all of it.
    pub fn times(&self) -> &Profile {
        &self.times
    }

    /// The work of executing an instruction once, and its nanoseconds. A library call may take several launches for it.
    pub(crate) fn one_execution(
        &self,
        inspector: &Inspector,
        row: &NamedRow,
        timing: Timing,
    ) -> Result<Option<(Work, u64)>> {
        if let Some((Estimator(inspector), shape)) = self.at_main_shape.as_ref().zip(self.shapes.first()) {
            return Ok(inspector
                .work(&inspector.row(row.id)?)?
                .zip(shape.instructions.get(&row.id).map(|timing| timing.mean())));
        }
        let of_call =
            self.per_run.get(&row.id).filter(|_| row.kernel.is_none() && row.instruction.module.0 == 0);
        Ok(inspector.work(row)?.map(|work| (work, of_call.copied().unwrap_or(timing.mean()))))
    }

    /// Compares with the peaks of this GPU, such as `MI300A`, in place of the one that the trace or the target suggests.
    pub fn assume_gpu(&mut self, name: &str) -> Result<()> {
        self.peaks = Some(Peaks::named(name)?);
        Ok(())
    }
}

impl From<Profile> for Analysis {
    fn from(times: Profile) -> Self {
        Self { sources: vec![times.source], times, ..Self::default() }
    }
}

impl Inspector {
    /// The [times](Analysis::times) of a trace's analysis.
    pub fn profile(&self, trace: &Trace) -> Result<Profile> {
        Ok(self.analyse(trace)?.times)
    }

    /// Joins a trace to the program, on kernels' names, sizes and code, and on their order in each stream.
    pub fn analyse(&self, trace: &Trace) -> Result<Analysis> {
        let mut join = Join::new(self)?;
        let (mut analysis, mut times) = (Analysis::default(), times::Tally::default());
        let (mut samples, mut shapes) = (samples::Tally::new(trace), shapes::Tally::new(self, &join));
        for process in &trace.processes {
            let placement = join.place(process);
            times.add(&join, process, &placement);
            shapes.add(&join, process, &placement);
            analysis.gaps.add(&join, process, &placement);
            analysis.counters.add(&join, process, &placement);
            samples.add(self, &join, process, &placement)?;
            if !analysis.sources.contains(&process.source) {
                analysis.sources.push(process.source);
            }
        }
        (analysis.tuning, analysis.per_run) = (times.tuning, times.per_run(&join));
        let mut notes = [trace.notes.clone(), join.notes()].concat();
        analysis.shapes = shapes.finish(&mut notes);
        let at_main_shape = analysis.shapes.first().map(|shape| self.within(&shape.variables));
        let typical = at_main_shape.as_ref().unwrap_or(self).at_typical_sizes();
        analysis.at_main_shape = at_main_shape.map(Estimator);
        analysis.times = times.finish(&typical, &join)?;
        analysis.times.source = analysis.sources.first().copied().unwrap_or_default();
        analysis.times.notes = notes;
        analysis.counters.divide_among_nodes(&typical)?;
        analysis.samples = samples.finish(self, &mut analysis.times.notes)?;
        analysis.providers = self.provider_times(trace, &mut analysis.times)?;
        // Our own times may be those of the host.
        if analysis.times.source != OUR_OWN {
            analysis.peaks = Peaks::of(trace.gpu(), &self.target);
        }
        analysis.misfit(&join, self).map_or(Ok(analysis), |reason| Err(Error::NoMatch(reason)))
    }
}

impl Analysis {
    /// Why the trace is not of this program, if it is not.
    fn misfit(&self, join: &Join, inspector: &Inspector) -> Option<String> {
        let Profile { instructions, ambiguous, unmatched, .. } = &self.times;
        let is_relevant = |time: &ProviderTime| {
            time.node.is_some() || !time.is_on_cpu() || inspector.program.node_count() == 0
        };
        let has_launches = !instructions.is_empty() || !ambiguous.is_empty();
        if has_launches && !join.fits_by_chance()
            || !has_launches && self.samples.are_of_the_program()
            || self.providers.iter().any(is_relevant)
        {
            return None;
        }
        let example = unmatched.first().map(|first| &first.name).or(self.samples.foreign.as_ref());
        let example = example.map(|name| format!("it has kernels such as `{}`", text::shorten(name, 96)));
        let example =
            example.or(self.providers.first().map(|first| format!("it has nodes such as `{}`", first.name)));
        let reason = join
            .notes()
            .into_iter()
            .next()
            .or(example)
            .unwrap_or_else(|| "its samples name no kernel".into());
        let little = if has_launches { "next to nothing" } else { "nothing" };
        Some(format!("{little} in the trace is in this program, so it is of another: {reason}"))
    }
}
