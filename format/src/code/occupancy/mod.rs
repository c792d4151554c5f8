//! How many waves of a kernel a GPU holds at once, and what keeps out more.

mod capacity;

use super::{descriptor::Descriptor, metadata::KernelMetadata};
use capacity::{Capacity, LARGEST_WORKGROUP};

/// How full a kernel can make a compute unit that runs nothing else. Only whole workgroups count.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// The waves on its fullest SIMD; 0 if not one workgroup fits.
    pub waves: u64,
    /// The waves that a SIMD can hold of any kernel.
    pub most_waves: u64,
    /// All that keep out one more workgroup; none if the SIMD is full.
    pub limits: Vec<Resource>,
    /// The waves on a SIMD that each resource alone would allow, up to the most. Registers are not rounded to whole
    /// workgroups here, so the least of these is what LLVM calls the occupancy.
    pub room: Vec<(Resource, u64)>,
    /// The workgroups that fit.
    pub workgroups: u64,
    /// The work-items of each.
    pub workgroup_size: u64,
    /// The waves of each.
    pub waves_per_workgroup: u64,
    /// Whether they share a workgroup processor, which is two compute units.
    pub is_per_wgp: bool,
}

/// What waves compete for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resource {
    /// Vector registers, with the accumulation registers.
    Vgprs,
    /// Those that the descriptor asks for beyond what the code uses, which is how a compiler caps the waves.
    ReservedVgprs,
    /// Scalar registers.
    Sgprs,
    /// The local data share.
    Lds,
    /// Wave slots, which whole workgroups may not fill, and barriers, of which small ones take too many.
    WorkgroupSize,
}

impl Resource {
    /// The word for it in JSON.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// The words for it in a sentence.
    pub fn label(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Vgprs => ("vgprs", "VGPRs"),
            Self::ReservedVgprs => ("reserved_vgprs", "reserved VGPRs"),
            Self::Sgprs => ("sgprs", "SGPRs"),
            Self::Lds => ("lds", "LDS"),
            Self::WorkgroupSize => ("workgroup_size", "workgroup size"),
        }
    }
}

/// What one resource allows.
struct Bound {
    resource: Resource,
    waves: u64,
    workgroups: u64,
}

/// Workgroups of one size on one GPU.
struct Packing {
    capacity: Capacity,
    waves_per_workgroup: u64,
}

impl Occupancy {
    pub(super) fn of(
        gpu: &str,
        needs: &KernelMetadata,
        descriptor: Option<Descriptor>,
        workgroup_size: u64,
    ) -> Option<Self> {
        let capacity = Capacity::of(gpu, needs.wave_size, descriptor.is_none_or(Descriptor::is_in_wgp_mode))?;
        let waves_per_workgroup =
            Some(workgroup_size.div_ceil(needs.wave_size)).filter(|&waves| waves > 0)?;
        let packing = Packing { capacity, waves_per_workgroup };

        let mut bounds = vec![packing.by_vgprs(Resource::Vgprs, needs.vgprs)];
        bounds.extend(capacity.waves_by_sgprs(needs.sgprs).map(|it| packing.of_waves(Resource::Sgprs, it)));
        bounds.extend(packing.by_lds(needs.lds_bytes));
        bounds.push(packing.by_size(workgroup_size));
        // LLVM also reserves registers that a kernel bound by its LDS could not use anyway, and those are not to blame.
        let reserved = descriptor
            .map(|it| packing.by_vgprs(Resource::ReservedVgprs, it.vgpr_blocks() * capacity.vgpr_block));
        bounds.extend(reserved.filter(|it| bounds.iter().all(|other| it.waves < other.waves)));

        let workgroups = bounds.iter().map(|bound| bound.workgroups).min()?;
        let most_waves = capacity.wave_slots;
        let waves = packing.waves_of(workgroups);
        let limits = bounds.iter().filter(|it| it.workgroups == workgroups && it.waves < most_waves);
        Some(Self {
            waves,
            most_waves,
            limits: limits.filter(|_| waves < most_waves).map(|bound| bound.resource).collect(),
            room: bounds.iter().map(|bound| (bound.resource, bound.waves)).collect(),
            workgroups,
            workgroup_size,
            waves_per_workgroup,
            is_per_wgp: capacity.is_wgp,
        })
    }
}

impl Packing {
    fn by_vgprs(&self, resource: Resource, vgprs: u64) -> Bound {
        self.of_waves(resource, shares(self.capacity.vgprs, self.capacity.vgpr_granule, vgprs.max(1)))
    }

    fn by_lds(&self, bytes: u64) -> Option<Bound> {
        let Capacity { lds_bytes, lds_granule, lds_bytes_of_one, .. } = self.capacity;
        let workgroups = match bytes {
            0 => return None,
            _ if bytes > lds_bytes_of_one => 0,
            _ => shares(lds_bytes, lds_granule, bytes),
        };
        Some(self.of_workgroups(Resource::Lds, workgroups))
    }

