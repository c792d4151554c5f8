//! The shape of each primitive's result, and what it demands of its operands.

use super::error::{IrError, ensure};
use super::extent::{Checks, Extent, dims, volume};
use super::op::{Binary, Op, Reduction, Unary, View, start_range};
use super::tensor::{DType, Shape};

/// The largest tensor, and the longest axis: 256 GiB, beyond the memory of any one GPU's buffer.
const MAX_TENSOR_BYTES: u64 = 1 << 38;
/// No axis of any tensor is longer, even where the range of a free extent is.
pub const MAX_LENGTH: u64 = MAX_TENSOR_BYTES;
/// Windows double an operand's spatial axes, so this leaves room above ONNX's practical ranks.
const MAX_RANK: usize = 32;
/// The most terms that a shape's number of elements may have when it is multiplied out.
const MAX_TERMS: usize = 1024;

/// The dimensions that NumPy's broadcasting gives.
pub fn broadcast_dims(a: &[Extent], b: &[Extent], checks: &mut Checks) -> Result<Vec<Extent>, IrError> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut dims = long.to_vec();
    for (dim, &other) in dims.iter_mut().rev().zip(short.iter().rev()) {
        let own = std::mem::replace(dim, dim.broadcast(other));
        for length in [own, other] {
            checks
                .demand(length.broadcasts_to(*dim), || format!("shapes {a:?} and {b:?} do not broadcast"))?;
        }
    }
    Ok(dims)
}

/// Refuses a shape that no kernel could index in any run. After this, arithmetic on its extents cannot overflow.
pub fn check_limits(shape: &Shape) -> Result<(), IrError> {
    if shape.dims.len() > MAX_RANK {
        return Err(IrError::TooLarge(format!(
            "a tensor has {} axes; the limit is {MAX_RANK}",
            shape.dims.len()
        )));
    }
    let terms = shape.dims.iter().map(|dim| dim.term_count()).fold(1, usize::saturating_mul);
    if terms > MAX_TERMS || shape.dims.iter().any(|dim| dim.is_unwieldy()) {
        return Err(IrError::unwieldy());
    }
    ensure!(shape.dims.iter().all(|dim| dim.greatest() >= 0), "an extent of {:?} is negative", shape.dims);
    let bytes =
        shape.dims.iter().map(|dim| dim.least().max(1) as u64).fold(shape.dtype.size(), u64::saturating_mul);
    if bytes > MAX_TENSOR_BYTES {
        return Err(IrError::TooLarge(format!("a tensor of shape {shape} is over the limit of 256 GiB")));
    }
    Ok(())
}

/// The result of a pure primitive. What it demands of free extents is added to `checks`.
pub fn infer(op: &Op, operands: &[&Shape], checks: &mut Checks) -> Result<Shape, IrError> {
    let shape = infer_unchecked(op, operands, checks)?;
    check_limits(&shape)?;
    for dim in shape.dims.iter().filter(|dim| dim.is_free() && operands.iter().all(|x| !x.dims.contains(dim)))
    {
        checks.demand(dim.at_least(0), || format!("an extent of {shape} is negative"))?;
    }
    Ok(shape)
}

