//! Which of a program's targets a trace is of. Each launches its kernels with sizes of its own.

use super::join::Join;
use crate::evidence::{OUR_OWN, Trace};
use crate::{Inspector, Result};

impl Inspector {
    /// The same program, as compiled for the GPU that a trace names or else for the target whose launches fit it best.
    pub fn with_target_of_trace(&self, trace: &Trace) -> Result<Self> {
        if let Some(named) = trace.target().and_then(|target| self.with_target(target).ok()) {
            return Ok(named);
        }
        let may_be_of_host = trace.processes.iter().any(|process| process.source == OUR_OWN);
        let kernels = || trace.processes.iter().flat_map(|process| process.kernels.iter());
        self.with_best_target(may_be_of_host, |inspector| Ok(Join::new(inspector)?.count_fitting(kernels())))
    }

    /// The same program for the target that scores highest. Its present one wins a tie.
    pub(in crate::query) fn with_best_target<T: Ord>(
        &self,
        may_be_host: bool,
        score: impl Fn(&Self) -> Result<T>,
    ) -> Result<Self> {
        let targets = self.program.facts().targets.iter();
        let mut others =
            targets.filter(|it| **it != self.target && (may_be_host || it.starts_with("gfx"))).peekable();
        if others.peek().is_none() {
            return Ok(self.clone());
        }
        let mut best = (score(self)?, self.clone());
        for target in others {
            let inspector = self.with_target(target)?;
            let own = score(&inspector)?;
            if own > best.0 {
                best = (own, inspector);
            }
        }
        Ok(best.1)
    }
}
