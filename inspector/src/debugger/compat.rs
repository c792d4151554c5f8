//! The first release's methods of the debugger, which take and lend an [`Execution`].

#![allow(clippy::disallowed_types)]

use super::Debugger;
use crate::Inspector;
use mxray_runtime::{Execution, run::Run};
use std::ops::{Deref, DerefMut};

impl Debugger {
    /// As [`of`](Self::of).
    pub fn new(inspector: Inspector, execution: Execution) -> Self {
        Self::of(inspector, execution.into())
    }

    /// As [`finished_run`](Self::finished_run).
    pub fn finished(&mut self) -> Option<&mut Execution> {
        self.finished_run()?;
        Some(&mut self.run.0)
    }
}

/// A run, kept so that [`Debugger::finished`] can lend it.
pub(super) struct HeldRun(Execution);

impl From<Run> for HeldRun {
    fn from(run: Run) -> Self {
        Self(run.into())
    }
}

impl Deref for HeldRun {
    type Target = Run;

    fn deref(&self) -> &Run {
        self.0.as_ref()
    }
}

impl DerefMut for HeldRun {
    fn deref_mut(&mut self) -> &mut Run {
        self.0.as_mut()
    }
}
