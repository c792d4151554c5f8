//! Attention, without storing its scores. A workgroup keeps a tile of queries, and takes the keys and values a step at a time.
//! Each row has the greatest score so far, and the sums of its weights and weighted values relative to that: an online
//! softmax. A wave holds whole rows, so that it needs no other to find their greatest.

use super::cost::{Work, cheapest};
use super::multiply::Term;
use super::product::Product;
use super::slab::Placed;
use super::softmax::Softmax;
use super::staging::{Factor, Stage, each_step};
use super::tiling::{Region, Tiling, Unit};
use super::{Division, Explanation, MAX_WORK_ITEMS, powers_of_two};
use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::{Register, Type};
use crate::codegen::machine::{Index, Slot};
use crate::codegen::maths;
use crate::codegen::pointwise::to_memory_exactly;
use crate::ir::{DType, Extent, Op, volume};
use crate::kernel::Body;
use crate::target::{Capabilities, Style};

/// The most queries and keys of a step on the host.
const HOST_TILE: [u64; 2] = [66, 128];
/// Instructions to mask a score and make a weight of it.
const WEIGHING: u64 = 12;

pub struct Attention {
    /// The queries, the keys and the values.
    factors: [Factor; 3],
    softmax: Softmax,
    /// Of the scores, and of the results.
    tilings: [Tiling; 2],
    reason: String,
}

impl Attention {
    pub fn of(body: &Body, target: &Capabilities) -> Self {
        let lines = Vec::from_iter(body.lines_where(Op::is_contraction));
        let [scoring, weighing] = [lines[0], lines[1]].map(|line| Product::of(body, line));
        let types =
            [scoring.factors, weighing.factors].concat().into_iter().map(|line| body[line].shape.dtype);
        let dtype = types.reduce(|a, b| if a == b { a } else { DType::F32 }).unwrap_or(DType::F32);
        let factors = [(&scoring, 0), (&scoring, 1), (&weighing, 1)]
            .map(|(product, side)| Factor::of(body, product, side, dtype, target));
        let (queries, keys) = (weighing.extents[0].typical(), weighing.depth.typical());
        let sizes = [scoring.depth, weighing.extents[1]].map(Extent::most);
        let (tilings, reason) = if target.style == Style::Waves {
            let priced = |tilings: [Tiling; 2]| {
                let work = work(&factors, &tilings);
                let counts =
                    [volume(grid(&weighing, &tilings[0])), weighing.depth.div_ceil(tilings[1].depth)];
                (tilings, work, work.estimate(target, &tilings[1], counts))
            };
            cheapest(target, candidates(target, dtype, sizes).into_iter().map(priced), &scoring.describe())
        } else {
            let most = [HOST_TILE[0], HOST_TILE[1], u64::MAX];
            let scores = Tiling::of_blocks(target, DType::F32, [queries, keys.max(16), sizes[0]], most);
            (with_results(scores, sizes[1]), "it suits a CPU's registers and caches".into())
        };
        Self { factors, softmax: Softmax::of(body, [scoring.line, weighing.line]), tilings, reason }
    }

    fn weighing(&self) -> &Product {
        &self.factors[2].product
    }
}

/// The tilings of the scores that are worth pricing, each with that of its results.
fn candidates(target: &Capabilities, dtype: DType, [head, values]: [u64; 2]) -> Vec<[Tiling; 2]> {
    let mut all = Vec::new();
    for (waves, keys) in
        powers_of_two(MAX_WORK_ITEMS / target.wave_size).flat_map(|it| [(it, 16), (it, 32), (it, 64)])
    {
        // Each is a unit, how many of them hold a row, and its repeats down.
        let shapes = match target.matrix(dtype) {
            Some(matrix) => Vec::from([1, 2].map(|down| (Unit::Matrix(matrix), 1, down))),
            None => Vec::from_iter([8, 16].into_iter().flat_map(|across| {
                [1, 2, 4].map(|rows| (Unit::Block([rows, (keys / across).min(4)]), across, 1))
            })),
        };
        for (unit, across, down) in shapes.into_iter().filter(|shape| keys % shape.0.depth() == 0) {
            let units = [waves * target.wave_size / unit.work_items() / across, across];
            let (repeats, depth) =
                ([down, keys / across / unit.extent(1)], head.next_multiple_of(unit.depth().max(8)));
            all.push(with_results(Tiling { style: target.style, unit, units, repeats, depth }, values));
        }
    }
    all
}

