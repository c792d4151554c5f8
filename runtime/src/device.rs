//! Where a program runs.

use crate::{
    Error, Result,
    backend::{Backend, KernelCode},
    hip, host,
    plan::Plan,
};
use mxray_format::{Program, model::Kernel};
use std::{fmt, num::NonZeroUsize};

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
        program.facts().targets.iter().any(|target| target == self.target())
    }

    pub(crate) fn load(&self, program: &Program, plan: &Plan) -> Result<Box<dyn Backend>> {
        let no_code =
            || Error::NoCode { target: self.target().into(), available: program.facts().targets.clone() };
        if !self.fits(program) {
            return Err(no_code());
        }
        let mut kernels = Vec::new();
        for &id in &plan.kernels {
            let Kernel { symbol, code, .. } = program.get(id)?;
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
