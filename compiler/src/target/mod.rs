//! What each target can do, as far as kernels and their schedules need to know.

mod gpus;

use crate::ir::DType;
use gpus::GPUS;

/// The kinds of processor that a kernel's code differs for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Platform {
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

/// What a schedule may count on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// A workgroup of a multiple of this many work-items leaves no lane idle.
    pub wave_size: u64,
    /// The LDS that one workgroup can have.
    pub shared_bytes: u64,
    pub matrix_shapes: Vec<MatrixShape>,
}

/// A product that a wave computes with one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShape {
    pub factors: DType,
    pub rows: u64,
    pub columns: u64,
    pub depth: u64,
}

impl Capabilities {
    /// Those of one of the GPUs that we know.
    pub fn of(gpu: &str) -> Option<Self> {
        let gpu = GPUS.iter().find(|known| known.name == gpu)?;
        let matrix_shapes = gpu.matrices.iter().map(|matrix| matrix.shape).collect();
        Some(Self { wave_size: gpu.wave_size, shared_bytes: gpu.shared_bytes, matrix_shapes })
    }

    /// What holds on all of them. A file has one launch for all its targets, so they share a schedule.
    pub fn shared_by_all() -> Self {
        let all = GPUS.iter().filter_map(|gpu| Self::of(gpu.name));
        all.reduce(Self::shared_with).expect("there are GPUs")
    }

    fn shared_with(mut self, other: Self) -> Self {
        self.matrix_shapes.retain(|shape| other.matrix_shapes.contains(shape));
        Self {
            wave_size: self.wave_size.max(other.wave_size),
            shared_bytes: self.shared_bytes.min(other.shared_bytes),
            ..self
        }
    }
}