/// A tiling of scores, and that of results of this size in which each work-item has the same rows.
fn with_results(scores: Tiling, size: u64) -> [Tiling; 2] {
    let across = size.div_ceil(scores.units[1] * scores.unit.extent(1));
    [scores, Tiling { repeats: [scores.repeats[0], across], depth: scores.extent(1), ..scores }]
}

fn work([queries, keys, values]: &[Factor; 3], [scores, results]: &[Tiling; 2]) -> Work {
    let (mut work, size) = (Work::default(), keys.dtype.size());
    work.stage(keys, scores);
    work.stage(values, results);
    for tiling in [scores, results] {
        work.read(tiling, 0, size);
        work.multiply(tiling, 4);
    }
    work.shared_bytes += queries.staging(scores).slab.bytes() + results.slab(0, keys.dtype).bytes();
    work.lds_bytes += scores.sum_count() * size;
    work.instructions += scores.sum_count() * WEIGHING + results.sum_count();
    work
}

/// Batches, and tiles of queries in each.
fn grid(weighing: &Product, tiling: &Tiling) -> [Extent; 2] {
    [weighing.batches, weighing.extents[0].div_ceil(tiling.extent(0))]
}

impl Division for Attention {
    fn pieces(&self) -> Extent {
        volume(grid(self.weighing(), &self.tilings[0]))
    }

    fn work_items(&self) -> u64 {
        self.tilings[0].work_items()
    }

    fn explain(&self) -> Explanation {
        let [scores, results] = &self.tilings;
        let parts = if self.softmax.division.is_none() { ", on one part of the keys" } else { "" };
        Explanation {
            name: "attention",
            tile: vec![scores.extent(0), scores.extent(1), scores.depth],
            details: format!(
                "an online softmax{parts}; scores by {}, results by {}",
                scores.describe(),
                results.describe()
            ),
            reason: self.reason.clone(),
        }
    }

    fn emit(&self, elements: &Elements, piece: &Index) {
        let (machine, [scores, results], weighing) = (elements.machine, &self.tilings, self.weighing());
        let ([queries, keys, values], at) = (&self.factors, piece.coordinates(&grid(weighing, scores)));
        let corner = [at[1].clone() * scores.extent(0), 0.into()];
        let region = Region { batch: at[0].clone(), corner, extents: weighing.extents };
        let term = |line, tiling: &Tiling| Term {
            line,
            slabs: [Some(0), Some(1)],
            sums: tiling.sums(machine, DType::F32),
        };
        let [peaks, new_peaks, totals] = [(); 3].map(|_| machine.private(Type::FLOAT, scores.held()[0]));
        let tile = Tile {
            attention: self,
            elements,
            region,
            slabs: [(queries, scores), (keys, scores), (values, results)]
                .map(|(factor, tiling)| factor.staging(tiling).slab.place(machine)),
            weights: results.slab(0, values.dtype).place(machine),
            terms: [term(keys.product.line, scores), term(weighing.line, results)],
            peaks,
            new_peaks,
            totals,
        };
        tile.start();
        let steps = weighing.depth.div_ceil(results.depth);
        each_step(
            machine,
            scores.style,
            steps,
            |step, stage| tile.stage(&step, stage),
            |step| tile.step(&step),
        );
        tile.store();
    }
}

/// The code of one tile of queries, phase by phase.
struct Tile<'a, 'f> {
    attention: &'a Attention,
    elements: &'a Elements<'f>,
    /// Among the results.
    region: Region,
    /// One for each factor.
    slabs: [Placed<'f>; 3],
    weights: Placed<'f>,
    /// The scores of a step, and the results so far.
    terms: [Term<'f>; 2],
    /// For each row: its greatest score before this step and with it, and the work-item's part of the sum of its weights.
    peaks: Slot<'f>,
    new_peaks: Slot<'f>,
    totals: Slot<'f>,
}

impl<'f> Tile<'_, 'f> {
    /// Where a step lies among the products of queries and keys. Those may be divided into parts, each a batch of results.
    fn among_scores(&self, step: &Index) -> Region {
        let (scoring, weighing) = (&self.attention.factors[0].product, self.attention.weighing());
        let parts = self.attention.softmax.parts(self.elements.body);
        let at = self.region.batch.coordinates(&[scoring.batches, parts]);
        let first_key = at[1].clone() * weighing.depth + step.clone() * self.attention.tilings[1].depth;
        Region {
            batch: at[0].clone(),
            corner: [self.region.corner[0].clone(), first_key],
            extents: scoring.extents,
        }
    }

    /// Runs `body` for each work-item and each of its rows.
    fn each_row(&self, body: impl Fn(&Index, &Index)) {
        let (machine, tiling) = (self.elements.machine, &self.attention.tilings[0]);
        machine.each_item(|item| {
            machine.unrolled(tiling.held()[0], |row| {
                tiling.if_needed(machine, &self.region, 0, &tiling.row(&item, &row), || body(&item, &row))
            })
        });
    }

    fn combine_rows(&self, values: &Slot<'f>, combine: impl Fn(Register<'f>, Register<'f>) -> Register<'f>) {
        let (machine, tiling) = (self.elements.machine, &self.attention.tilings[0]);
        machine.unrolled(tiling.held()[0], |row| {
            machine.combine_in_wave(&values.after(row), tiling.row_holders(), &combine)
        });
    }

    fn start(&self) {
        let (machine, Attention { factors, tilings, softmax, .. }) = (self.elements.machine, self.attention);
        let number = |number| machine.function.float(Type::FLOAT, number);
        factors[0].stage(
            self.elements,
            (&tilings[0], &self.slabs[0]),
            (&self.among_scores(&0.into()), &0.into()),
            Stage::Fill,
        );
        tilings[1].clear(self.elements, &self.terms[1]);
        self.each_row(|item, row| {
            let set = |line, slot: &Slot<'f>, first| {
                self.elements.for_line(line, || machine.set(&slot.after(row.clone()), item, number(first)))
            };
            set(softmax.peak, &self.peaks, f64::NEG_INFINITY);
            set(softmax.total, &self.totals, 0.0);
        });
    }

