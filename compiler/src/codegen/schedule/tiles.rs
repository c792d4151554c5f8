//! Matrix products and convolutions. A workgroup computes one tile of the result: step by step it
//! copies a slab of each factor into shared memory, and multiplies from there into registers. Sibling
//! products use one copy of the factor that they share.

use super::codes::Codes;
use super::cost::{Work, cheapest};
use super::multiply::Term;
use super::product::{Entry, Product};
use super::staging::{Factor, each_step};
use super::tiling::{Region, Tiling, Unit};
use super::{Division, Explanation, MAX_WORK_ITEMS};
use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::{Register, Type};
use crate::codegen::machine::Index;
use crate::ir::{Extent, volume};
use crate::kernel::Body;
use crate::target::{Capabilities, Matrix, Style};

/// The most rows, columns and depth of a tile on the host.
const HOST_TILE: [u64; 3] = [132, 64, 256];

pub struct Tiles {
    /// Each with the numbers of its factors.
    products: Vec<(Product, [usize; 2])>,
    /// The distinct ones.
    factors: Vec<Factor>,
    tiling: Tiling,
    reason: String,
}

impl Tiles {
    pub fn of(body: &Body, products: Vec<Product>, target: &Capabilities) -> Self {
        let (all, matrix) = factors(body, &products, target);
        let mut factors = Vec::<Factor>::new();
        let mut number = |factor: Factor| {
            let known =
                factors.iter().position(|other| (other.side, other.line()) == (factor.side, factor.line()));
            known.unwrap_or_else(|| {
                factors.push(factor);
                factors.len() - 1
            })
        };
        let products =
            Vec::from_iter(products.into_iter().zip(all.into_iter().map(|pair| pair.map(&mut number))));
        let first = &products[0].0;
        let (dtype, lengths) = (
            body[first.line].shape.dtype,
            [first.extents[0], first.extents[1], first.depth].map(Extent::typical),
        );
        let work = |tiling: &Tiling| {
            let mut work = Work::default();
            factors.iter().for_each(|factor| work.stage(factor, tiling));
            products.iter().for_each(|_| work.multiply(tiling, dtype.size()));
            work
        };
        // Two workgroups should fit on a compute unit.
        let shallow = |mut tiling: Tiling| {
            while work(&tiling).shared_bytes > target.shared_bytes / 2 {
                tiling.depth /= 2;
            }
            tiling
        };
        let (tiling, reason) = match target.style {
            Style::Plain => (shallow(plain(lengths)), "plain kernels were asked for".into()),
            Style::Vectors => {
                let most = [HOST_TILE[0], HOST_TILE[1], HOST_TILE[2] * 4 / dtype.size().max(4)];
                (
                    Tiling::of_blocks(target, dtype, lengths, most),
                    "it suits a CPU's registers and caches".into(),
                )
            }
            Style::Waves => {
                let priced = |tiling: Tiling| {
                    let (work, steps) = (work(&tiling), first.depth.div_ceil(tiling.depth));
                    (tiling, work, work.estimate(target, &tiling, [volume(grid(first, &tiling)), steps]))
                };
                let candidates = Tiling::candidates(target, matrix).into_iter().map(priced);
                cheapest(target, candidates, &first.describe())
            }
        };
        Self { products, factors, tiling, reason }
    }

