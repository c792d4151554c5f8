//! Matrix instructions, and which lane holds which element of their operands.
//!
//! Each computes `D = A × B + C` with 16 by 16 sums. Lane `l` has row `l % 16` of `A`, and column `l % 16` of `B`, `C` and `D`.
//! The lanes with equal `l / 16` are a *group*. Only the rest differs by family.

use crate::ir::DType;

pub const SIDE: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// MFMA. Four groups divide the depth. Register `r` of group `g` has row `4g + r` of the sums.
    Cdna,
    /// WMMA. Both groups have the whole depth, and row `2r + g`.
    Rdna3,
    /// WMMA. Two groups divide the depth, and have row `8g + r`.
    Rdna4,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Matrix {
    pub family: Family,
    pub instruction: &'static str,
    /// Its name in LLVM IR, after `llvm.amdgcn.`.
    pub intrinsic: &'static str,
    pub factors: DType,
    pub depth: u64,
    pub cycles: u64,
}

impl Family {
    pub fn wave_size(self) -> u64 {
        if self == Self::Cdna { 64 } else { 32 }
    }

    pub fn sums_per_lane(self) -> u64 {
        SIDE * SIDE / self.wave_size()
    }

    /// How many groups divide the depth among them.
    pub fn depth_groups(self) -> u64 {
        if self == Self::Rdna3 { 1 } else { self.wave_size() / SIDE }
    }
}

impl Matrix {
    pub fn factors_per_lane(&self) -> u64 {
        self.depth / self.family.depth_groups()
    }

    pub fn sums(&self) -> DType {
        if self.factors == DType::I8 { DType::I32 } else { DType::F32 }
    }
}
