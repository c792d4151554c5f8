//! Divides sums that would leave most of a GPU idle: a long reduction, a thin product, and attention for a few queries. One
//! kernel sums the parts and a second joins them, always in the same order, so that a result does not depend on timing.

use super::Fusion;
use super::attention::{Attention, PARTS_FIRST, product};
use crate::eval::{Scalar, array_of};
use crate::ir::{
    Binary, Compare, DType, Extent, InstructionId, IrError, Op, Patch, Reduction, Rewriter, Runs, Unary,
    Value, View, dims, result_of,
};
use crate::target::most_compute_units;
use rustc_hash::FxHashSet;

/// A workgroup reads this many elements in about the time that a second launch costs.
const LONG_WORK: u64 = 1 << 17;
/// The results that a workgroup takes where a row's elements lie apart.
const COLUMNS: u64 = 64;
/// The least that a workgroup reads of a reduction, and the least depth of a product's part.
const MIN_PART: u64 = 1 << 13;
const MIN_DEPTH: u64 = 256;
/// A product with no more rows or columns than this is thin, and an attention with no more queries is decoding.
const FEW_ROWS: u64 = 16;
const KEYS_IN_PART: u64 = 256;

pub fn run(rewriter: &mut Rewriter, fusion: Fusion) -> Result<(), IrError> {
    if fusion.is_plain {
        return Ok(());
    }
    let order = rewriter.top_level();
    let attentions = Vec::from_iter(order.iter().filter_map(|&id| Attention::ending_at(rewriter, id)));
    let taken = FxHashSet::from_iter(attentions.iter().flat_map(Attention::members));
    for id in order.into_iter().filter(|id| !taken.contains(id)) {
        match rewriter[id].op.clone() {
            Op::Reduce { kind, axes } => reduction(rewriter, id, kind, &axes)?,
            Op::Dot { .. } => thin_product(rewriter, id)?,
            _ => {}
        }
    }
    attentions.iter().try_for_each(|found| attention(rewriter, found))
}

/// The length of each part of an axis, if so few workgroups have so much to read each that it pays.
fn part_length(length: Extent, least: u64, [workgroups, work]: [u64; 2]) -> Option<u64> {
    let parts = most_compute_units().div_ceil(workgroups.max(1)).next_power_of_two();
    let wanted = length.typical().div_ceil(parts).max(least).next_multiple_of(8);
    let divides = |part: &u64| length.exact_div((*part).into()).is_some();
    let shorter = || (wanted / 2..=wanted).rev().step_by(8).take(1024).filter(|&part| part >= least);
    (work >= LONG_WORK && parts > 2 && length.typical() >= 2 * wanted)
        .then(|| shorter().find(divides).unwrap_or(wanted))
}

fn reduction(
    rewriter: &mut Rewriter,
    id: InstructionId,
    kind: Reduction,
    axes: &[usize],
) -> Result<(), IrError> {
    let (operand, result) = (rewriter[id].inputs[0], rewriter.shape(result_of(id)).clone());
    let runs = Runs::reduction(&rewriter.shape(operand).dims, axes);
    let (dims, mut reduced) = runs.as_reduction();
    let Some(&axis) = reduced.iter().max_by_key(|&&axis| dims[axis].typical()) else { return Ok(()) };
    let together = if runs.rows_are_contiguous() { 1 } else { runs.rows().typical().clamp(1, COLUMNS) };
    let work = runs.row_length().typical().saturating_mul(together);
    let least = (MIN_PART.saturating_mul(dims[axis].typical()) / work.max(1)).max(1);
    let Some(length) = part_length(dims[axis], least, [runs.rows().typical().div_ceil(together), work / 2])
    else {
        return Ok(());
    };
    let mut steps = Steps::new(rewriter, "long-reduction", id);
    let wide = if matches!(result.dtype, DType::F16 | DType::BF16) { DType::F32 } else { result.dtype };
    let rows = steps.convert(operand, wide).and_then(|wide| steps.reshape(wide, dims))?;
    let parts = steps.divide(rows, axis, length, Scalar::identity(kind, wide))?;
    reduced.iter_mut().filter(|its| **its >= axis).for_each(|its| *its += 1);
    let partial = steps.add(Op::Reduce { kind, axes: reduced }, &[parts])?;
    let whole = steps.add(Op::Reduce { kind, axes: vec![axis] }, &[partial])?;
    steps.finish(whole)
}