    /// A term for each product, and then one for the rows or columns of each factor whose partner has a zero point.
    fn terms<'f>(&self, elements: &Elements<'f>) -> Vec<Term<'f>> {
        let mut terms = Vec::<Term>::new();
        let mut add = |product: &Product, slabs: [Option<usize>; 2], is_own: bool| {
            let dtype = match self.tiling.unit {
                Unit::Matrix(matrix) => matrix.sums(),
                Unit::Block(_) => elements.body[product.line].shape.dtype,
            };
            if is_own || terms.iter().all(|term| term.slabs != slabs) {
                terms.push(Term {
                    line: product.line,
                    slabs,
                    sums: self.tiling.sums(elements.machine, dtype),
                });
            }
        };
        self.products.iter().for_each(|(product, factors)| add(product, factors.map(Some), true));
        for (product, factors) in &self.products {
            for side in [0, 1].into_iter().filter(|&side| self.has_zero_point(factors[1 - side])) {
                add(product, alone(factors, side), false);
            }
        }
        terms
    }

    fn has_zero_point(&self, factor: usize) -> bool {
        self.factors[factor].codes.as_ref().is_some_and(Codes::has_zero_point)
    }

    /// Results of a product, given the entries of their row and columns, and a way to read each term's sums for them.
    fn finish<'f>(
        &self,
        elements: &Elements<'f>,
        (terms, number): (&[Term<'f>], usize),
        entries: &[Entry; 2],
        sums: impl Fn(&Term<'f>) -> Register<'f>,
    ) -> Register<'f> {
        let ((product, factors), mut total) = (&self.products[number], sums(&terms[number]));
        let [Some(left), Some(right)] = factors.map(|factor| self.factors[factor].codes.as_ref()) else {
            return total;
        };
        let (codes, is_float) = ([left, right], elements.type_of(product.line).is_float());
        if !total.ty.is_float() {
            // Σ(a − y)(b − z) = Σab − zΣa − yΣb + yz × depth. An integer result wraps as its primitives would.
            let ty = Type::int(if is_float && factors.iter().any(|&it| self.has_zero_point(it)) {
                64
            } else {
                32
            });
            let zeros =
                [0, 1].map(|side| codes[side].zero_point(elements, product, &entries[side]).resize(ty, true));
            total = total.resize(ty, true)
                + zeros[0] * zeros[1] * elements.machine.scalars.get(product.depth, ty);
            for side in [0, 1].into_iter().filter(|&side| self.has_zero_point(factors[1 - side])) {
                let totals = terms.iter().filter(|term| term.slabs == alone(factors, side));
                total =
                    totals.fold(total, |total, term| total - sums(term).resize(ty, true) * zeros[1 - side]);
            }
            total = if is_float { total.cast("sitofp", Type::FLOAT) } else { total };
        }
        [0, 1]
            .into_iter()
            .fold(total, |total, side| codes[side].scaled(elements, product, &entries[side], total))
    }

    fn store<'f>(&self, elements: &Elements<'f>, region: &Region, terms: &[Term<'f>]) {
        let (body, first) = (elements.body, &self.products[0].0);
        let row_length =
            if first.is_dot(body) { first.extents[1] } else { volume(&body[first.line].shape.dims[2..]) };
        self.tiling.each_result(elements, region, row_length, |held| {
            let entries = [0, 1].map(|side| Entry {
                side,
                batch: region.batch.clone(),
                across: held.at[side].clone(),
                deep: 0.into(),
            });
            let sums = |term: &Term<'f>| held.read(&term.sums, term.slabs.map(|slab| slab.is_some()));
            let finished = |line: usize| {
                let number = self.products.partition_point(|(product, _)| product.line < line);
                self.finish(elements, (terms, number), &entries, sums)
            };
            let position = first.position(body, region.batch.clone(), held.at[0].clone(), held.at[1].clone());
            elements.store_results(body[first.line].shape.elements(), &position, &finished);
        });
    }
}

impl Division for Tiles {
    fn pieces(&self) -> Extent {
        volume(grid(&self.products[0].0, &self.tiling))
    }

    fn work_items(&self) -> u64 {
        self.tiling.work_items()
    }

    fn explain(&self) -> Explanation {
        let (tiling, is_coded) = (&self.tiling, self.factors[0].codes.is_some());
        Explanation {
            name: if let Unit::Matrix(_) = tiling.unit { "matrix tiles" } else { "tiles" },
            tile: vec![tiling.extent(0), tiling.extent(1), tiling.depth],
            details: tiling.describe() + if is_coded { ", on the factors' codes" } else { "" },
            reason: self.reason.clone(),
        }
    }

