//! Code objects before version 3, whose kernels start with a header and whose GPU stands in a note.

use super::elf::{Elf, note};
use super::metadata::KernelMetadata;
use super::processor::is_for_a_gpu;
use object::{LittleEndian, elf::Sym64};

/// `STT_AMDGPU_HSA_KERNEL`.
const KERNEL_SYMBOL: u8 = 10;
/// `NT_AMD_HSA_ISA_VERSION`.
const GPU_NOTE: u32 = 3;
/// The size of `amd_kernel_code_t`.
const HEADER_BYTES: usize = 256;

pub fn is_kernel(elf: &Elf<'_>, symbol: &Sym64<LittleEndian>) -> bool {
    symbol.st_type().0 == KERNEL_SYMBOL && is_for_a_gpu(elf.data())
}

fn number(bytes: &[u8], offset: usize, length: usize) -> Option<u64> {
    Some(
        bytes.get(offset..offset + length)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    )
}

/// How far from a kernel's symbol its first instruction is, and what its header says that it needs.
pub fn header(kernel: &[u8]) -> Option<(usize, KernelMetadata)> {
    let field = |offset, length| number(kernel, offset, length);
    let entry =
        usize::try_from(field(16, 8)?).ok().filter(|entry| (HEADER_BYTES..=kernel.len()).contains(entry))?;
    let needs = KernelMetadata {
        scratch_bytes: field(60, 4)?,
        lds_bytes: field(64, 4)?,
        kernarg_bytes: field(72, 8)?,
        sgprs: field(84, 2)?,
        vgprs: field(86, 2)?,
        wave_size: 1u64.checked_shl(field(103, 1)? as u32)?,
        ..KernelMetadata::default()
    };
    Some((entry, needs))
}

pub fn gpu(elf: &Elf<'_>) -> Option<String> {
    let note = note(elf, b"AMD", GPU_NOTE).ok()??;
    Some(match [number(note, 4, 4)?, number(note, 8, 4)?, number(note, 12, 4)?] {
        [8, 0, 0] => "gfx802".into(),
        [8, 0, 4] => "gfx803".into(),
        // An odd stepping meant the even one with XNACK.
        [9, 0, stepping @ ..8] => format!("gfx90{}", stepping & !1),
        [major @ 6..=12, minor @ ..16, stepping @ ..16] => format!("gfx{major}{minor:x}{stepping:x}"),
        _ => return None,
    })
}
