//! What a device does with a plan once it is loaded. The host and HIP each implement it.

use crate::{
    Result,
    plan::{Dispatch, Memory, Work},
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

    /// Makes a buffer at least this long. It keeps what it holds, but may move.
    fn reserve(&mut self, buffer: usize, bytes: u64) -> Result<()>;

    /// Writes to the arena or a buffer.
    fn write(&mut self, to: Memory, data: &[u8]) -> Result<()>;

    /// Starts some work, which need not have finished on return.
    fn start(&mut self, work: &Work) -> Result<()>;

    /// Starts the work of these `steps` of the plan as one unit, which is recorded for as long as it repeats.
    fn start_graph(&mut self, _steps: Range<usize>, work: &[Work]) -> Result<()> {
        work.iter().try_for_each(|work| self.start(work))
    }

    /// Runs a dispatch to its end, and says how long the device took over it.
    fn time(&mut self, dispatch: &Dispatch) -> Result<Duration>;

    /// Waits for all that was started.
    fn finish(&mut self) -> Result<()>;
}
