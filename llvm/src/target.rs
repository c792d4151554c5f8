//! What code is compiled for.

use crate::{Error, Result};
use mxray_format::code;
use rkyv::{Archive, Deserialize, Serialize};
use std::fmt;

/// An AMD GPU, or this machine's kind of CPU.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target(pub(crate) Processor);

impl Target {
    /// Takes `host` or a GPU's name. Whether LLVM knows that GPU is for [`crate::Llvm::check_target`] to say.
    ///
    /// HIP's `gfx942:sramecc+:xnack-` is `gfx942`, since code is compiled to run with either setting of each feature.
    pub fn parse(name: &str) -> Result<Self> {
        match name {
            "host" if cfg!(target_arch = "aarch64") => Ok(Self(Processor::Aarch64)),
            "host" if cfg!(target_arch = "x86_64") => Ok(Self(Processor::X86_64)),
            _ => gpu_in(name)
                .map(|gpu| Self(Processor::Gpu(gpu.to_owned())))
                .ok_or_else(|| Error::UnknownTarget(name.to_owned())),
        }
    }

    /// `host`, `gfx942` and the like.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Whether this is the CPU.
    pub fn is_host(&self) -> bool {
        !matches!(self.0, Processor::Gpu(_))
    }

    /// The work-items in a wave: 32 on RDNA (gfx10 and later), 64 on other GPUs, 1 on the host.
    pub fn wave_size(&self) -> u32 {
        match &self.0 {
            Processor::Gpu(name) => code::Processor::Gpu(name.clone()).wave_size(),
            Processor::X86_64 | Processor::Aarch64 => 1,
        }
    }

    pub(crate) fn of(processor: &code::Processor) -> Result<Self> {
        Ok(Self(match processor {
            code::Processor::Gpu(name) => Processor::Gpu(name.clone()),
            code::Processor::X86_64 => Processor::X86_64,
            code::Processor::Aarch64 => Processor::Aarch64,
            other => return Err(Error::UnknownTarget(other.name().to_owned())),
        }))
    }
}

/// The GPU of a target id, which may have the triple before it as `rocminfo` prints it.
fn gpu_in(id: &str) -> Option<&str> {
    let mut parts = id.strip_prefix("amdgcn-amd-amdhsa--").unwrap_or(id).split(':');
    let gpu = parts.next()?;
    let digits = gpu.strip_prefix("gfx")?;
    let is_gpu =
        (3..=4).contains(&digits.len()) && digits.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    let is_feature = |part: &str| matches!(part.strip_suffix(['+', '-']), Some("sramecc" | "xnack"));
    (is_gpu && parts.all(is_feature)).then_some(gpu)
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A processor as LLVM knows it, and as a worker is told of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Archive, Serialize, Deserialize)]
pub(crate) enum Processor {
    Gpu(String),
    X86_64,
    Aarch64,
}

impl Processor {
    pub fn name(&self) -> &str {
        match self {
            Self::Gpu(name) => name,
            Self::X86_64 | Self::Aarch64 => "host",
        }
    }

    /// The back end's name in LLVM's `LLVMInitialize…` functions.
    pub fn back_end(&self) -> &'static str {
        match self {
            Self::Gpu(_) => "AMDGPU",
            Self::X86_64 => "X86",
            Self::Aarch64 => "AArch64",
        }
    }

    pub fn triple(&self) -> &'static str {
        match self {
            Self::Gpu(_) => "amdgcn-amd-amdhsa",
            Self::X86_64 => "x86_64-unknown-linux-gnu",
            Self::Aarch64 => "aarch64-unknown-linux-gnu",
        }
    }

    /// Fixed, not detected, so that the same input gives the same file on every machine.
    pub fn cpu(&self) -> &str {
        match self {
            Self::Gpu(name) => name,
            Self::X86_64 => "x86-64-v3",
            Self::Aarch64 => "generic",
        }
    }

    /// Every instruction's length is a multiple of this many bytes.
    pub fn instruction_unit(&self) -> usize {
        if *self == Self::X86_64 { 1 } else { 4 }
    }
}
