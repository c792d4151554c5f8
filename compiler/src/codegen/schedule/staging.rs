//! Copies a factor into its slab, step by step. Neighbouring work-items read neighbours in memory, as many at once as they
//! can. Where the slab's chunks lie along the other axis, each reads several such runs and turns them in its registers.

use super::codes::Codes;
use super::product::{Entry, Product};
use super::slab::{ACROSS, BANK_CHUNKS, DEEP, Placed, Slab, Swizzle, moved};
use super::tiling::{Region, Tiling, chunk};
use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::{Register, Unroll};
use crate::codegen::machine::{Index, Machine, widest_run};
use crate::codegen::pointwise::to_memory_exactly;
use crate::ir::{DType, Extent};
use crate::kernel::Body;
use crate::target::{Capabilities, Platform, Style};

/// The host turns squares of this side.
const HOST_TURN: u64 = 8;

/// One side of a product, as it is multiplied.
#[derive(Clone)]
pub struct Factor {
    pub product: Product,
    pub side: usize,
    /// If those are multiplied in its place.
    pub codes: Option<Codes>,
    pub dtype: DType,
    /// The axis along which its neighbours in memory lie.
    contiguous: usize,
    /// The most of them that one load can take.
    widest: u64,
    pub is_gathered: bool,
}

pub struct Staging {
    pub slab: Slab,
    contiguous: usize,
    /// What a work-item copies at once, on each axis.
    block: [u64; 2],
    /// Neighbouring work-items take this many rows of this many blocks, whose writes fall in different banks.
    together: [u64; 2],
}

/// The two halves of a copy, which arithmetic can stand between.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Only starts the loads.
    Load,
    Fill,
}

impl Factor {
    pub fn of(body: &Body, product: &Product, side: usize, dtype: DType, target: &Capabilities) -> Self {
        let (contiguous, length) = match product.is_deep_contiguous(body, side) {
            true => (DEEP, product.depth),
            false => (ACROSS, product.row_length(body, side)),
        };
        let (widest, is_gathered) =
            (widest_run(length, target.vector_lanes(dtype)), product.is_gathered(body, side));
        Self { product: product.clone(), side, codes: None, dtype, contiguous, widest, is_gathered }
    }

    pub fn with_codes(self, codes: Option<Codes>) -> Self {
        Self { codes, ..self }
    }

    pub fn line(&self) -> usize {
        self.product.factors[self.side]
    }

    pub fn staging(&self, tiling: &Tiling) -> Staging {
        Staging::new(tiling, tiling.slab(self.side, self.dtype), self.contiguous, self.widest)
    }

    /// Copies the part of a region's factor that starts at this depth.
    pub fn stage<'f>(
        &self,
        elements: &Elements<'f>,
        (tiling, placed): (&Tiling, &Placed<'f>),
        (region, depth): (&Region, &Index),
        stage: Stage,
    ) {
        let (machine, staging) = (elements.machine, self.staging(tiling));
        let (blocks, items) = (staging.blocks(), tiling.work_items());
        let copy = |at: [Index; 2]| {
            let runs = (0..staging.runs()).map(|run| {
                let at = moved(
                    &moved(&at, 1 - self.contiguous, run),
                    self.contiguous,
                    Index::run(staging.lanes()),
                );
                // What is read past the edge across only reaches results that are not stored.
                let across = region.corner[self.side].clone() + at[ACROSS].clone();
                let (across, _) = machine.clamp(across, self.product.extents[self.side]);
                let (deep, is_beyond) = machine.clamp(depth.clone() + at[DEEP].clone(), self.product.depth);
                (Entry { side: self.side, batch: region.batch.clone(), across, deep }, is_beyond)
            });
            if stage == Stage::Load {
                return runs.for_each(|(entry, _)| self.load_ahead(elements, &entry));
            }
            let values = runs.map(|(entry, is_beyond)| {
                let value = self.value(elements, &entry, placed.slab.dtype).splat(staging.lanes());
                is_beyond.map_or(value, |is_beyond| value.unless(is_beyond, machine.function.zero(value.ty)))
            });
            staging.write(machine, placed, &at, &Vec::from_iter(values));
        };
        let rounds = if stage == Stage::Load { blocks / items } else { blocks.div_ceil(items) };
        machine.each_item(|item| {
            machine.unrolled(rounds, |round| {
                machine.if_below(round * items + item.clone(), blocks, |block| {
                    let at = staging.corner(&block);
                    let copy = || elements.for_line(self.product.line, || copy(at.clone()));
                    tiling.if_needed(machine, region, self.side, &at[ACROSS], copy);
                })
            })
        });
    }