    fn stage(&self, step: &Index, stage: Stage) {
        let Attention { factors: [_, keys, values], tilings: [scores, results], .. } = self.attention;
        keys.stage(self.elements, (scores, &self.slabs[1]), (&self.among_scores(step), &0.into()), stage);
        values.stage(
            self.elements,
            (results, &self.slabs[2]),
            (&self.region, &(step.clone() * results.depth)),
            stage,
        );
    }

    /// A wave passes over keys that a mask hides from all its queries, as causality does with half of them.
    fn step(&self, step: &Index) {
        let (machine, tiling) = (self.elements.machine, &self.attention.tilings[0]);
        let sees_a_key = |item: Index| {
            let sees = machine.local(machine.function.integer(Type::BOOL, 0));
            machine.unrolled(tiling.held()[0], |row| {
                tiling.if_needed(machine, &self.region, 0, &tiling.row(&item, &row), || {
                    machine.unrolled(tiling.held()[1], |run| {
                        let nothing = machine.function.zero(Type::FLOAT);
                        let is_seen =
                            self.scores(step, &item, [&row, &run], nothing).compare("une", f64::NEG_INFINITY);
                        sees.set(sees.get() | is_seen.fold_lanes(|a, b| a | b));
                    })
                })
            });
            sees.get()
        };
        if self.attention.softmax.may_hide_keys {
            machine.if_any_in_wave(|item| machine.scope(|| sees_a_key(item)), || self.weigh(step));
        } else {
            self.weigh(step);
        }
    }

