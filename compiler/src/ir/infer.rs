//! The shape of each primitive's result, and what it demands of its operands.

use super::error::{IrError, ensure};
use super::op::{Binary, Op, Reduction, Unary, View, start_range};
use super::tensor::{DType, Shape};

/// The largest tensor, and the longest axis: 256 GiB, beyond the memory of any one GPU's buffer.
const MAX_TENSOR_BYTES: u64 = 1 << 38;
/// Windows double an operand's spatial axes, so this leaves room above ONNX's practical ranks.
const MAX_RANK: usize = 32;

/// The dimensions that NumPy's broadcasting gives.
pub fn broadcast_dims(a: &[u64], b: &[u64]) -> Result<Vec<u64>, IrError> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut dims = long.to_vec();
    for (dim, &other) in dims.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(*dim == other || *dim == 1 || other == 1, "shapes {a:?} and {b:?} do not broadcast");
        if *dim == 1 {
            *dim = other;
        }
    }
    Ok(dims)
}

/// Refuses a shape that no kernel could index. After this, arithmetic on its extents cannot overflow.
pub fn check_limits(shape: &Shape) -> Result<(), IrError> {
    let bytes = shape.dims.iter().fold(shape.dtype.size(), |bytes, &dim| bytes.saturating_mul(dim.max(1)));
    if shape.dims.len() > MAX_RANK {
        return Err(IrError::TooLarge(format!(
            "a tensor has {} axes; the limit is {MAX_RANK}",
            shape.dims.len()
        )));
    }
    if bytes > MAX_TENSOR_BYTES {
        return Err(IrError::TooLarge(format!("a tensor of shape {shape} is over the limit of 256 GiB")));
    }
    Ok(())
}

/// The result of a pure primitive.
pub fn infer(op: &Op, operands: &[&Shape]) -> Result<Shape, IrError> {
    let shape = infer_unchecked(op, operands)?;
    check_limits(&shape)?;
    Ok(shape)
}