    fn load_ahead(&self, elements: &Elements, entry: &Entry) {
        match (self.product.position_ahead(elements, entry), &self.codes) {
            (Some(position), Some(codes)) => codes.load_ahead(elements, &position),
            (Some(position), None) => elements.load_ahead(self.line(), &position),
            (None, _) => {}
        }
    }

    fn value<'f>(&self, elements: &Elements<'f>, entry: &Entry, stored: DType) -> Register<'f> {
        match &self.codes {
            Some(codes) => codes.operand(elements, &self.product, entry),
            None => to_memory_exactly(self.product.element(elements, entry), stored),
        }
    }
}

impl Staging {
    pub fn new(tiling: &Tiling, mut slab: Slab, contiguous: usize, widest: u64) -> Self {
        let (share, size) =
            (slab.size[ACROSS] * slab.size[DEEP] / tiling.work_items(), slab.size[contiguous]);
        let (mut block, is_turned) = ([1, 1], contiguous != slab.along);
        block[contiguous] = widest_run(size.into(), widest.min(share));
        if is_turned && tiling.style != Style::Plain {
            let most = if tiling.style == Style::Waves { chunk(slab.dtype) } else { HOST_TURN };
            block[slab.along] = widest_run(slab.chunk.into(), most.min(share / block[contiguous]));
        }
        let has_banks = tiling.style == Style::Waves;
        if has_banks && slab.along == DEEP && slab.size[ACROSS].is_multiple_of(BANK_CHUNKS) {
            // The lanes that write together take the runs of one row and, if those are fewer than eight, of the next.
            let rows = |run: u64| (BANK_CHUNKS * run / size).max(1);
            slab.swizzle = Some(match is_turned {
                false => Swizzle { by_chunk: rows(slab.chunk), by_span: 0, span: BANK_CHUNKS },
                true => Swizzle {
                    by_chunk: 1,
                    by_span: rows(block[ACROSS]),
                    span: block[ACROSS].max(BANK_CHUNKS),
                },
            });
        }
        let together = match (has_banks && is_turned, slab.swizzle) {
            (false, _) => [1, 1],
            (true, Some(_)) => {
                [slab.chunk / block[slab.along], widest_run((size / block[contiguous]).into(), BANK_CHUNKS)]
            }
            (true, None) => [
                widest_run(
                    (slab.size[slab.along] / block[slab.along]).into(),
                    BANK_CHUNKS * chunk(slab.dtype) / block[slab.along],
                ),
                1,
            ],
        };
        Self { slab, contiguous, block, together }
    }

    pub fn blocks(&self) -> u64 {
        self.slab.size[ACROSS] / self.block[ACROSS] * (self.slab.size[DEEP] / self.block[DEEP])
    }

    /// The runs of neighbours in memory that a block has, and their length.
    pub fn runs(&self) -> u64 {
        self.block[1 - self.contiguous]
    }

    pub fn lanes(&self) -> u64 {
        self.block[self.contiguous]
    }

    pub fn is_turned(&self) -> bool {
        self.contiguous != self.slab.along
    }

    /// The writes of a block, and the elements in each.
    pub fn writes(&self) -> [u64; 2] {
        [self.block[1 - self.slab.along], self.block[self.slab.along]]
    }

    /// Where a block starts in the slab.
    pub fn corner(&self, block: &Index) -> [Index; 2] {
        let ([rows, runs], size) = (self.together, self.slab.size);
        let counts = [
            size[1 - self.contiguous] / self.runs() / rows,
            size[self.contiguous] / self.lanes() / runs,
            rows,
            runs,
        ];
        let (at, mut corner) =
            (block.coordinates(&counts.map(Extent::from)), [Index::default(), Index::default()]);
        corner[self.contiguous] = (at[1].clone() * runs + at[3].clone()) * self.lanes();
        corner[1 - self.contiguous] = (at[0].clone() * rows + at[2].clone()) * self.runs();
        corner
    }

