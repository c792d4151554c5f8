//! What each GPU has for the waves and workgroups that it holds at once.

/// That of a compute unit or, in WGP mode, of the two in a workgroup processor.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub is_wgp: bool,
    pub simds: u64,
    /// The waves that one SIMD can hold.
    pub wave_slots: u64,
    /// Each workgroup of more than one wave takes one.
    pub barriers: u64,
    /// Those of one SIMD, for each work-item of a wave.
    pub vgprs: u64,
    /// A wave gets a multiple of this many.
    pub vgpr_granule: u64,
    /// A descriptor counts them in blocks of this many.
    pub vgpr_block: u64,
    pub lds_bytes: u64,
    pub lds_granule: u64,
    /// The most that one workgroup can address.
    pub lds_bytes_of_one: u64,
    /// On RDNA every wave has its own scalar registers.
    pub is_rdna: bool,
}

pub const LARGEST_WORKGROUP: u64 = 1024;

/// The accumulation registers of gfx908 are a second file of the same size. A kernel states the greater of its two counts.
const GCN: Capacity = Capacity {
    is_wgp: false,
    simds: 4,
    wave_slots: 10,
    barriers: 16,
    vgprs: 256,
    vgpr_granule: 4,
    vgpr_block: 4,
    lds_bytes: 64 << 10,
    lds_granule: 512,
    lds_bytes_of_one: 64 << 10,
    is_rdna: false,
};
/// Vector and accumulation registers share a file. A kernel states their sum.
const CDNA2: Capacity = Capacity { wave_slots: 8, vgprs: 512, vgpr_granule: 8, vgpr_block: 8, ..GCN };
const CDNA4: Capacity =
    Capacity { lds_bytes: 160 << 10, lds_granule: 1280, lds_bytes_of_one: 160 << 10, ..CDNA2 };
/// For waves of 32.
const RDNA1: Capacity =
    Capacity { simds: 2, wave_slots: 20, vgprs: 1024, vgpr_granule: 8, vgpr_block: 8, is_rdna: true, ..GCN };
const RDNA2: Capacity = Capacity { wave_slots: 16, vgpr_granule: 16, lds_granule: 1024, ..RDNA1 };
const LARGE_RDNA3: Capacity = Capacity { vgprs: 1536, vgpr_granule: 24, ..RDNA2 };

/// A generic target is missing, since its GPUs differ.
#[rustfmt::skip]
const GPUS: &[(Capacity, &[&str])] = &[
    (GCN, &["gfx803", "gfx900", "gfx902", "gfx904", "gfx906", "gfx908", "gfx909", "gfx90c"]),
    (CDNA2, &["gfx90a", "gfx940", "gfx941", "gfx942"]),
    (CDNA4, &["gfx950"]),
    (RDNA1, &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    (RDNA2, &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    (RDNA2, &["gfx1102", "gfx1103", "gfx1150", "gfx1152", "gfx1153"]),
    (LARGE_RDNA3, &["gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201"]),
];

impl Capacity {
    /// `None` for a GPU that is not listed, or that has no waves of this size.
    pub fn of(gpu: &str, wave_size: u64, is_in_wgp_mode: bool) -> Option<Self> {
        let &(unit, _) = GPUS.iter().find(|(_, names)| names.contains(&gpu))?;
        let unit = match (unit.is_rdna, wave_size) {
            (false, 64) | (true, 32) => unit,
            (true, 64) => unit.with_wide_waves(),
            _ => return None,
        };
        Some(if unit.is_rdna && is_in_wgp_mode { unit.paired() } else { unit })
    }

    /// The waves that a SIMD's scalar registers suffice for, by LLVM's steps.
    pub fn waves_by_sgprs(&self, sgprs: u64) -> Option<u64> {
        (!self.is_rdna).then_some(match sgprs {
            ..=80 => 10,
            81..=88 => 9,
            89..=100 => 8,
            _ => 7,
        })
    }

    fn with_wide_waves(self) -> Self {
        let Self { vgprs, vgpr_granule, vgpr_block, .. } = self;
        Self { vgprs: vgprs / 2, vgpr_granule: vgpr_granule / 2, vgpr_block: vgpr_block / 2, ..self }
    }

    fn paired(self) -> Self {
        let Self { simds, barriers, lds_bytes, .. } = self;
        Self { is_wgp: true, simds: 2 * simds, barriers: 2 * barriers, lds_bytes: 2 * lds_bytes, ..self }
    }
}