    /// The scores that follow from a run of products, and −∞ past the last key.
    fn scores(
        &self,
        step: &Index,
        item: &Index,
        [row, run]: [&Index; 2],
        products: Register<'f>,
    ) -> Register<'f> {
        let (machine, Attention { tilings: [tiling, _], softmax, .. }) =
            (self.elements.machine, self.attention);
        let (queries, keys) = (self.region.extents[0], self.attention.weighing().depth);
        let (query, _) = machine.clamp(self.region.corner[0].clone() + tiling.row(item, row), queries);
        let key = step.clone() * tiling.extent(1) + tiling.column(item, run) + Index::run(tiling.held()[2]);
        let (key, is_past) = machine.clamp(key, keys);
        let position = (self.region.batch.clone() * queries + query) * keys + key;
        let scores =
            machine.function.by_reciprocals(|| self.elements.get(softmax.scores, &position, &|_| products));
        let scores = scores.splat(tiling.held()[2]);
        is_past.map_or(scores, |is_past| scores.unless(is_past, f64::NEG_INFINITY))
    }

    fn weigh(&self, step: &Index) {
        let (elements, machine, [scores, results]) =
            (self.elements, self.elements.machine, &self.attention.tilings);
        let (softmax, [_, runs, length]) = (&self.attention.softmax, scores.held());
        // A NaN is passed over here, and spoils the row through its weight.
        let greater = |a: Register<'f>, b: Register<'f>| a.unless(b.compare("ogt", a), b);
        scores.clear(elements, &self.terms[0]);
        scores.multiply(
            elements,
            &self.among_scores(step),
            &[&self.slabs[0], &self.slabs[1]],
            &self.terms[..1],
        );
        elements.for_line(softmax.peak, || {
            self.each_row(|item, row| {
                let peak = machine.local(machine.get(&self.peaks.after(row.clone()), item, 1).splat(length));
                machine.unrolled(runs, |run| {
                    let slot = scores.run_in(&self.terms[0].sums, row, &run);
                    let values = self.scores(step, item, [row, &run], machine.get(&slot, item, length));
                    machine.set(&slot, item, values);
                    peak.set(greater(peak.get(), values));
                });
                machine.set(&self.new_peaks.after(row.clone()), item, peak.get().fold_lanes(greater));
            });
            self.combine_rows(&self.new_peaks, greater);
        });
        self.each_row(|item, row| self.weigh_row(item, row));
        elements.for_line(self.terms[1].line, || machine.wave_barrier());
        results.multiply(elements, &self.region, &[&self.weights, &self.slabs[2]], &self.terms[1..]);
    }

    /// Writes a row's weights, and brings its earlier sums to their scale.
    fn weigh_row(&self, item: &Index, row: &Index) {
        let (elements, machine, [scores, results]) =
            (self.elements, self.elements.machine, &self.attention.tilings);
        let (softmax, [_, runs, length]) = (&self.attention.softmax, scores.held());
        let [peaks, new_peaks, totals] =
            [&self.peaks, &self.new_peaks, &self.totals].map(|it| it.after(row.clone()));
        let (before, peak) = elements.for_line(softmax.peak, || {
            let (before, peak) = (machine.get(&peaks, item, 1), machine.get(&new_peaks, item, 1));
            machine.set(&peaks, item, peak);
            // While a row has seen no key, its weights are 0.
            (before, peak.unless(peak.compare("oeq", f64::NEG_INFINITY), 0.0))
        });
        let weight = |score: Register<'f>| {
            let shifted = elements.for_line(softmax.shift, || score - peak);
            elements.for_line(softmax.exponential, || maths::weight(shifted))
        };
        let rescale = weight(before);
        elements.for_line(softmax.total, || {
            let total = machine.local(machine.function.zero(Type::FLOAT.vector(length)));
            machine.unrolled(runs, |run| {
                let weights =
                    weight(machine.get(&scores.run_in(&self.terms[0].sums, row, &run), item, length));
                total.set(total.get() + weights);
                let (weights, at) =
                    (softmax.rounded(elements, weights), [scores.row(item, row), scores.column(item, &run)]);
                elements.for_line(self.terms[1].line, || {
                    self.weights.write(machine, &at, to_memory_exactly(weights, self.weights.slab.dtype))
                });
            });
            let added = total.get().fold_lanes(|a, b| a + b);
            machine.set(&totals, item, machine.get(&totals, item, 1).multiply_add(rescale, added));
        });
        elements.for_line(softmax.exponential, || {
            machine.unrolled(results.held()[1], |run| {
                let slot = results.run_in(&self.terms[1].sums, row, &run);
                machine.set(&slot, item, machine.get(&slot, item, length) * rescale);
            })
        });
    }

    fn store(&self) {
        let (elements, machine, softmax) = (self.elements, self.elements.machine, &self.attention.softmax);
        let (weighing, region) = (self.attention.weighing(), &self.region);
        elements.for_line(softmax.total, || self.combine_rows(&self.totals, |a, b| a + b));
        self.attention.tilings[1].each_result(elements, region, region.extents[1], |held| {
            let of_row = |slot: &Slot<'f>| machine.get(&slot.after(held.place[0].clone()), held.item, 1);
            // Without any key, the second product is an empty sum.
            let no_keys = machine.is_outside(&0.into(), weighing.depth);
            let total =
                || no_keys.map_or(of_row(&self.totals), |none| of_row(&self.totals).unless(none, 1.0));
            let finished = |line: usize| match line {
                _ if line == softmax.peak => of_row(&self.peaks),
                _ if line == softmax.total => of_row(&self.totals),
                _ => softmax.normalised(elements, held.read(&self.terms[1].sums, [true; 2]), total()),
            };
            let (row, rows) = (
                region.batch.clone() * region.extents[0] + held.at[0].clone(),
                weighing.batches * region.extents[0],
            );
            let position = row.clone() * region.extents[1] + held.at[1].clone();
            elements.store_results(rows * region.extents[1], &position, &finished);
            if softmax.division.is_none() && region.extents[1] != 1 {
                machine.if_below(held.at[1].in_lane(0), 1, |_| elements.store_results(rows, &row, &finished));
            }
        });
    }
}
