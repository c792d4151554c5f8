//! The GPUs that are tested, each with its facts.

use super::Family::{self, Cdna, Rdna3, Rdna4};
use super::Matrix;
use crate::ir::DType::{self, BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F16, F32, I8};

pub struct Gpu {
    pub name: &'static str,
    /// What the names of the GPUs with the same instructions start with.
    pub kin: &'static str,
    pub shared_bytes: u64,
    /// Those of the MI210, MI300X, MI355X, RX 6900 XT, W7900 and R9700.
    pub compute_units: u64,
    pub matrices: &'static [Matrix],
}

pub const GPUS: &[Gpu] = &[
    Gpu { name: "gfx90a", kin: "gfx90a", shared_bytes: 64 << 10, compute_units: 104, matrices: CDNA2 },
    Gpu { name: "gfx942", kin: "gfx942", shared_bytes: 64 << 10, compute_units: 304, matrices: CDNA3 },
    Gpu { name: "gfx950", kin: "gfx950", shared_bytes: 160 << 10, compute_units: 256, matrices: CDNA4 },
    Gpu { name: "gfx1030", kin: "gfx103", shared_bytes: 64 << 10, compute_units: 80, matrices: &[] },
    Gpu { name: "gfx1100", kin: "gfx110", shared_bytes: 64 << 10, compute_units: 96, matrices: RDNA3 },
    Gpu { name: "gfx1201", kin: "gfx120", shared_bytes: 64 << 10, compute_units: 64, matrices: RDNA4 },
];

const fn matrix(
    family: Family,
    instruction: &'static str,
    intrinsic: &'static str,
    factors: DType,
    [depth, cycles]: [u64; 2],
) -> Matrix {
    Matrix { family, instruction, intrinsic, factors, depth, cycles }
}

// For each type, the deepest product.
const CDNA2: &[Matrix] = &[
    matrix(Cdna, "v_mfma_f32_16x16x4f32", "mfma.f32.16x16x4f32", F32, [4, 32]),
    matrix(Cdna, "v_mfma_f32_16x16x16f16", "mfma.f32.16x16x16f16", F16, [16, 32]),
    matrix(Cdna, "v_mfma_f32_16x16x16bf16_1k", "mfma.f32.16x16x16bf16.1k", BF16, [16, 32]),
    matrix(Cdna, "v_mfma_i32_16x16x16i8", "mfma.i32.16x16x16i8", I8, [16, 32]),
];
const CDNA3: &[Matrix] = &[
    matrix(Cdna, "v_mfma_f32_16x16x4_f32", "mfma.f32.16x16x4f32", F32, [4, 32]),
    matrix(Cdna, "v_mfma_f32_16x16x16_f16", "mfma.f32.16x16x16f16", F16, [16, 16]),
    matrix(Cdna, "v_mfma_f32_16x16x16_bf16", "mfma.f32.16x16x16bf16.1k", BF16, [16, 16]),
    matrix(Cdna, "v_mfma_i32_16x16x32_i8", "mfma.i32.16x16x32.i8", I8, [32, 16]),
    matrix(Cdna, "v_mfma_f32_16x16x32_fp8_fp8", "mfma.f32.16x16x32.fp8.fp8", F8E4M3FNUZ, [32, 16]),
    matrix(Cdna, "v_mfma_f32_16x16x32_bf8_bf8", "mfma.f32.16x16x32.bf8.bf8", F8E5M2FNUZ, [32, 16]),
];
const CDNA4: &[Matrix] = &[
    matrix(Cdna, "v_mfma_f32_16x16x4_f32", "mfma.f32.16x16x4f32", F32, [4, 32]),
    matrix(Cdna, "v_mfma_f32_16x16x32_f16", "mfma.f32.16x16x32.f16", F16, [32, 16]),
    matrix(Cdna, "v_mfma_f32_16x16x32_bf16", "mfma.f32.16x16x32.bf16", BF16, [32, 16]),
    matrix(Cdna, "v_mfma_i32_16x16x64_i8", "mfma.i32.16x16x64.i8", I8, [64, 16]),
    matrix(Cdna, "v_mfma_f32_16x16x32_fp8_fp8", "mfma.f32.16x16x32.fp8.fp8", F8E4M3FN, [32, 16]),
    matrix(Cdna, "v_mfma_f32_16x16x32_bf8_bf8", "mfma.f32.16x16x32.bf8.bf8", F8E5M2, [32, 16]),
];
const RDNA3: &[Matrix] = &[
    matrix(Rdna3, "v_wmma_f32_16x16x16_f16", "wmma.f32.16x16x16.f16", F16, [16, 32]),
    matrix(Rdna3, "v_wmma_f32_16x16x16_bf16", "wmma.f32.16x16x16.bf16", BF16, [16, 32]),
    matrix(Rdna3, "v_wmma_i32_16x16x16_iu8", "wmma.i32.16x16x16.iu8", I8, [16, 32]),
];
const RDNA4: &[Matrix] = &[
    matrix(Rdna4, "v_wmma_f32_16x16x16_f16", "wmma.f32.16x16x16.f16", F16, [16, 16]),
    matrix(Rdna4, "v_wmma_f32_16x16x16_bf16", "wmma.f32.16x16x16.bf16", BF16, [16, 16]),
    matrix(Rdna4, "v_wmma_i32_16x16x16_iu8", "wmma.i32.16x16x16.iu8", I8, [16, 8]),
    matrix(Rdna4, "v_wmma_f32_16x16x16_fp8_fp8", "wmma.f32.16x16x16.fp8.fp8", F8E4M3FN, [16, 8]),
    matrix(Rdna4, "v_wmma_f32_16x16x16_bf8_bf8", "wmma.f32.16x16x16.bf8.bf8", F8E5M2, [16, 8]),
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
            let wave_size = mxray_llvm::Target::parse(gpu.name).unwrap().wave_size();
            for Matrix { family, instruction, depth, .. } in gpu.matrices {
                assert_eq!(family.wave_size(), u64::from(wave_size));
                assert!(instruction.contains(&format!("_16x16x{depth}")));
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
