//! Scatters. No primitive writes where an index says, so each output looks for its own updates.

use super::gather::{flatten_tuples, from_start, take_along};
use super::ordering::{doublings_in_a_run, last_not_above, sort};
use super::reduce::integer_mean;
use super::{LATEST, Row, row};
use crate::eval::Scalar;
use crate::ir::{DType, Extent, Reduction, dims, volume};
use crate::onnx::lower::{Cx, Result, Val, demand, ensure};

pub const ROWS: &[Row] = &[
    row("Scatter", 9..=10, scatter_elements),
    row("ScatterElements", 11..=LATEST, scatter_elements),
    row("ScatterND", 11..=LATEST, scatter_nd),
    row("TensorScatter", 24..=LATEST, tensor_scatter),
];

/// Up to this many updates, each output tries them all. More are sorted first, and then searched.
const MAX_TRIED: u64 = 256;

/// What becomes of an element and the updates that hit it.
#[derive(Clone, Copy)]
pub enum Merge {
    /// The last update wins.
    Replace,
    Reduce(Reduction),
    Mean,
}

impl Merge {
    fn of(data: Val) -> Result<Self> {
        let is_bool = data.dtype() == DType::Bool;
        let choices = [
            ("none", Self::Replace),
            ("add", Self::Reduce(if is_bool { Reduction::Max } else { Reduction::Sum })),
            ("mul", Self::Reduce(if is_bool { Reduction::Min } else { Reduction::Product })),
            ("max", Self::Reduce(Reduction::Max)),
            ("min", Self::Reduce(Reduction::Min)),
            ("mean", Self::Mean),
        ];
        data.cx.choice("reduction", &choices)
    }
}

/// Merges `updates [B, U, W]` into the rows of `data [B, N, W]` that `targets [B, U, 1]` name.
/// A target that is out of range is ignored.
pub fn scatter_rows<'a>(data: Val<'a>, targets: Val<'a>, updates: Val<'a>, merge: Merge) -> Result<Val<'a>> {
    if updates.elements() == 0 || data.elements() == 0 {
        return Ok(data);
    }
    // One more update, which hits nothing, gives each row something to look at.
    let (low, high) = (dims![0, 0], dims![i32::from(targets.dim(1)?.may_be(0)), 0]);
    let (targets, updates) = (targets.pad(&low, &high, -1)?, updates.pad(&low, &high, 0)?);
    let hits = Hits::find(targets, data.dim(1)?)?;
    Ok(match merge {
        Merge::Replace => {
            let last = hits.last()?;
            take_along(updates, 1, last.max(0))?.when(last.ge(0), data)
        }
        Merge::Reduce(kind) => {
            data.wide().binary(kind.combiner(), hits.reduce(kind, updates.wide())?).cast(data.dtype())
        }
        Merge::Mean => {
            let sum = |[data, updates]: [Val<'a>; 2]| Ok(data + hits.reduce(Reduction::Sum, updates)?);
            let count = hits.reduce(Reduction::Sum, data.cx.full(DType::I64, &targets.dims(), 1)?)? + 1;
            let mean = if data.dtype().is_float() {
                let total = sum([data.wide(), updates.wide()])?;
                total / count.cast(total.dtype())
            } else {
                // An integer mean rounds down, not towards zero.
                integer_mean([data, updates], count, sum)?[0]
            };
            mean.cast(data.dtype())
        }
    })
}

/// Which updates hit which of `N` rows.
enum Hits<'a> {
    /// `bool [B, N, U, 1]`.
    Tried(Val<'a>),
    Sorted {
        /// The targets in ascending order, and the update that each came from: `[B, U, 1]`.
        targets: Val<'a>,
        order: Val<'a>,
        /// Where each row's run of targets ends, and whether it has one: `[B, N, 1]`.
        ends: Val<'a>,
        found: Val<'a>,
    },
}

impl<'a> Hits<'a> {
    fn find(targets: Val<'a>, rows: Extent) -> Result<Self> {
        let rows = targets.cx.iota_on(rows, 1, 3)?;
        if targets.dim(1)?.is_at_most(MAX_TRIED) {
            return Ok(Self::Tried(targets.unsqueeze(1)?.eq(rows.unsqueeze(2)?)));
        }
        let [targets, order] = sort(targets, 1)?;
        let ends = last_not_above(targets, 1, rows)?;
        Ok(Self::Sorted { targets, order, ends, found: take_along(targets, 1, ends)?.eq(rows) })
    }

    /// For each row, the last update that hits it, or −1.
    fn last(&self) -> Result<Val<'a>> {
        match *self {
            Self::Tried(hits) => {
                let updates = hits.cx.iota_on(hits.dim(2)?, 2, 4)?;
                updates.when(hits, -1).reduce(Reduction::Max, &[2])?.squeeze(&[2])
            }
            Self::Sorted { order, ends, found, .. } => Ok(take_along(order, 1, ends)?.when(found, -1)),
        }
    }

    /// For each row, the reduction of the updates that hit it.
    fn reduce(&self, kind: Reduction, updates: Val<'a>) -> Result<Val<'a>> {
        let identity = Scalar::identity(kind, updates.dtype());
        match *self {
            Self::Tried(hits) => updates.unsqueeze(1)?.when(hits, identity).reduce(kind, &[2])?.squeeze(&[2]),
            Self::Sorted { targets, order, ends, found } => {
                let totals = accumulate_runs(kind, take_along(updates, 1, order)?, targets)?;
                Ok(take_along(totals, 1, ends)?.when(found, identity))
            }
        }
    }
}