fn infer_unchecked(op: &Op, operands: &[&Shape], checks: &mut Checks) -> Result<Shape, IrError> {
    let name = op.name();
    let alike = |a: &Shape, b: &Shape| {
        ensure!(a.dtype == b.dtype, "{name} needs operands of one type, not {} and {}", a.dtype, b.dtype);
        Ok(a.dtype)
    };
    let takes = |fits: bool, dtype: DType| {
        ensure!(fits, "{name} does not take {dtype}");
        Ok(dtype)
    };
    let sums = |a: &Shape, b: &Shape, to: Option<DType>| {
        let Some(to) = to else { return takes(a.dtype != DType::Bool, alike(a, b)?) };
        let widens = |x: &Shape| to == DType::F32 && x.dtype.is_float() && x.dtype != DType::F64;
        ensure!(widens(a) && widens(b), "{name} cannot sum {} and {} in {to}", a.dtype, b.dtype);
        Ok(to)
    };
    let computes = matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Reduce { .. })
        || op.is_contraction();
    operands.iter().try_for_each(|x| takes(!(computes && x.dtype.is_narrow()), x.dtype).map(drop))?;
    let (dtype, dims) = match op {
        Op::Constant(array) => {
            let [] = exactly(name, operands)?;
            let shape = &array.shape;
            ensure!(
                shape.strides.is_empty() || shape.strides.len() == shape.dims.len(),
                "{shape} has too few or too many strides"
            );
            ensure!(
                array.data.len() as u64 == shape.bytes(),
                "{} bytes of data do not fit {shape}",
                array.data.len()
            );
            return Ok(shape.into());
        }
        Op::Iota { len } => {
            let [] = exactly(name, operands)?;
            (DType::I64, vec![*len])
        }
        Op::Extents { values } => {
            let [] = exactly(name, operands)?;
            (DType::I64, dims![values.len()])
        }
        Op::Unary(unary) => {
            let [x] = exactly(name, operands)?;
            (takes(unary_takes(*unary, x.dtype), x.dtype)?, x.dims.clone())
        }
        Op::Binary(binary) => {
            let [a, b] = exactly(name, operands)?;
            (takes(binary_takes(*binary, a.dtype), alike(a, b)?)?, broadcast_dims(&a.dims, &b.dims, checks)?)
        }
        Op::Compare(_) => {
            let [a, b] = exactly(name, operands)?;
            (alike(a, b).and(Ok(DType::Bool))?, broadcast_dims(&a.dims, &b.dims, checks)?)
        }
        Op::Select => {
            let [condition, a, b] = exactly(name, operands)?;
            ensure!(condition.dtype == DType::Bool, "a condition must be bool, not {}", condition.dtype);
            let dims = broadcast_dims(&a.dims, &b.dims, checks)?;
            (alike(a, b)?, broadcast_dims(&condition.dims, &dims, checks)?)
        }
        Op::Convert { to } => {
            let [x] = exactly(name, operands)?;
            let wraps = !to.element().is_float() && !x.dtype.element().is_float();
            ensure!(wraps || !to.is_narrow(), "{name} cannot make {to} of {}", x.dtype);
            (*to, x.dims.clone())
        }
        Op::Bitcast { to } => {
            let [x] = exactly(name, operands)?;
            let fits = to.bits() == x.dtype.bits() && *to != DType::Bool && x.dtype != DType::Bool;
            ensure!(fits, "the bits of {} cannot be read as {to}", x.dtype);
            (*to, x.dims.clone())
        }
        Op::View(view) => {
            let [x] = exactly(name, operands)?;
            (x.dtype, view_dims(view, x, checks)?)
        }
        Op::SliceAt { steps, dims } => {
            let [x, starts] = exactly(name, operands)?;
            let rank = x.dims.len();
            let fits = starts.dtype == DType::I64 && starts.dims == dims![rank];
            ensure!(fits, "the starts of a slice of {x} must be i64[{rank}], not {starts}");
            ensure!(steps.len() == rank && dims.len() == rank, "the slice does not fit {x}");
            for axis in 0..rank {
                let [least, greatest] = start_range(x.dims[axis], steps[axis], dims[axis]);
                checks.demand(least.at_most(greatest).unless_empty(dims[axis]), || {
                    format!("the slice does not fit {x}")
                })?;
            }
            (x.dtype, dims.clone())
        }
        Op::Pad { low, high, gaps } => {
            let [x, fill] = exactly(name, operands)?;
            ensure!(fill.elements() == 1, "the fill value must have one element, not {fill}");
            ensure!([low.len(), high.len(), gaps.len()] == [x.dims.len(); 3], "the pads do not fit {x}");
            check_padding(low, high, checks)?;
            let between = |axis: usize| {
                if gaps[axis] == 0 { Extent::ZERO } else { x.dims[axis].saturating_sub(1) * gaps[axis] }
            };
            let padded = |axis: usize| x.dims[axis] + between(axis) + low[axis] + high[axis];
            (alike(x, fill)?, (0..x.dims.len()).map(padded).collect())
        }
        Op::Concat { axis } => {
            let (first, rest) = operands.split_first().ok_or_else(|| miscount(name, 0))?;
            ensure!(*axis < first.dims.len(), "{first} has no axis {axis}");
            let mut dims = first.dims.clone();
            for other in rest {
                let mut expected = dims.clone();
                expected[*axis] = other.dims.get(*axis).copied().unwrap_or_default();
                checks.same(&expected, &other.dims, || {
                    format!("{first} and {other} cannot be joined on axis {axis}")
                })?;
                alike(first, other)?;
                dims[*axis] = dims[*axis] + other.dims[*axis];
            }
            (first.dtype, dims)
        }
        Op::Gather { axis } => {
            let [data, indices] = exactly(name, operands)?;
            ensure!(*axis < data.dims.len(), "{data} has no axis {axis}");
            ensure!(indices.dtype.is_signed(), "indices must be signed integers, not {}", indices.dtype);
            let has_some = data.dims[*axis].at_least(indices.elements().min(1));
            checks.demand(has_some, || format!("axis {axis} of {data} is empty"))?;
            (data.dtype, [&data.dims[..*axis], &indices.dims, &data.dims[axis + 1..]].concat())
        }
        Op::Reduce { kind, axes } => {
            let [x] = exactly(name, operands)?;
            let fits = axes.is_sorted_by(|a, b| a < b) && axes.iter().all(|&axis| axis < x.dims.len());
            ensure!(fits, "{axes:?} are not distinct, ascending axes of {x}");
            let dims =
                (0..x.dims.len()).map(|axis| if axes.contains(&axis) { Extent::ONE } else { x.dims[axis] });
            let ordered = matches!(kind, Reduction::Min | Reduction::Max);
            (takes(ordered || x.dtype != DType::Bool, x.dtype)?, dims.collect())
        }
        Op::Dot { to } => {
            let [a, b] = exactly(name, operands)?;
            let (Some((a_batch, &[m, k])), Some((b_batch, &[b_k, n]))) =
                (a.dims.split_last_chunk(), b.dims.split_last_chunk())
            else {
                return Err(IrError::Invalid(format!("{a} and {b} are not both matrices")));
            };
            checks.demand(k.equals(b_k), || format!("{a} and {b} cannot be multiplied"))?;
            let dims = [broadcast_dims(a_batch, b_batch, checks)?, vec![m, n]].concat();
            (sums(a, b, *to)?, dims)
        }
        Op::Convolution { strides, dilations, low, high, groups, to } => {
            let [x, w] = exactly(name, operands)?;
            let fits = [strides.len(), dilations.len(), low.len(), high.len()]
                .iter()
                .all(|len| len + 2 == x.dims.len());
            ensure!(fits && w.dims.len() == x.dims.len(), "{x}, {w} and the attributes differ in rank");
            check_padding(low, high, checks)?;
            let misfit = || format!("the channels of {x} and {w} do not fit {groups} group(s)");
            ensure!(*groups > 0, "{}", misfit());
            checks.same(&[w.dims[1] * groups, w.dims[0] % groups], &[x.dims[1], Extent::ZERO], misfit)?;
            let mut dims = vec![x.dims[0], w.dims[0]];
            for axis in 0..strides.len() {
                let extent = x.dims[axis + 2] + low[axis] + high[axis];
                dims.push(window_count(extent, w.dims[axis + 2], strides[axis], dilations[axis], checks)?);
            }
            (sums(x, w, *to)?, dims)
        }
        Op::Parameter
        | Op::If
        | Op::Loop { .. }
        | Op::Dispatch
        | Op::Check(_)
        | Op::Measure { .. }
        | Op::Draw { .. }
        | Op::Opaque { .. }
        | Op::Return => {
            return Err(IrError::Invalid(format!("{name} computes nothing")));
        }
    };
    Ok(Shape::new(dtype, dims))
}

