//! What a code object is for.

use object::elf::{ELFMAG, EM_AMDGPU, FileHeader64};
use object::{LittleEndian, pod, read::elf::FileHeader};

/// A kind of GPU or CPU. A file's `host` code may be for another kind of CPU than this machine's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Processor {
    /// An AMD GPU, such as `gfx942`.
    Gpu(String),
    /// An x86-64 CPU.
    X86_64,
    /// A 64-bit Arm CPU.
    Aarch64,
}

impl Processor {
    /// Its name as a target: `gfx942` and the like, or `host` for a CPU.
    pub fn name(&self) -> &str {
        match self {
            Self::Gpu(name) => name,
            Self::X86_64 | Self::Aarch64 => "host",
        }
    }

    /// The work-items in a wave, unless a kernel says otherwise: 32 on RDNA (gfx10 and later), 64 on other
    /// GPUs, 1 on a CPU.
    pub fn wave_size(&self) -> u32 {
        match self {
            Self::Gpu(name) if name.starts_with("gfx1") => 32,
            Self::Gpu(_) => 64,
            Self::X86_64 | Self::Aarch64 => 1,
        }
    }
}

type Header = FileHeader64<LittleEndian>;

/// As much of a code object as names a GPU that is listed here.
pub const HEADER_BYTES: usize = size_of::<Header>();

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

/// Every GPU that this crate knows.
pub fn gpu_names() -> impl Iterator<Item = &'static str> {
    NAMES.iter().copied().filter(|name| !name.is_empty())
}

/// `EF_AMDGPU_MACH`, the low byte of the flags; 0 for no GPU at all.
pub fn gpu_number(header: &Header) -> u8 {
    header.e_flags(LittleEndian).0 as u8
}

/// Whether this is the start of an ELF file for any AMD GPU.
pub fn is_for_a_gpu(start: &[u8]) -> bool {
    const MACHINE: usize = std::mem::offset_of!(Header, e_machine);
    start.starts_with(&ELFMAG) && start.get(MACHINE..MACHINE + 2) == Some(&EM_AMDGPU.0.to_le_bytes())
}

/// The GPU that the start of a code object names, unless it is newer than this crate.
pub fn gpu_in_header(start: &[u8]) -> Option<String> {
    let (header, _) = pod::from_bytes::<Header>(start).ok()?;
    if header.e_ident.magic != ELFMAG || header.e_machine(LittleEndian) != EM_AMDGPU {
        return None;
    }
    let name = NAMES.get(usize::from(gpu_number(header).checked_sub(FIRST_NUMBER)?))?;
    (!name.is_empty()).then(|| name.to_string())
}

/// `gfx90a` for `amdgcn-amd-amdhsa--gfx90a:xnack-` and for `hip-amdgcn-amd-amdhsa-unknown-gfx90a`. Vendor
/// and system are all of a target id that every LLVM spells alike.
pub fn gpu_in_target_id(id: &str) -> Option<String> {
    let rest = &id[id.find("-amd-amdhsa-")?..];
    let (_, version) =
        rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next()?.split_once("-gfx")?;
    Some(format!("gfx{version}"))
}
