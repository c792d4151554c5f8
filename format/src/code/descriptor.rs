//! A kernel's descriptor, `SYMBOL.kd`: the settings that the GPU itself is given.

/// That of `compute_pgm_rsrc1`.
const SETTINGS_OFFSET: usize = 48;
const VGPR_BLOCKS: u32 = 0x3f;
const WGP_MODE: u32 = 1 << 29;

#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    settings: u32,
}

impl Descriptor {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        Some(Self { settings: u32::from_le_bytes(*bytes.get(SETTINGS_OFFSET..)?.first_chunk()?) })
    }

    /// The vector registers that it asks for, in blocks whose size depends on the GPU.
    pub fn vgpr_blocks(self) -> u64 {
        u64::from(self.settings & VGPR_BLOCKS) + 1
    }

    /// Whether a workgroup may spread over both compute units of a workgroup processor, where there are those.
    pub fn is_in_wgp_mode(self) -> bool {
        self.settings & WGP_MODE != 0
    }
}
