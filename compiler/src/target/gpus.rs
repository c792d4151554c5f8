//! The GPUs that are tested, each with its facts.

use super::MatrixShape;
use crate::ir::DType::{self, BF16, F16, F32, F64, I8};

pub struct Gpu {
    pub name: &'static str,
    pub wave_size: u64,
    pub shared_bytes: u64,
    pub matrices: &'static [Matrix],
}

pub struct Matrix {
    #[cfg_attr(not(test), expect(dead_code, reason = "it is what the test holds the shape to"))]
    instruction: &'static str,
    pub shape: MatrixShape,
}

const fn matrix(instruction: &'static str, factors: DType, side: u64, depth: u64) -> Matrix {
    Matrix { instruction, shape: MatrixShape { factors, rows: side, columns: side, depth } }
}

pub const GPUS: &[Gpu] = &[
    Gpu { name: "gfx90a", wave_size: 64, shared_bytes: 64 << 10, matrices: CDNA2 },
    Gpu { name: "gfx942", wave_size: 64, shared_bytes: 64 << 10, matrices: CDNA3 },
    Gpu { name: "gfx950", wave_size: 64, shared_bytes: 160 << 10, matrices: CDNA4 },
    Gpu { name: "gfx1030", wave_size: 32, shared_bytes: 64 << 10, matrices: &[] },
    Gpu { name: "gfx1100", wave_size: 32, shared_bytes: 64 << 10, matrices: RDNA },
    Gpu { name: "gfx1201", wave_size: 32, shared_bytes: 64 << 10, matrices: RDNA },
];

// For each type and side, the deepest product.
const CDNA2: &[Matrix] = &[
    matrix("v_mfma_f32_16x16x4f32", F32, 16, 4),
    matrix("v_mfma_f32_32x32x2f32", F32, 32, 2),
    matrix("v_mfma_f32_16x16x16f16", F16, 16, 16),
    matrix("v_mfma_f32_32x32x8f16", F16, 32, 8),
    matrix("v_mfma_f32_16x16x16bf16_1k", BF16, 16, 16),
    matrix("v_mfma_f32_32x32x8bf16_1k", BF16, 32, 8),
    matrix("v_mfma_i32_16x16x16i8", I8, 16, 16),
    matrix("v_mfma_i32_32x32x8i8", I8, 32, 8),
    matrix("v_mfma_f64_16x16x4f64", F64, 16, 4),
];
const CDNA3: &[Matrix] = &[
    matrix("v_mfma_f32_16x16x4_f32", F32, 16, 4),
    matrix("v_mfma_f32_32x32x2_f32", F32, 32, 2),
    matrix("v_mfma_f32_16x16x16_f16", F16, 16, 16),
    matrix("v_mfma_f32_32x32x8_f16", F16, 32, 8),
    matrix("v_mfma_f32_16x16x16_bf16", BF16, 16, 16),
    matrix("v_mfma_f32_32x32x8_bf16", BF16, 32, 8),
    matrix("v_mfma_i32_16x16x32_i8", I8, 16, 32),
    matrix("v_mfma_i32_32x32x16_i8", I8, 32, 16),
    matrix("v_mfma_f64_16x16x4_f64", F64, 16, 4),
];
const CDNA4: &[Matrix] = &[
    matrix("v_mfma_f32_16x16x4_f32", F32, 16, 4),
    matrix("v_mfma_f32_32x32x2_f32", F32, 32, 2),
    matrix("v_mfma_f32_16x16x32_f16", F16, 16, 32),
    matrix("v_mfma_f32_32x32x16_f16", F16, 32, 16),
    matrix("v_mfma_f32_16x16x32_bf16", BF16, 16, 32),
    matrix("v_mfma_f32_32x32x16_bf16", BF16, 32, 16),
    matrix("v_mfma_i32_16x16x64_i8", I8, 16, 64),
    matrix("v_mfma_i32_32x32x32_i8", I8, 32, 32),
    matrix("v_mfma_f64_16x16x4_f64", F64, 16, 4),
];
const RDNA: &[Matrix] = &[
    matrix("v_wmma_f32_16x16x16_f16", F16, 16, 16),
    matrix("v_wmma_f32_16x16x16_bf16", BF16, 16, 16),
    matrix("v_wmma_i32_16x16x16_iu8", I8, 16, 16),
];

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    /// What one of LLVM's tools complains of in a source for this GPU.
    fn complaints(tool: &str, gpu: &Gpu, source: &str) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, source).unwrap();
        let triple =
            if tool == "llc-22" { "-mtriple=amdgcn-amd-amdhsa" } else { "-triple=amdgcn-amd-amdhsa" };
        let output = Command::new(tool)
            .args([triple, &format!("-mcpu={}", gpu.name), "-o", "-"])
            .arg(file.path())
            .output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    }

    #[test]
    #[ignore = "needs Debian's llvm-22"]
    fn llvm_agrees_with_each_gpu() {
        for gpu in GPUS {
            assert_eq!(u64::from(mxray_llvm::Target::parse(gpu.name).unwrap().wave_size()), gpu.wave_size);
            for Matrix { instruction, shape } in gpu.matrices {
                assert!(instruction.contains(&format!("_{}x{}x{}", shape.rows, shape.columns, shape.depth)));
                // An instruction that the GPU lacks gets another complaint.
                assert!(
                    complaints("llvm-mc-22", gpu, instruction).contains("too few operands"),
                    "{instruction}"
                );
            }
            let using = |bytes: u64| {
                let kernel =
                    "define amdgpu_kernel void @k() { store volatile i8 0, ptr addrspace(3) @lds  ret void }";
                complaints(
                    "llc-22",
                    gpu,
                    &format!("@lds = addrspace(3) global [{bytes} x i8] undef\n{kernel}"),
                )
            };
            assert_eq!(using(gpu.shared_bytes), "");
            assert!(using(gpu.shared_bytes + 1).contains("exceeds limit"), "{}", gpu.name);
        }
    }
}
