//! A kernel's occupancy, in words.

use super::entry::{Entry, Voice};
use crate::text::counted;
use mxray_format::code::{Occupancy, Resource};
use mxray_llvm::KernelMetadata;

/// `2 of 8 waves a SIMD, limited by VGPRs and LDS`.
pub fn verdict(occupancy: &Occupancy, needs: &KernelMetadata) -> Entry {
    let Occupancy { waves, most_waves, limits, .. } = occupancy;
    let mut phrases = vec![format!("{waves} of {most_waves} waves a SIMD")];
    let limits = Vec::from_iter(limits.iter().map(|&resource| name(resource, needs)));
    phrases.extend((!limits.is_empty()).then(|| format!("limited by {}", limits.join(" and "))));
    let spills = [(needs.vgpr_spills, "VGPR"), (needs.sgpr_spills, "SGPR")].into_iter().filter(|it| it.0 > 0);
    let spills = Vec::from_iter(spills.map(|(count, kind)| counted(count as usize, kind)));
    phrases.extend((!spills.is_empty()).then(|| format!("with {} spilled", spills.join(" and "))));
    let voice = match waves {
        0 => Voice::Bad,
        _ if needs.vgpr_spills > 0 => Voice::Warning,
        _ => Voice::Plain,
    };
    Entry::new(phrases.join(", "), voice)
}

/// The workgroups that fit, and how far each resource is from being the limit.
pub fn room(occupancy: &Occupancy, needs: &KernelMetadata, is_size_assumed: bool) -> Vec<Entry> {
    let Occupancy { workgroups, waves_per_workgroup, workgroup_size, is_per_wgp, .. } = *occupancy;
    let mut fit = format!(
        "{} of {} on a {}",
        counted(workgroups as usize, "workgroup"),
        counted(waves_per_workgroup as usize, "wave"),
        if is_per_wgp { "WGP" } else { "CU" }
    );
    if is_size_assumed {
        fit += &format!(", if launched with its most of {}", counted(workgroup_size as usize, "work-item"));
    }
    let scarce = occupancy.room.iter().filter(|&&(_, waves)| waves < occupancy.most_waves);
    let scarce =
        Vec::from_iter(scarce.map(|&(resource, waves)| format!("{waves} by {}", name(resource, needs))));
    let each = (!scarce.is_empty()).then(|| format!("waves a SIMD: {}", scarce.join(", ")));
    [fit].into_iter().chain(each).map(Entry::plain).collect()
}

fn name(resource: Resource, needs: &KernelMetadata) -> &'static str {
    match resource {
        Resource::Vgprs if needs.agprs > 0 => "VGPRs with AGPRs",
        _ => resource.label(),
    }
}