/// The running reduction of `values` within each run of equal `keys`. Each step doubles its reach.
fn accumulate_runs<'a>(kind: Reduction, values: Val<'a>, keys: Val<'a>) -> Result<Val<'a>> {
    let (cx, len) = (values.cx, values.dim(1)?);
    let results = cx.repeat_for(doublings_in_a_run(cx, len)?, Extent::ZERO, &[values], |step, carried| {
        let earlier = cx.iota(len)? - (step.scalar(1) << step);
        let in_run = keys.gather(1, earlier)?.eq(keys) & earlier.ge(0).on_axis(1, 3)?;
        let totals = carried[0];
        Ok(vec![totals.binary(kind.combiner(), totals.gather(1, earlier)?).when(in_run, totals)])
    })?;
    Ok(results[0])
}

fn scatter_elements(cx: &Cx) -> Result<Val<'_>> {
    let [data, indices, updates] = cx.inputs()?;
    let (axis, rank) = (data.axis(cx.attr_or("axis", 0)?)?, data.rank());
    let updates = updates.fitting(&indices.dims(), "updates")?;
    let (dims, given) = (data.dims(), indices.dims());
    let misfit = || format!("the indices {} do not fit {}", indices.shape(), data.shape());
    ensure!(given.len() == rank, "{}", misfit());
    for at in (0..rank).filter(|&at| at != axis) {
        demand!(cx, given[at].at_most(dims[at]), "{}", misfit());
    }
    // Where the indices stop short of the data, targets of −1 hit nothing.
    let none = vec![Extent::ZERO; rank];
    let short: Vec<_> =
        (0..rank).map(|at| if at == axis { Extent::ZERO } else { dims[at] - given[at] }).collect();
    let targets = from_start(indices, dims[axis]).pad(&none, &short, -1)?;
    let updates = updates.pad(&none, &short, 0)?;
    let moved = data.move_axis(axis, rank - 1)?;
    let lines = volume(&moved.dims()[..rank - 1]);
    let [targets, updates] =
        [targets, updates].map(|part| part.move_axis(axis, rank - 1)?.reshape(dims![lines, given[axis], 1]));
    let merged =
        scatter_rows(moved.reshape(dims![lines, dims[axis], 1])?, targets?, updates?, Merge::of(data)?)?;
    merged.reshape(moved.dims())?.move_axis(rank - 1, axis)
}

fn scatter_nd(cx: &Cx) -> Result<Val<'_>> {
    let [data, indices, updates] = cx.inputs()?;
    let mut tuples = indices.at_least(1)?;
    let indexed_rank = cx.fixed(tuples.pop().unwrap_or_default())? as usize;
    let dims = data.at_least(indexed_rank)?;
    let (indexed, rest) = dims.split_at(indexed_rank);
    let updates = updates.fitting(&[&tuples, rest].concat(), "updates")?;
    let [rows, count, width] = [indexed, &tuples, rest].map(volume);
    let targets = flatten_tuples(indices, indexed)?.reshape(dims![1, count, 1])?;
    let updates = updates.reshape(dims![1, count, width])?;
    scatter_rows(data.reshape(dims![1, rows, width])?, targets, updates, Merge::of(data)?)?.reshape(dims)
}

fn tensor_scatter(cx: &Cx) -> Result<Val<'_>> {
    let [cache, update] = cx.inputs()?;
    let (axis, rank) = (cache.axis(cx.attr_or("axis", -2)?)?, cache.rank());
    ensure!(axis > 0, "the sequence axis cannot be the batch axis");
    let (capacity, len) = (cache.dim(axis)?, update.dim(axis)?);
    let mut dims = cache.dims();
    dims[axis] = len;
    demand!(
        cx,
        len.at_most(capacity),
        "the update {} is longer than the cache {}",
        update.shape(),
        cache.shape()
    );
    let (update, mut after) = (update.fitting(&dims, "update")?, vec![Extent::ZERO; rank]);
    if len == 0 {
        return Ok(cache);
    }
    let mut source = cx.iota(capacity)?.reshape(dims![vec![1; axis], capacity, vec![1; rank - axis - 1]])?;
    if let Some(starts) = cx.optional(2) {
        source = source - starts.fitting(&dims[..1], "write_indices")?.on_axis(0, rank)?;
    }
    if cx.choice("mode", &[("linear", false), ("circular", true)])? {
        source = from_start(source % capacity, capacity);
    }
    // An update that may be empty needs an element to read.
    after[axis] = i32::from(len.may_be(0)).into();
    Ok(take_along(update.pad(&vec![Extent::ZERO; rank], &after, 0)?, axis, source)?
        .when(source.ge(0) & source.lt(len), cache))
}