    fn by_size(&self, workgroup_size: u64) -> Bound {
        let slots = self.capacity.wave_slots * self.capacity.simds;
        let workgroups = match self.waves_per_workgroup {
            _ if workgroup_size > LARGEST_WORKGROUP => 0,
            1 => slots,
            waves => (slots / waves).min(self.capacity.barriers),
        };
        self.of_workgroups(Resource::WorkgroupSize, workgroups)
    }

    fn of_waves(&self, resource: Resource, waves: u64) -> Bound {
        let waves = waves.min(self.capacity.wave_slots);
        Bound { resource, waves, workgroups: waves * self.capacity.simds / self.waves_per_workgroup }
    }

    fn of_workgroups(&self, resource: Resource, workgroups: u64) -> Bound {
        Bound { resource, waves: self.waves_of(workgroups), workgroups }
    }

    fn waves_of(&self, workgroups: u64) -> u64 {
        let in_all = workgroups.saturating_mul(self.waves_per_workgroup);
        in_all.div_ceil(self.capacity.simds).min(self.capacity.wave_slots)
    }
}

/// How many can each have `wanted`, which is not 0, of a `supply` that is handed out in whole granules.
fn shares(supply: u64, granule: u64, wanted: u64) -> u64 {
    supply / granule / wanted.div_ceil(granule)
}

#[cfg(test)]
mod tests {
    use super::{Resource::*, *};

    fn needs(wave_size: u64, vgprs: u64, sgprs: u64, lds_bytes: u64) -> KernelMetadata {
        KernelMetadata { wave_size, vgprs, sgprs, lds_bytes, ..KernelMetadata::default() }
    }

    /// Worked out by hand from the sizes of the register files and of the LDS.
    #[test]
    fn only_whole_workgroups_and_granules_count() {
        for (gpu, needs, size, waves, workgroups, limits) in [
            ("gfx942", needs(64, 64, 20, 0), 256, 8, 8, &[][..]),
            // Registers for 28 waves hold one workgroup of 16.
            ("gfx942", needs(64, 65, 20, 0), 1024, 4, 1, &[Vgprs]),
            ("gfx942", needs(64, 256, 20, 32768), 256, 2, 2, &[Vgprs, Lds]),
            ("gfx942", needs(64, 8, 102, 0), 256, 7, 7, &[Sgprs]),
            // A third of the LDS is no multiple of 512 bytes.
            ("gfx942", needs(64, 8, 20, 21845), 256, 2, 2, &[Lds]),
            ("gfx950", needs(64, 8, 20, 32768), 256, 4, 4, &[Lds]),
            ("gfx942", needs(64, 8, 20, 65536), 64, 1, 1, &[Lds]),
            ("gfx906", needs(64, 8, 20, 0), 128, 8, 16, &[WorkgroupSize]),
            ("gfx906", needs(64, 8, 20, 0), 1024, 8, 2, &[WorkgroupSize]),
            ("gfx1100", needs(32, 97, 106, 0), 256, 12, 6, &[Vgprs]),
            ("gfx1100", needs(64, 97, 106, 0), 256, 7, 7, &[Vgprs]),
            ("gfx1100", needs(32, 8, 20, 65537), 256, 0, 0, &[Lds]),
            ("gfx942", needs(64, 256, 20, 0), 1024, 0, 0, &[Vgprs]),
            ("gfx942", needs(64, 8, 20, 0), 1025, 0, 0, &[WorkgroupSize]),
        ] {
            let found = Occupancy::of(gpu, &needs, None, size).unwrap();
            assert_eq!(
                (found.waves, found.workgroups, &found.limits[..]),
                (waves, workgroups, limits),
                "{found:?}"
            );
        }
    }

    #[test]
    fn nothing_is_said_without_the_facts() {
        for (gpu, wave_size, size) in [
            ("gfx1250", 32, 64),
            ("gfx11-generic", 32, 64),
            ("gfx942", 32, 64),
            ("gfx942", 0, 64),
            ("gfx942", 64, 0),
        ] {
            assert_eq!(Occupancy::of(gpu, &needs(wave_size, 8, 8, 0), None, size), None);
        }
    }

    #[test]
    fn any_counts_give_an_answer_that_is_in_range() {
        const COUNTS: [u64; 6] = [0, 1, 64, 1000, 1 << 32, u64::MAX];
        let descriptors = [None, Descriptor::read(&[0; 64]), Descriptor::read(&[0xff; 64])];
        for case in 0..COUNTS.len().pow(4) {
            let [vgprs, sgprs, lds, size] = [1, 6, 36, 216].map(|step| COUNTS[case / step % COUNTS.len()]);
            for (gpu, descriptor) in
                ["gfx906", "gfx950", "gfx1201"].iter().flat_map(|gpu| descriptors.map(|it| (gpu, it)))
            {
                let Some(found) = Occupancy::of(gpu, &needs(64, vgprs, sgprs, lds), descriptor, size) else {
                    continue;
                };
                assert!(found.waves <= found.most_waves, "{found:?}");
                assert_eq!(found.limits.is_empty(), found.waves == found.most_waves, "{found:?}");
            }
        }
    }
}