fn exactly<'s, const N: usize>(name: &str, operands: &[&'s Shape]) -> Result<[&'s Shape; N], IrError> {
    operands.try_into().map_err(|_| miscount(name, operands.len()))
}

fn miscount(name: &str, count: usize) -> IrError {
    IrError::Invalid(format!("{name} does not take {count} operand(s)"))
}

fn check_padding(low: &[Extent], high: &[Extent], checks: &mut Checks) -> Result<(), IrError> {
    let negative = || format!("the padding {low:?} and {high:?} is negative");
    low.iter().chain(high).try_for_each(|amount| checks.demand(amount.at_least(0), negative))
}

fn view_dims(view: &View, x: &Shape, checks: &mut Checks) -> Result<Vec<Extent>, IrError> {
    let rank = x.dims.len();
    Ok(match view {
        View::Reshape { dims } => {
            if dims.iter().any(|dim| dim.is_free()) {
                check_limits(&Shape::new(x.dtype, &dims[..]))?;
            }
            checks.demand(volume(dims).equals(x.elements()), || {
                format!("{x} cannot be reshaped to {dims:?}")
            })?;
            dims.clone()
        }
        View::Transpose { perm } => {
            ensure!(
                perm.len() == rank && (0..rank).all(|axis| perm.contains(&axis)),
                "{perm:?} does not permute the axes of {x}"
            );
            perm.iter().map(|&axis| x.dims[axis]).collect()
        }
        View::Broadcast { dims } => {
            let misfit = || format!("{x} cannot be broadcast to {dims:?}");
            ensure!(rank <= dims.len(), "{}", misfit());
            for (own, &dim) in x.dims.iter().rev().zip(dims.iter().rev()) {
                checks.demand(own.broadcasts_to(dim), misfit)?;
            }
            dims.clone()
        }
        View::Slice { starts, steps, dims } => {
            ensure!(
                starts.len() == rank && steps.len() == rank && dims.len() == rank,
                "the slice does not fit {x}"
            );
            for axis in (0..rank).filter(|&axis| dims[axis] != 0) {
                let (first, last) = (starts[axis], starts[axis] + (dims[axis] - 1) * steps[axis]);
                let (low, high) = if steps[axis] < 0 { (last, first) } else { (first, last) };
                for inside in [low.at_least(0), (high + 1).at_most(x.dims[axis])] {
                    checks.demand(inside.unless_empty(dims[axis]), || {
                        format!("the slice leaves axis {axis} of {x}")
                    })?;
                }
            }
            dims.clone()
        }
        View::Window { sizes, strides, dilations } => {
            let fits = sizes.len() <= rank && strides.len() == sizes.len() && dilations.len() == sizes.len();
            ensure!(fits, "the window does not fit {x}");
            let mut dims = x.dims.clone();
            for (axis, dim) in dims[rank - sizes.len()..].iter_mut().enumerate() {
                *dim = window_count(*dim, sizes[axis].into(), strides[axis], dilations[axis], checks)?;
            }
            dims![dims, sizes]
        }
    })
}