fn thin_product(rewriter: &mut Rewriter, id: InstructionId) -> Result<(), IrError> {
    let ([batches, rows, columns, depth], factors) = (product(rewriter, id), rewriter[id].inputs.clone());
    let (short, long) = (rows.most().min(columns.most()), rows.most().max(columns.most()));
    let workgroups = short.div_ceil(FEW_ROWS).saturating_mul(long.div_ceil(COLUMNS));
    let work = depth.typical().saturating_mul(long.min(COLUMNS));
    let is_thin = batches == 1 && short > 0 && (short <= FEW_ROWS || long <= 2 * COLUMNS);
    let Some(length) = part_length(depth, MIN_DEPTH, [workgroups, work]).filter(|_| is_thin) else {
        return Ok(());
    };
    let mut steps = Steps::new(rewriter, "thin-product", id);
    let left = steps
        .reshape(factors[0], vec![rows, depth])
        .and_then(|it| steps.divide(it, 1, length, Scalar::Int(0)))?;
    let left = steps.add(Op::View(View::Transpose { perm: vec![1, 0, 2] }), &[left])?;
    let right = steps
        .reshape(factors[1], vec![depth, columns])
        .and_then(|it| steps.divide(it, 0, length, Scalar::Int(0)))?;
    let partial = steps.wide_dot(left, right)?;
    let whole = steps.add(Op::Reduce { kind: Reduction::Sum, axes: vec![0] }, &[partial])?;
    steps.finish(whole)
}

/// Each part of the keys gives a greatest score, and sums relative to that.
fn attention(rewriter: &mut Rewriter, found: &Attention) -> Result<(), IrError> {
    let ([batches, queries, keys], [peak, shift, exponential, total]) =
        (found.extents(rewriter), found.softmax);
    let is_decoding = queries.most() <= FEW_ROWS && batches.typical() < most_compute_units() / 2;
    if !is_decoding || found.floor.is_some() || !keys.is_positive() || keys.most() <= 2 * KEYS_IN_PART {
        return Ok(());
    }
    let (scores, values) = (rewriter[peak].inputs[0], rewriter[found.weighing].inputs[1]);
    let (result, size) =
        (rewriter.shape(result_of(found.weighing)).dims.clone(), product(rewriter, found.weighing)[2]);
    let tail =
        Vec::from_iter(found.tail.iter().map(|&id| (id, rewriter[id].op.clone(), rewriter[id].inputs[0])));
    let mut steps = Steps::new(rewriter, "decoding-attention", found.weighing);
    let reduce = |kind, axis| Op::Reduce { kind, axes: vec![axis] };

    let scores = steps.of(peak).reshape(scores, vec![batches, queries, keys])?;
    let scores = steps.divide(scores, 2, KEYS_IN_PART, Scalar::Float(f64::NEG_INFINITY))?;
    let scores = steps.add(Op::View(View::Transpose { perm: PARTS_FIRST.into() }), &[scores])?;
    let (greatest, least) =
        (steps.add(reduce(Reduction::Max, 3), &[scores])?, steps.number(f32::MIN.into())?);
    let floors = steps.add(Op::Binary(Binary::Max), &[greatest, least])?;
    let shifted = steps.of(shift).add(Op::Binary(Binary::Sub), &[scores, floors])?;
    let mut weights = steps.of(exponential).add(Op::Unary(Unary::Exp), &[shifted])?;
    let totals = steps.of(total).add(reduce(Reduction::Sum, 3), &[weights])?;
    for (id, op, _) in tail.iter().filter(|(_, op, _)| matches!(op, Op::Convert { .. })) {
        weights = steps.of(*id).add(op.clone(), &[weights])?;
    }
    let each = dims![&result[..result.len() - 2], keys, size];
    let is_shared = steps.of(found.weighing).patch.shape(values).elements() != batches * keys * size;
    let values =
        if is_shared { steps.add(Op::View(View::Broadcast { dims: each }), &[values])? } else { values };
    let values = steps.reshape(values, vec![batches, keys, size])?;
    let values = steps.divide(values, 1, KEYS_IN_PART, Scalar::Int(0))?;
    let sums = steps.wide_dot(weights, values)?;

    // With one shape, the three reductions over the parts share a kernel.
    let spread = Op::View(View::Broadcast { dims: steps.patch.shape(sums).dims.clone() });
    let floors = steps.of(peak).add(spread, &[floors])?;
    let greatest = steps.add(reduce(Reduction::Max, 1), &[floors])?;
    let shifted = steps.of(shift).add(Op::Binary(Binary::Sub), &[floors, greatest])?;
    let shares = steps.of(exponential).add(Op::Unary(Unary::Exp), &[shifted])?;
    let [total, mut joined] = [(total, totals), (found.weighing, sums)].map(|(id, parts)| {
        let scaled = steps.of(id).add(Op::Binary(Binary::Mul), &[parts, shares])?;
        steps.add(reduce(Reduction::Sum, 1), &[scaled])
    });
    let total = total?;
    for (id, op, condition) in tail {
        joined = match op {
            Op::Binary(Binary::Div) => steps.of(id).add(op, &[joined?, total]),
            Op::Select => steps.unless_void([condition.instruction, id], total, joined?),
            _ => joined,
        };
    }
    steps.of(found.weighing);
    steps.finish(joined?)
}

