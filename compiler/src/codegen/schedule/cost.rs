//! Estimates the time of a tiled kernel on a GPU, to choose among tilings. The rates are AMD's published ones, and the delays
//! are guesses: nothing here has been measured.

use super::counted;
use super::staging::Factor;
use super::tiling::{Tiling, Unit};
use crate::ir::Extent;
use crate::target::Capabilities;

/// For one compute unit, in a cycle.
const LDS_BYTES: u64 = 128;
const MEMORY_BYTES: u64 = 32;
const LANES_ADDRESSED: u64 = 4;
/// Cycles until a load arrives, and for the two barriers of a step.
const LATENCY: u64 = 500;
const BARRIERS: u64 = 100;
/// Instructions to finish and store a result.
const EPILOGUE: u64 = 8;
/// Vector registers for addresses and an epilogue.
const OTHER_REGISTERS: u64 = 40;
/// Those of a SIMD, for each lane.
const REGISTER_FILE: u64 = 512;

/// What one work-item needs, and does in one step.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// Of the whole workgroup.
    pub shared_bytes: u64,
    pub registers: u64,
    pub matrix_cycles: u64,
    pub instructions: u64,
    pub lds_bytes: u64,
    loads: u64,
    loaded_bytes: u64,
}

/// A tiling with its price.
pub struct Estimate {
    fits: bool,
    cycles: u64,
    workgroups: u64,
    bound: &'static str,
}

impl Work {
    /// Copying a factor into its slab, and reading it back.
    pub fn stage(&mut self, factor: &Factor, tiling: &Tiling) {
        let (staging, size) = (factor.staging(tiling), factor.dtype.size());
        let (blocks, [writes, written]) = (staging.blocks().div_ceil(tiling.work_items()), staging.writes());
        let elements = blocks * writes * written;
        let loads = if factor.is_gathered { elements } else { blocks * staging.runs() };
        let turning = if staging.is_turned() { (elements * size).div_ceil(4) } else { 0 };
        self.shared_bytes += staging.slab.bytes();
        self.registers += loads * (elements * size / loads).div_ceil(4) + blocks * writes.min(8);
        self.instructions += turning + loads * if factor.is_gathered { 6 } else { 1 };
        self.lds_bytes += blocks * writes * (written * size).max(4);
        self.loads += loads;
        self.loaded_bytes += elements * size;
        self.read(tiling, factor.side, size);
    }

    /// Reading a slab with elements of this size.
    pub fn read(&mut self, tiling: &Tiling, side: usize, size: u64) {
        let (count, groups) = match tiling.unit {
            Unit::Matrix(matrix) => (tiling.repeats[side], matrix.family.depth_groups()),
            Unit::Block(block) => (tiling.repeats[side] * block[side], 1),
        };
        self.lds_bytes += count * tiling.depth / groups * size;
        self.registers += count * (tiling.unit.depth() / groups * size).max(16) / 4;
    }

    /// One product, with sums of this size.
    pub fn multiply(&mut self, tiling: &Tiling, size: u64) {
        self.registers += tiling.sum_count() * size.div_ceil(4);
        match tiling.unit {
            Unit::Matrix(matrix) => {
                self.matrix_cycles +=
                    tiling.repeats[0] * tiling.repeats[1] * tiling.depth / matrix.depth * matrix.cycles
            }
            Unit::Block(_) => self.instructions += tiling.sum_count() * tiling.depth,
        }
    }

    /// Of so many workgroups, each with so many steps and then this tiling's results. Where those are free, it is the
    /// geometric mean of a typical run and a large one.
    pub fn estimate(&self, target: &Capabilities, tiling: &Tiling, counts: [Extent; 2]) -> Estimate {
        let [typical, large] =
            [Extent::typical, Extent::large].map(|size| self.at(target, tiling, counts.map(size)));
        Estimate { cycles: (u128::from(typical.cycles) * u128::from(large.cycles)).isqrt() as u64, ..typical }
    }

    fn at(&self, target: &Capabilities, tiling: &Tiling, [workgroups, steps]: [u64; 2]) -> Estimate {
        // CDNA has four SIMDs of 16 lanes with matrix cores beside them. RDNA has two of 32 that do both.
        let (simds, issue, overlaps) = if target.wave_size == 64 { (4, 4, true) } else { (2, 1, false) };
        let (items, waves) = (tiling.work_items(), tiling.work_items() / target.wave_size);
        let (matrix, vector) = (self.matrix_cycles, self.instructions * issue);
        let lds = items * self.lds_bytes / LDS_BYTES;
        let memory = (items * self.loaded_bytes / MEMORY_BYTES).max(items * self.loads / LANES_ADDRESSED);
        let rounds = workgroups.div_ceil(target.compute_units).max(1);
        let on_each_simd = rounds.saturating_mul(waves).div_ceil(simds);
        let registers = self.registers + OTHER_REGISTERS;
        let room =
            (target.shared_bytes / self.shared_bytes.max(1)).min(REGISTER_FILE / registers * simds / waves);
        let alone = (matrix + vector + lds).max(LATENCY) + BARRIERS;
        let arithmetic = if matrix > vector { "the matrix cores" } else { "vector arithmetic" };
        let bounds = [
            (
                on_each_simd.saturating_mul(if overlaps { matrix.max(vector) } else { matrix + vector }),
                arithmetic,
            ),
            (rounds.saturating_mul(lds), "LDS"),
            (rounds.saturating_mul(memory), "memory"),
            (rounds.div_ceil(room.max(1)).saturating_mul(alone), "latency"),
        ];
        let (step, bound) = bounds.into_iter().max().unwrap_or_default();
        // All compute units share the caches, so traffic costs something even where it is not the bound.
        let step = step.saturating_add(workgroups.saturating_mul(memory) / target.compute_units / 4);
        let ends = on_each_simd.saturating_mul(tiling.sum_count() * EPILOGUE * issue);
        let fits = self.registers <= target.registers;
        Estimate { fits, cycles: step.saturating_mul(steps).saturating_add(ends), workgroups, bound }
    }
}

/// The candidate of the least estimate, among those that have room in LDS and should not spill, with the reason for it.
/// `problem` names what is tiled.
pub fn cheapest<T>(
    target: &Capabilities,
    candidates: impl IntoIterator<Item = (T, Work, Estimate)>,
    problem: &str,
) -> (T, String) {
    let all = Vec::from_iter(
        candidates.into_iter().filter(|(_, work, _)| work.shared_bytes <= target.shared_bytes),
    );
    let count = all.iter().filter(|(.., estimate)| estimate.fits).count();
    let rank = |(_, work, estimate): &(T, Work, Estimate)| {
        (if estimate.fits { 0 } else { work.registers }, estimate.cycles, work.registers)
    };
    let (chosen, _, Estimate { workgroups, bound, .. }) =
        all.into_iter().min_by_key(rank).expect("the least tiling fits");
    let reason = format!(
        "the lowest estimate of {} for {problem}: {} on {} compute units, bound by {bound}",
        counted(count.max(1) as u64, "tiling"),
        counted(workgroups, "workgroup"),
        target.compute_units
    );
    (chosen, reason)
}
