//! Copies a factor into its slab, step by step. Neighbouring work-items read neighbours in memory, as many at once as they
//! can. Where the slab's chunks lie along the other axis, each reads several such runs and turns them in its registers.

use super::codes::Codes;
use super::product::{Entry, Product};
use super::slab::{ACROSS, BANK_CHUNKS, DEEP, Placed, Slab, Swizzle, moved};
use super::tiling::{Region, Tiling};
use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::{Register, Unroll};
use crate::codegen::machine::{Index, Machine, widest_run};
use crate::codegen::pointwise::to_memory_exactly;
use crate::ir::{DType, Extent, dims};
use crate::kernel::Body;
use crate::target::{Capabilities, Platform, Style};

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
        let share = slab.size[ACROSS] * slab.size[DEEP] / tiling.work_items();
        let mut block = [1, 1];
        block[contiguous] = widest_run(slab.size[contiguous].into(), widest.min(share));
        if contiguous != slab.along && tiling.style != Style::Plain {
            block[slab.along] = widest_run(slab.chunk.into(), (share / block[contiguous]).min(16));
        }
        // Eight lanes that write together differ in their runs of a row, and then in their rows or chunks.
        let repeats = (BANK_CHUNKS * block[contiguous] / slab.size[contiguous]).max(1);
        let swizzle = match contiguous == slab.along {
            true => {
                let by_chunk = (BANK_CHUNKS * slab.chunk / slab.size[contiguous]).max(1);
                Swizzle { by_chunk, by_span: 0, span: BANK_CHUNKS }
            }
            false => Swizzle { by_chunk: 1, by_span: repeats, span: block[contiguous].max(BANK_CHUNKS) },
        };
        let has_banks = tiling.style == Style::Waves && slab.size[1 - slab.along].is_multiple_of(BANK_CHUNKS);
        slab.swizzle = has_banks.then_some(swizzle);
        Self { slab, contiguous, block }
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
        let (Slab { size, chunk, .. }, mut corner) = (self.slab, [Index::default(), Index::default()]);
        let in_row = size[self.contiguous] / self.lanes();
        let (other, run) = if self.is_turned() && self.slab.swizzle.is_some() {
            // The lanes that write together fill whole chunks.
            let (together, in_chunk) = (widest_run(in_row.into(), BANK_CHUNKS), chunk / self.runs());
            let at = block.coordinates(&dims![
                size[self.slab.along] / chunk,
                in_row / together,
                in_chunk,
                together
            ]);
            (at[0].clone() * in_chunk + at[2].clone(), at[1].clone() * together + at[3].clone())
        } else {
            block.divide(in_row)
        };
        (corner[self.contiguous], corner[1 - self.contiguous]) = (run * self.lanes(), other * self.runs());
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