/// Writes the instructions that take the place of one.
struct Steps<'r, 'g> {
    patch: Patch<'r, 'g>,
    replaced: InstructionId,
    /// The instruction whose work the next ones do.
    source: InstructionId,
}

impl<'r, 'g> Steps<'r, 'g> {
    fn new(rewriter: &'r mut Rewriter<'g>, rule: &str, replaced: InstructionId) -> Self {
        Self { patch: rewriter.patch(rule).not_before(replaced), replaced, source: replaced }
    }

    fn of(&mut self, source: InstructionId) -> &mut Self {
        self.source = source;
        self
    }

    fn add(&mut self, op: Op, inputs: &[Value]) -> Result<Value, IrError> {
        self.patch.derive(&[self.source], op, inputs)
    }

    fn constant(&mut self, dtype: DType, value: Scalar) -> Result<Value, IrError> {
        self.patch.assist(self.source, array_of(dtype, [], [value]))
    }

    fn number(&mut self, number: f64) -> Result<Value, IrError> {
        self.constant(DType::F32, Scalar::Float(number))
    }

    fn reshape(&mut self, value: Value, dims: Vec<Extent>) -> Result<Value, IrError> {
        if self.patch.shape(value).dims == dims {
            Ok(value)
        } else {
            self.add(Op::View(View::Reshape { dims }), &[value])
        }
    }

    fn convert(&mut self, value: Value, to: DType) -> Result<Value, IrError> {
        if self.patch.shape(value).dtype == to { Ok(value) } else { self.add(Op::Convert { to }, &[value]) }
    }

    /// Makes two axes of one: its parts, and `length` elements of each. The last part is filled up.
    fn divide(&mut self, mut value: Value, axis: usize, length: u64, fill: Scalar) -> Result<Value, IrError> {
        let (dtype, dims) = (self.patch.shape(value).dtype, self.patch.shape(value).dims.clone());
        let (parts, none) = (dims[axis].div_ceil(length), vec![Extent::ZERO; dims.len()]);
        if parts * length != dims[axis] {
            let (high, fill) = (
                dims![&none[..axis], parts * length - dims[axis], &none[axis + 1..]],
                self.constant(dtype, fill)?,
            );
            value = self.add(Op::Pad { high, gaps: vec![0; none.len()], low: none }, &[value, fill])?;
        }
        self.reshape(value, dims![&dims[..axis], parts, length, &dims[axis + 1..]])
    }

    /// Partial sums are not rounded to a narrow type.
    fn wide_dot(&mut self, left: Value, right: Value) -> Result<Value, IrError> {
        let is_narrow =
            [left, right].iter().any(|&it| matches!(self.patch.shape(it).dtype, DType::F16 | DType::BF16));
        self.add(Op::Dot { to: is_narrow.then_some(DType::F32) }, &[left, right])
    }

    /// Selects zero in the rows that an attention's condition held in. Their total is 0, or NaN like their weights.
    fn unless_void(
        &mut self,
        [condition, select]: [InstructionId; 2],
        total: Value,
        joined: Value,
    ) -> Result<Value, IrError> {
        let keeps =
            if self.patch[condition].op == Op::Compare(Compare::Ne) { Compare::Gt } else { Compare::Ne };
        let zero = self.of(condition).number(0.0)?;
        let is_kept = self.add(Op::Compare(keeps), &[total, zero])?;
        self.of(select).add(Op::Select, &[is_kept, joined, zero])
    }

    fn finish(mut self, value: Value) -> Result<(), IrError> {
        let result = self.patch.shape(result_of(self.replaced)).clone();
        let value = self.convert(value, result.dtype).and_then(|value| self.reshape(value, result.dims))?;
        self.patch.replace(result_of(self.replaced), value)
    }
}