    fn emit(&self, elements: &Elements, piece: &Index) {
        let (machine, tiling, first) = (elements.machine, &self.tiling, &self.products[0].0);
        let at = piece.coordinates(&grid(first, tiling));
        let corner = [0, 1].map(|side| at[side + 1].clone() * tiling.extent(side));
        let region = Region { batch: at[0].clone(), corner, extents: first.extents };
        let slabs =
            Vec::from_iter(self.factors.iter().map(|factor| factor.staging(tiling).slab.place(machine)));
        let terms = self.terms(elements);
        terms.iter().for_each(|term| tiling.clear(elements, term));
        let stage = |step: Index, stage| {
            for (factor, slab) in self.factors.iter().zip(&slabs) {
                factor.stage(elements, (tiling, slab), (&region, &(step.clone() * tiling.depth)), stage);
            }
        };
        let multiply = |_| tiling.multiply(elements, &region, &Vec::from_iter(&slabs), &terms);
        each_step(machine, tiling.style, first.depth.div_ceil(tiling.depth), stage, multiply);
        self.store(elements, &region, &terms);
    }
}

/// The factors of each product, and the instruction that multiplies them all, if there is one.
fn factors(
    body: &Body,
    products: &[Product],
    target: &Capabilities,
) -> (Vec<[Factor; 2]>, Option<&'static Matrix>) {
    let sides = || products.iter().flat_map(|product| [(product, 0), (product, 1)]);
    let common =
        |types: &[_]| types.first().copied().filter(|first| types.iter().all(|dtype| dtype == first));
    let codes = sides().map(|(product, side)| Codes::of(body, product, side)).collect::<Option<Vec<_>>>();
    let coded = codes.and_then(|codes| {
        let types = Vec::from_iter(codes.iter().map(Codes::operand_type));
        Some((target.matrix(common(&types)?)?, codes))
    });
    let types = Vec::from_iter(sides().map(|(product, side)| body[product.factors[side]].shape.dtype));
    let dtype = match &coded {
        Some((matrix, _)) => matrix.factors,
        None => common(&types).unwrap_or(body[products[0].line].shape.dtype),
    };
    let factor = |number: usize, side: usize| {
        let codes = coded.as_ref().map(|(_, codes)| codes[2 * number + side].clone());
        Factor::of(body, &products[number], side, dtype, target).with_codes(codes)
    };
    // A product of 8-bit integers themselves wraps in that type.
    let matrix = target.matrix(dtype).filter(|_| coded.is_some() || dtype.is_float());
    (Vec::from_iter((0..products.len()).map(|number| [0, 1].map(|side| factor(number, side)))), matrix)
}

/// The slabs of the term that sums one factor of a product.
fn alone(factors: &[usize; 2], side: usize) -> [Option<usize>; 2] {
    [0, 1].map(|its| (its == side).then_some(factors[side]))
}

/// Batches, and tiles down and across each.
fn grid(product: &Product, tiling: &Tiling) -> [Extent; 3] {
    let [down, across] = [0, 1].map(|side| product.extents[side].div_ceil(tiling.extent(side)));
    [product.batches, down, across]
}

/// Up to 16 by 16 work-items with 4 by 4 sums each.
fn plain(lengths: [u64; 3]) -> Tiling {
    let [rows, columns, depth] = lengths.map(u64::next_power_of_two);
    let across = columns.min(MAX_WORK_ITEMS / rows.min(16)).min(64);
    let units = [rows.min(MAX_WORK_ITEMS / across).min(64), across];
    let unit = Unit::Block([(rows / units[0]).min(4), (columns / units[1]).min(4)]);
    Tiling { style: Style::Plain, unit, units, repeats: [1, 1], depth: depth.min(16) }
}
