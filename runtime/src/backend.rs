//! What a device does with a plan once it is loaded. The host and HIP each implement it.

use crate::{
    Result,
    plan::{Dispatch, Memory, Step, Work},
};
use mxray_format::model::BlobId;
use std::{ops::Range, time::Duration};

/// One of a plan's kernels, for the device at hand.
pub(crate) struct KernelCode {
    pub symbol: String,
    pub object: BlobId,
}

/// A plan's memory and kernels on a device. Calls take effect in order.
pub(crate) trait Backend: Send {
    /// Readies the calling thread, which need not be the one that made the last call.
    fn enter(&self) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, from: Memory, into: &mut [u8]) -> Result<()>;

    /// Writes at an offset in the arena.
    fn write(&mut self, to: u64, data: &[u8]) -> Result<()>;

    /// Starts some work, which need not have finished on return.
    fn start(&mut self, work: &Work) -> Result<()>;

    /// Starts the work of the plan's steps in `range` as one unit, recorded on first use.
    fn start_graph(&mut self, steps: &[Step], range: Range<usize>) -> Result<()> {
        self.start_each(&steps[range])
    }

    fn start_each(&mut self, steps: &[Step]) -> Result<()> {
        steps.iter().filter_map(Step::work).try_for_each(|work| self.start(work))
    }

    /// Runs a dispatch to its end, and says how long the device took over it.
    fn time(&mut self, dispatch: &Dispatch) -> Result<Duration>;

    /// Waits for all that was started.
    fn finish(&mut self) -> Result<()>;
}
