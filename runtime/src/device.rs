//! Where a program runs.

use crate::{
    Error, Result, hip, host,
    plan::{Dispatch, Memory, Plan, Step, Work},
};
use mxray_format::{BlobId, Kernel, Program};
use std::{fmt, num::NonZeroUsize, ops::Range, time::Duration};

/// The host's processors, or a GPU.
#[derive(Clone)]
pub struct Device(Kind);

#[derive(Clone)]
enum Kind {
    Host { threads: NonZeroUsize },
    Gpu(hip::Gpu),
}

impl Device {
    /// The host, with this many threads or else one for each core.
    pub fn host(threads: Option<NonZeroUsize>) -> Self {
        let threads = threads.or_else(|| std::thread::available_parallelism().ok());
        Self(Kind::Host { threads: threads.unwrap_or(NonZeroUsize::MIN) })
    }

    /// The GPUs that HIP finds, of which there is at least one.
    pub fn gpus() -> Result<Vec<Self>> {
        Ok(hip::gpus()?.into_iter().map(|gpu| Self(Kind::Gpu(gpu))).collect())
    }

    /// The GPUs that HIP finds, if any. Without AMD's driver this costs one look at `/dev`.
    pub fn gpus_if_any() -> Vec<Self> {
        Self::gpus_if_installed().unwrap_or_default()
    }

    /// As [`Self::gpus_if_any`], but says why if there is a driver and a library of HIP, and yet no GPU.
    pub fn gpus_if_installed() -> Result<Vec<Self>> {
        if hip::is_installed() { Self::gpus() } else { Ok(Vec::new()) }
    }

    /// The libraries that were found before the one that drives this device, each with its fault.
    pub fn libraries_passed_over(&self) -> &[String] {
        if self.is_gpu() { hip::libraries_passed_over() } else { &[] }
    }

    pub(crate) fn is_gpu(&self) -> bool {
        matches!(self.0, Kind::Gpu(_))
    }

    /// What code must be compiled for to run here: `host`, `gfx942` and the like.
    pub fn target(&self) -> &str {
        match &self.0 {
            Kind::Host { .. } => host::TARGET,
            Kind::Gpu(gpu) => &gpu.target,
        }
    }

    /// Whether a program has code for this device.
    pub fn fits(&self, program: &Program) -> bool {
        program.meta().targets.iter().any(|target| target == self.target())
    }

    pub(crate) fn load(&self, program: &Program, plan: &Plan) -> Result<Box<dyn Loaded>> {
        let no_code =
            || Error::NoCode { target: self.target().into(), available: program.meta().targets.clone() };
        if !self.fits(program) {
            return Err(no_code());
        }
        let mut kernels = Vec::new();
        for &id in &plan.kernels {
            let Kernel { symbol, code, .. } = program.kernel(id)?;
            let object = code.iter().find(|code| code.target == self.target()).ok_or_else(no_code)?.blob;
            kernels.push(KernelCode { symbol, object });
        }
        Ok(match &self.0 {
            Kind::Host { threads } => Box::new(host::Host::load(program, plan, &kernels, *threads)?),
            Kind::Gpu(gpu) => Box::new(hip::OnGpu::load(program, plan, &kernels, gpu)?),
        })
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Host { threads: NonZeroUsize::MIN } => f.write_str("the host (1 thread)"),
            Kind::Host { threads } => write!(f, "the host ({threads} threads)"),
            Kind::Gpu(gpu) => gpu.fmt(f),
        }
    }
}

/// One of a plan's kernels, for the device at hand.
pub(crate) struct KernelCode {
    pub symbol: String,
    pub object: BlobId,
}

/// A device that holds a plan's memory and kernels. Calls take effect in order.
pub(crate) trait Loaded {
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