fn infer_unchecked(op: &Op, operands: &[&Shape]) -> Result<Shape, IrError> {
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
            return Ok(shape.clone());
        }
        Op::Iota { len } => {
            let [] = exactly(name, operands)?;
            (DType::I64, vec![*len])
        }
        Op::Unary(unary) => {
            let [x] = exactly(name, operands)?;
            (takes(unary_takes(*unary, x.dtype), x.dtype)?, x.dims.clone())
        }
        Op::Binary(binary) => {
            let [a, b] = exactly(name, operands)?;
            (takes(binary_takes(*binary, a.dtype), alike(a, b)?)?, broadcast_dims(&a.dims, &b.dims)?)
        }
        Op::Compare(_) => {
            let [a, b] = exactly(name, operands)?;
            (alike(a, b).and(Ok(DType::Bool))?, broadcast_dims(&a.dims, &b.dims)?)
        }
        Op::Select => {
            let [condition, a, b] = exactly(name, operands)?;
            ensure!(condition.dtype == DType::Bool, "a condition must be bool, not {}", condition.dtype);
            (alike(a, b)?, broadcast_dims(&condition.dims, &broadcast_dims(&a.dims, &b.dims)?)?)
        }
        Op::Convert { to } => {
            let [x] = exactly(name, operands)?;
            (*to, x.dims.clone())
        }
        Op::Bitcast { to } => {
            let [x] = exactly(name, operands)?;
            let fits = to.size() == x.dtype.size() && *to != DType::Bool && x.dtype != DType::Bool;
            ensure!(fits, "the bits of {} cannot be read as {to}", x.dtype);
            (*to, x.dims.clone())
        }
        Op::View(view) => {
            let [x] = exactly(name, operands)?;
            (x.dtype, view_dims(view, x)?)
        }
        Op::SliceAt { steps, dims } => {
            let [x, starts] = exactly(name, operands)?;
            let rank = x.dims.len();
            let fits = starts.dtype == DType::I64 && starts.dims == [rank as u64];
            ensure!(fits, "the starts of a slice of {x} must be i64[{rank}], not {starts}");
            let has_room = |axis: usize| start_range(x.dims[axis], steps[axis], dims[axis]).is_sorted();
            let fits = steps.len() == rank && dims.len() == rank && (0..rank).all(has_room);
            ensure!(fits, "the slice does not fit {x}");
            (x.dtype, dims.clone())
        }
        Op::Pad { low, high, gaps } => {
            let [x, fill] = exactly(name, operands)?;
            ensure!(fill.elements() == 1, "the fill value must have one element, not {fill}");
            ensure!(
                [low, high, gaps].iter().all(|list| list.len() == x.dims.len()),
                "the pads do not fit {x}"
            );
            let padded = |axis: usize| {
                let between = x.dims[axis].saturating_sub(1).saturating_mul(gaps[axis]);
                [between, low[axis], high[axis]].into_iter().fold(x.dims[axis], u64::saturating_add)
            };
            (alike(x, fill)?, (0..x.dims.len()).map(padded).collect())
        }
        Op::Concat { axis } => {
            let (first, rest) = operands.split_first().ok_or_else(|| miscount(name, 0))?;
            ensure!(*axis < first.dims.len(), "{first} has no axis {axis}");
            let mut dims = first.dims.clone();
            for other in rest {
                let fits = other.dims.len() == dims.len()
                    && (0..dims.len()).all(|at| at == *axis || dims[at] == other.dims[at]);
                ensure!(fits, "{first} and {other} cannot be joined on axis {axis}");
                alike(first, other)?;
                dims[*axis] = dims[*axis].saturating_add(other.dims[*axis]);
            }
            (first.dtype, dims)
        }
        Op::Gather { axis } => {
            let [data, indices] = exactly(name, operands)?;
            ensure!(*axis < data.dims.len(), "{data} has no axis {axis}");
            ensure!(indices.dtype.is_signed(), "indices must be signed integers, not {}", indices.dtype);
            ensure!(data.dims[*axis] > 0 || indices.elements() == 0, "axis {axis} of {data} is empty");
            (data.dtype, [&data.dims[..*axis], &indices.dims, &data.dims[axis + 1..]].concat())
        }
        Op::Reduce { kind, axes } => {
            let [x] = exactly(name, operands)?;
            let fits = axes.is_sorted_by(|a, b| a < b) && axes.iter().all(|&axis| axis < x.dims.len());
            ensure!(fits, "{axes:?} are not distinct, ascending axes of {x}");
            let dims = (0..x.dims.len()).map(|axis| if axes.contains(&axis) { 1 } else { x.dims[axis] });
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
            ensure!(k == b_k, "{a} and {b} cannot be multiplied");
            let dims = [broadcast_dims(a_batch, b_batch)?, vec![m, n]].concat();
            (sums(a, b, *to)?, dims)
        }
        Op::Convolution { strides, dilations, low, high, groups, to } => {
            let [x, w] = exactly(name, operands)?;
            let fits = [strides, dilations, low, high].iter().all(|list| list.len() + 2 == x.dims.len());
            ensure!(fits && w.dims.len() == x.dims.len(), "{x}, {w} and the attributes differ in rank");
            let fits =
                *groups > 0 && w.dims[1].checked_mul(*groups) == Some(x.dims[1]) && w.dims[0] % groups == 0;
            ensure!(fits, "the channels of {x} and {w} do not fit {groups} group(s)");
            let mut dims = vec![x.dims[0], w.dims[0]];
            for axis in 0..strides.len() {
                let extent = x.dims[axis + 2].saturating_add(low[axis]).saturating_add(high[axis]);
                dims.push(window_count(extent, w.dims[axis + 2], strides[axis], dilations[axis])?);
            }
            (sums(x, w, *to)?, dims)
        }
        Op::Parameter | Op::If | Op::Loop { .. } | Op::Dispatch | Op::Opaque { .. } | Op::Return => {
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

fn view_dims(view: &View, x: &Shape) -> Result<Vec<u64>, IrError> {
    let rank = x.dims.len();
    Ok(match view {
        View::Reshape { dims } => {
            ensure!(
                Shape::new(x.dtype, &dims[..]).elements() == x.elements(),
                "{x} cannot be reshaped to {dims:?}"
            );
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
            ensure!(broadcast_dims(&x.dims, dims)? == *dims, "{x} cannot be broadcast to {dims:?}");
            dims.clone()
        }
        View::Slice { starts, steps, dims } => {
            ensure!(
                starts.len() == rank && steps.len() == rank && dims.len() == rank,
                "the slice does not fit {x}"
            );
            for axis in (0..rank).filter(|&axis| dims[axis] > 0) {
                let last = i128::from(dims[axis] - 1)
                    .saturating_mul(steps[axis].into())
                    .saturating_add(starts[axis].into());
                let inside = starts[axis] < x.dims[axis] && (0..x.dims[axis].into()).contains(&last);
                ensure!(inside, "the slice leaves axis {axis} of {x}");
            }
            dims.clone()
        }
        View::Window { sizes, strides, dilations } => {
            let fits = sizes.len() <= rank && strides.len() == sizes.len() && dilations.len() == sizes.len();
            ensure!(fits, "the window does not fit {x}");
            let mut dims = x.dims.clone();
            for (axis, dim) in dims[rank - sizes.len()..].iter_mut().enumerate() {
                *dim = window_count(*dim, sizes[axis], strides[axis], dilations[axis])?;
            }
            [dims, sizes.clone()].concat()
        }
    })
}

fn window_count(extent: u64, size: u64, stride: u64, dilation: u64) -> Result<u64, IrError> {
    ensure!(size > 0 && stride > 0 && dilation > 0, "a window's size, stride and dilation must be positive");
    if extent.max(stride).max(dilation) > MAX_TENSOR_BYTES {
        return Err(IrError::TooLarge("a window's padding, stride or dilation is too large".into()));
    }
    let reach = (size - 1).saturating_mul(dilation).saturating_add(1);
    Ok(extent.checked_sub(reach).map_or(0, |room| room / stride + 1))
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