fn window_count(
    extent: Extent,
    size: Extent,
    stride: u64,
    dilation: u64,
    checks: &mut Checks,
) -> Result<Extent, IrError> {
    let empty = "a window's size, stride and dilation must be positive";
    ensure!(stride > 0 && dilation > 0, "{empty}");
    checks.demand(size.at_least(1), || empty.into())?;
    if (extent.least().max(0) as u64).max(stride).max(dilation) > MAX_TENSOR_BYTES {
        return Err(IrError::TooLarge("a window's padding, stride or dilation is too large".into()));
    }
    Ok((extent + stride).saturating_sub((size - 1) * dilation + 1) / stride)
}

fn unary_takes(unary: Unary, dtype: DType) -> bool {
    use Unary::*;
    match unary {
        Neg | Abs => dtype != DType::Bool,
        Not => !dtype.is_float(),
        Floor | Ceil | Round | Sqrt | Exp | Expm1 | Log | Log1p | Sin | Cos | Atan | Tanh | Erf => {
            dtype.is_float()
        }
    }
}

fn binary_takes(binary: Binary, dtype: DType) -> bool {
    use Binary::*;
    match binary {
        Add | Sub | Mul | Div | Rem | Pow => dtype != DType::Bool,
        Min | Max => true,
        And | Or | Xor => !dtype.is_float(),
        Shl | Shr => !dtype.is_float() && dtype != DType::Bool,
    }
}