    fn write<'f>(&self, machine: &Machine<'f>, placed: &Placed<'f>, at: &[Index; 2], runs: &[Register<'f>]) {
        if !self.is_turned() {
            return placed.write(machine, at, runs[0]);
        }
        for lane in 0..self.lanes() {
            let turned = Register::of_lanes(runs.iter().map(|run| run.lane(lane)));
            placed.write(machine, &moved(at, self.contiguous, lane), turned);
        }
    }
}

/// Does `work` for each step, once `stage` has filled the slabs for it. Waves load the next step's part meanwhile.
pub fn each_step(
    machine: &Machine,
    style: Style,
    steps: Extent,
    stage: impl Fn(Index, Stage),
    work: impl Fn(Index),
) {
    if style != Style::Waves {
        return machine.repeat(steps, Unroll::Never, |step| {
            stage(step.clone(), Stage::Fill);
            machine.barrier();
            work(step);
            machine.barrier();
        });
    }
    let all_steps = |_| {
        stage(0.into(), Stage::Fill);
        machine.repeat(steps.saturating_sub(1), Unroll::Never, |step| {
            machine.barrier();
            if machine.platform() == Platform::Gpu {
                stage(step.clone() + 1, Stage::Load);
            }
            machine.keep_order();
            work(step.clone());
            machine.keep_order();
            machine.barrier();
            stage(step + 1, Stage::Fill);
        });
        machine.barrier();
        work(steps.saturating_sub(1).into());
    };
    if steps != 0 {
        machine.if_below(0.into(), steps, all_steps);
    }
}

#[cfg(test)]
mod tests {
    use super::super::tiling::Unit;
    use super::*;
    use crate::target::Family;
    use mxray_llvm::Target;
    use std::collections::{BTreeMap, BTreeSet};

    /// The most different words that lanes ask of one of 32 banks, when each takes so many bytes at its offset.
    fn ways(slab: &Slab, places: impl Iterator<Item = [Index; 2]>, bytes: u64) -> usize {
        let mut banks = BTreeMap::<_, BTreeSet<_>>::new();
        for at in places {
            let first = slab.offset(&at).number().unwrap() as u64 * slab.dtype.size();
            (first / 4..(first + bytes).div_ceil(4))
                .for_each(|word| _ = banks.entry(word % 32).or_default().insert(word));
        }
        banks.values().map(BTreeSet::len).max().unwrap()
    }

    /// LDS serves 128 bytes at a time, to neighbouring lanes. Only CDNA's 16-byte reads pair other lanes, as AMD's guide to
    /// Composable Kernel lists them.
    #[test]
    fn slabs_of_matrix_tiles_have_no_bank_conflicts() {
        let mut tried = 0;
        for gpu in ["gfx942", "gfx1100", "gfx1201"] {
            let target = Capabilities::of(&Target::parse(gpu).unwrap());
            let all =
                target.matrices[..3].iter().flat_map(|matrix| Tiling::candidates(&target, Some(matrix)));
            for (tiling, side, contiguous) in
                all.flat_map(|it| [(it, 0, DEEP), (it, 1, ACROSS), (it, 1, DEEP)])
            {
                let Unit::Matrix(matrix) = tiling.unit else { unreachable!() };
                let (dtype, items) = (matrix.factors, tiling.work_items());
                let staging = Staging::new(&tiling, tiling.slab(side, dtype), contiguous, chunk(dtype));
                let (slab, bytes) = (&staging.slab, staging.writes()[1] * dtype.size());
                let case = format!("{}, {slab:?}, from axis {contiguous}", tiling.describe());
                let together = 128 / bytes.max(4);
                for first in (0..items.min(staging.blocks())).step_by(together as usize) {
                    let places = (first..first + together).map(|item| staging.corner(&item.into()));
                    assert_eq!(ways(slab, places, bytes), 1, "a write of {case}");
                }
                for first in (0..items).step_by(8) {
                    let lanes = (first..first + 8).map(|lane| {
                        if matrix.family == Family::Cdna && lane & 4 != 0 { lane ^ 16 } else { lane }
                    });
                    let places = lanes.map(|item| tiling.operand(matrix, &item.into(), side, 0.into()));
                    assert_eq!(ways(slab, places, 16), 1, "a read of {case}");
                }
                tried += 1;
            }
        }
        assert!(tried > 1000);
    }
}
