//! What each target can do, as far as kernels and their schedules need to know.

mod gpus;
mod matrix;

pub use matrix::{Family, Matrix, SIDE};

use crate::ir::DType;
use gpus::GPUS;
use mxray_llvm::Target;

/// The kinds of processor that a kernel's code differs for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Platform {
    #[default]
    Gpu,
    Host,
}

impl Platform {
    /// The address space of tensors.
    pub fn global_space(self) -> u8 {
        if self == Self::Gpu { 1 } else { 0 }
    }

    pub fn stack_space(self) -> u8 {
        if self == Self::Gpu { 5 } else { 0 }
    }
}

/// A target, and what its kernels are made for.
pub struct Destination {
    pub target: Target,
    /// The GPU whose schedules the host follows.
    pub emulated: Option<Target>,
    pub capabilities: Capabilities,
}

impl Destination {
    /// The target whose code decides whether a schedule is too large.
    pub fn judge(&self) -> &Target {
        self.emulated.as_ref().unwrap_or(&self.target)
    }
}

/// What a schedule may count on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    pub style: Style,
    /// A workgroup of a multiple of this many work-items leaves no lane idle.
    pub wave_size: u64,
    /// The LDS that one workgroup can have.
    pub shared_bytes: u64,
    pub compute_units: u64,
    /// The vector registers that a work-item's tiles and rows may take, of 256. Addresses and an epilogue need the rest.
    pub registers: u64,
    pub matrices: &'static [Matrix],
}

/// What kernels are made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Any target: one element at a time, and work-items that meet only at barriers.
    Plain,
    /// A GPU's waves, wide loads and matrix cores.
    Waves,
    /// A CPU, where few work-items with long vectors do best.
    Vectors,
}

impl Capabilities {
    /// What holds on every GPU.
    pub const PLAIN: Self = Self {
        style: Style::Plain,
        wave_size: 64,
        shared_bytes: 64 << 10,
        compute_units: 64,
        registers: 160,
        matrices: &[],
    };

    /// The host's cores are not counted, since a file is for any machine.
    const HOST: Self = Self { style: Style::Vectors, wave_size: 1, ..Self::PLAIN };

    pub fn of(target: &Target) -> Self {
        let any = Self { style: Style::Waves, wave_size: target.wave_size().into(), ..Self::PLAIN };
        let mut kin = GPUS.iter().filter(|gpu| gpu.name.len() == target.name().len());
        match kin.find(|gpu| target.name().starts_with(gpu.kin)) {
            _ if target.is_host() => Self::HOST,
            Some(&gpus::Gpu { shared_bytes, compute_units, matrices, .. }) => {
                Self { shared_bytes, compute_units, matrices, ..any }
            }
            None => any,
        }
    }

    /// The most elements of a type that one load takes.
    pub fn vector_lanes(&self, dtype: DType) -> u64 {
        match self.style {
            Style::Plain => 1,
            Style::Waves => 16 / dtype.size(),
            Style::Vectors => (32 / dtype.size()).min(8),
        }
    }

    pub fn matrix(&self, factors: DType) -> Option<&'static Matrix> {
        self.matrices.iter().find(|matrix| matrix.factors == factors)
    }
}

/// The most compute units that any of the GPUs has. All targets of a file run one program, which must have work for them.
pub fn most_compute_units() -> u64 {
    GPUS.iter().map(|gpu| gpu.compute_units).max().unwrap_or(1)
}
