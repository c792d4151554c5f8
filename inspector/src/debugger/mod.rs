//! Debugs a running program in the model's own terms: stop at a node, look at its tensors, step on.
//!
//! The runtime stops between dispatches, the query layer says what they stand for, and each file
//! here adds the commands of one topic to [`Debugger`].

mod breakpoints;
mod commands;
mod compat;
mod findings;
mod interrupt;
mod position;
#[cfg(feature = "terminal")]
mod prompt;
#[cfg(feature = "terminal")]
mod signals;
mod tensors;
mod words;

pub use crate::report::Verdict;
pub use findings::{write_check, write_outputs};

// The first release's paths.
pub use crate::compat::{report_check, report_outputs};

use crate::{Inspector, Result};
use breakpoints::Breakpoints;
use compat::HeldRun;
use mxray_format::model::InstructionId;
use mxray_runtime::run::{Run, Stop};
use std::io::Write;

/// A program under the debugger.
pub struct Debugger {
    inspector: Inspector,
    run: HeldRun,
    breakpoints: Breakpoints,
    state: State,
    verdict: Verdict,
    has_quit: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    NotStarted,
    /// This dispatch is next.
    Before(InstructionId),
    /// This dispatch has run, and a check found fault with it.
    After(InstructionId),
    /// The first replay has ended, and differs from the references.
    Diverged,
    Finished,
}

impl Debugger {
    /// Debugs a run that has not started, and that keeps its values.
    pub fn of(inspector: Inspector, run: Run) -> Self {
        // Launch sizes are those of the target that runs.
        let inspector = inspector.with_target(run.target()).unwrap_or(inspector);
        let breakpoints = Breakpoints::default();
        Self {
            inspector,
            run: run.into(),
            breakpoints,
            state: State::NotStarted,
            verdict: Verdict::Passed,
            has_quit: false,
        }
    }

    /// Carries out commands in order, up to the first that fails or a `quit`.
    pub fn run_script(&mut self, lines: &[String], out: &mut dyn Write) -> Result<()> {
        lines.iter().try_for_each(|line| self.execute(line, out))
    }

    /// Whether any check has found a fault.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The run, if it has run to its end.
    pub fn finished_run(&mut self) -> Option<&mut Run> {
        (self.state == State::Finished).then_some(&mut *self.run)
    }

    fn run(&mut self, out: &mut dyn Write) -> Result<()> {
        if self.state != State::NotStarted {
            self.run.restart()?;
            self.state = State::NotStarted;
        }
        self.breakpoints.forget_hits();
        self.resume(false, out)
    }

    fn step(&mut self, count: u64, out: &mut dyn Write) -> Result<()> {
        for _ in 0..count {
            self.resume(true, out)?;
            if !matches!(self.state, State::Before(dispatch) if !self.breakpoints.covers(dispatch))
                || interrupt::is_interrupted()
            {
                break;
            }
        }
        Ok(())
    }

    fn resume(&mut self, stepping: bool, out: &mut dyn Write) -> Result<()> {
        if self.state == State::Finished {
            return self.say_where(out);
        }
        self.state = loop {
            let stops =
                |dispatch| stepping || interrupt::is_interrupted() || self.breakpoints.covers(dispatch);
            let stop = self.run.resume(stops)?;
            let verdict = write_check(&self.inspector, &self.run, &stop, out)?;
            self.verdict = self.verdict.max(verdict);
            match (stop, verdict) {
                (Stop::Before(dispatch), _) => break State::Before(dispatch),
                (Stop::Finished, _) => break State::Finished,
                (Stop::NonFinite(found), Verdict::Failed) => {
                    break State::After(self.inspector.outermost(found.value.instruction)?);
                }
                (Stop::BadIndices(found), _) => break State::After(found.dispatch),
                (Stop::Compared(_), Verdict::Failed) => break State::Diverged,
                _ => {}
            }
        };
        match self.state {
            State::Before(dispatch) => self.announce(dispatch, out),
            State::Finished => {
                writeln!(out, "The program has finished.")?;
                write_outputs(&self.inspector, &self.run.outputs()?, out)
            }
            State::NotStarted | State::After(_) | State::Diverged => Ok(()),
        }
    }
}
