//! Which GPU a code object is for.

/// As much of a code object as names a GPU that is listed here.
pub(crate) const HEADER_BYTES: usize = 64;

/// `e_machine` of an AMD GPU, and where it and the GPU's number in `e_flags` are.
const AMDGPU: [u8; 2] = 224u16.to_le_bytes();
const MACHINE_AT: usize = 18;
const NUMBER_AT: usize = 48;

const FIRST_NUMBER: u8 = 0x20;

/// Eight numbers a line. An empty name is a reserved number.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "gfx600", "gfx601", "gfx700", "gfx701", "gfx702", "gfx703", "gfx704", "",
    "gfx801", "gfx802", "gfx803", "gfx810", "gfx900", "gfx902", "gfx904", "gfx906",
    "gfx908", "gfx909", "gfx90c", "gfx1010", "gfx1011", "gfx1012", "gfx1030", "gfx1031",
    "gfx1032", "gfx1033", "gfx602", "gfx705", "gfx805", "gfx1035", "gfx1034", "gfx90a",
    "gfx940", "gfx1100", "gfx1013", "gfx1150", "gfx1103", "gfx1036", "gfx1101", "gfx1102",
    "gfx1200", "gfx1250", "gfx1151", "gfx941", "gfx942", "", "gfx1201", "gfx950",
    "gfx1310", "gfx9-generic", "gfx10-1-generic", "gfx10-3-generic", "gfx11-generic", "gfx1152", "", "gfx1154",
    "gfx1153", "gfx12-generic", "gfx1251", "gfx12-5-generic", "gfx1172", "gfx1170", "gfx1171", "gfx9-4-generic",
    "", "", "gfx11-7-generic", "gfx13-generic",
];

/// The part of a target id that every LLVM spells alike.
const VENDOR_AND_SYSTEM: &[u8] = b"-amd-amdhsa-";

/// The GPU that an ELF code object is for, such as `gfx942`, from the flags in its header. One that is
/// newer than this crate is taken from the target id in its metadata.
pub fn gpu_of(code_object: &[u8]) -> Option<String> {
    let header = code_object.first_chunk::<HEADER_BYTES>()?;
    if !header.starts_with(b"\x7fELF") || !header[MACHINE_AT..].starts_with(&AMDGPU) {
        return None;
    }
    let listed = header[NUMBER_AT].checked_sub(FIRST_NUMBER).and_then(|at| NAMES.get(usize::from(at)));
    listed.filter(|name| !name.is_empty()).map(|&name| name.into()).or_else(|| gpu_in_target_id(code_object))
}

/// The GPU in the first target id among some bytes: `gfx90a` for `amdgcn-amd-amdhsa--gfx90a:xnack-`
/// and for `amdgcn-amd-amdhsa-unknown-gfx90a`. In msgpack, text can be found without decoding.
pub(crate) fn gpu_in_target_id(bytes: &[u8]) -> Option<String> {
    let start = bytes.windows(VENDOR_AND_SYSTEM.len()).position(|window| window == VENDOR_AND_SYSTEM)?;
    let id = bytes[start..].split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'-').next()?;
    let (_, version) = str::from_utf8(id).ok()?.split_once("-gfx")?;
    Some(format!("gfx{version}"))
}
