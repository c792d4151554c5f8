//! The one interpreter of primitives. It folds constants, and keeps a broadcast unexpanded
//! wherever the result repeats too. [`bulk`] has its faster paths for the tensors of a run.

pub mod bulk;
mod contents;
mod element;
mod packing;
mod scalar;

pub use contents::{Contents, Term};
pub use scalar::{Scalar, integer_range};

use crate::ir::{Array, Checks, DType, IrError, Layout, Op, Shape, View, dims, infer};
use element::{Evaluation, for_each_index, inner_dims};

/// The most bytes that one evaluation may make beyond what its operands hold.
const MAX_GROWTH: u64 = 1 << 27;
/// The most operand elements that one evaluation may read: a few seconds' work.
const MAX_STEPS: u64 = 1 << 29;

/// A packed array of these elements, converted to `dtype`.
pub fn array_of(
    dtype: DType,
    dims: impl Into<Vec<u64>>,
    elements: impl IntoIterator<Item = Scalar>,
) -> Array {
    let mut data = Vec::new();
    elements.into_iter().for_each(|element| element.store(dtype, &mut data));
    Array { shape: Layout::new(dtype, dims), data: packing::pack(dtype, data) }
}

/// The elements that an array stores: all of them, in order, if it is packed.
pub fn elements(array: &Array) -> impl Iterator<Item = Scalar> {
    stored(array).map(|bytes| Scalar::load(array.shape.dtype, bytes))
}

fn stored(array: &Array) -> impl Iterator<Item = &[u8]> {
    (0..array.shape.span()).map(|position| packing::element(array, position))
}

/// The one value that fills an array.
pub fn splat(array: &Array) -> Option<Scalar> {
    let mut stored = stored(array);
    let first = stored.next()?;
    stored.all(|other| other == first).then(|| Scalar::load(array.shape.dtype, first))
}

/// The same array with its broadcasts expanded.
pub fn packed(array: &Array) -> Result<Array, IrError> {
    if array.shape.strides.is_empty() {
        return Ok(array.clone());
    }
    let shape = array.shape.packed();
    fill(&Op::View(View::Broadcast { dims: dims![&shape.dims] }), &[array], &shape, &shape)
}

/// An array of any layout as a constant must be: packed, but for the axes on which it repeats.
pub fn normalised(array: Array) -> Result<Array, IrError> {
    infer(&Op::Constant(array.clone()), &[], &mut Checks::default())?;
    let (shape, same) = (&array.shape, Op::View(View::Broadcast { dims: dims![&array.shape.dims] }));
    if layout(&same, &[shape], shape) == *shape { Ok(array) } else { apply(&same, &[&array]) }
}

/// The result of a pure primitive.
pub fn apply(op: &Op, operands: &[&Array]) -> Result<Array, IrError> {
    let shapes: Vec<_> = operands.iter().map(|array| Shape::from(&array.shape)).collect();
    evaluate(op, operands, &infer(op, &shapes.iter().collect::<Vec<_>>(), &mut Checks::default())?)
}

/// The same for one whose shape the caller has inferred.
pub fn evaluate(op: &Op, operands: &[&Array], result: &Shape) -> Result<Array, IrError> {
    let is_fixed = op.extents().iter().all(|extent| !extent.is_free());
    let result = &result
        .fixed()
        .filter(|_| is_fixed)
        .ok_or_else(|| IrError::Invalid(format!("{} depends on a variable", op.name())))?;
    match (op, operands) {
        (Op::Constant(array), _) => Ok(array.clone()),
        (_, [x]) if shares_data(op, &x.shape) => {
            Ok(Array { shape: layout(op, &[&x.shape], result), data: x.data.clone() })
        }
        _ => {
            let layout = layout(op, &operands.iter().map(|array| &array.shape).collect::<Vec<_>>(), result);
            fill(op, operands, result, &layout)
        }
    }
}

/// Whether the result is the operand's very bytes.
pub fn shares_data(op: &Op, operand: &Layout) -> bool {
    op.is_reshape() && operand.strides.is_empty()
}

/// How [`evaluate`] lays the result out: packed, but for the axes on which it is known to repeat.
pub fn layout(op: &Op, operands: &[&Layout], result: &Layout) -> Layout {
    let repeats = |x: &Layout, axis: usize| x.dims[axis] == 1 || x.strides.get(axis) == Some(&0);
    let rank = result.dims.len();
    let aligned_repeats =
        |x: &Layout, axis: usize| (axis + x.dims.len()).checked_sub(rank).is_none_or(|axis| repeats(x, axis));
    let result_repeats = |axis: usize| match (op, operands) {
        _ if op.is_pointwise()
            || matches!(op, Op::View(View::Broadcast { .. }) | Op::View(View::Slice { .. })) =>
        {
            operands.iter().all(|x| aligned_repeats(x, axis))
        }
        (Op::View(View::Transpose { perm }), [x]) => repeats(x, perm[axis]),
        (Op::View(View::Reshape { .. }) | Op::View(View::Window { .. }) | Op::Gather { .. }, [x, ..]) => {
            x.span() == 1
        }
        _ => false,
    };
    let stored: Vec<_> =
        (0..rank).map(|axis| if result_repeats(axis) { 1 } else { result.dims[axis] }).collect();
    if stored == result.dims || result.elements() == 0 {
        return result.packed();
    }
    let strides = Layout::new(result.dtype, &stored[..]).effective_strides();
    let strides = strides.into_iter().zip(stored).map(|(stride, dim)| if dim == 1 { 0 } else { stride });
    Layout { strides: strides.collect(), ..result.packed() }
}

/// How many operand elements go into each element of the result.
pub fn steps_per_element(op: &Op, operands: &[&Layout]) -> u64 {
    inner_dims(op, operands).iter().product()
}

fn fill(op: &Op, operands: &[&Array], result: &Layout, layout: &Layout) -> Result<Array, IrError> {
    let shapes: Vec<_> = operands.iter().map(|array| &array.shape).collect();
    let held = shapes.iter().map(|shape| shape.bytes()).fold(MAX_GROWTH, u64::saturating_add);
    let steps = layout.span().saturating_mul(steps_per_element(op, &shapes));
    if layout.bytes() > held || steps > MAX_STEPS {
        return Err(IrError::TooLarge(format!(
            "a constant of shape {result} is too large to evaluate while compiling"
        )));
    }
    Ok(by_element(op, operands, layout))
}

/// The extents of what a [`layout`] stores.
fn stored_dims(layout: &Layout) -> Vec<u64> {
    let stored = |axis: usize| if layout.strides.get(axis) == Some(&0) { 1 } else { layout.dims[axis] };
    (0..layout.dims.len()).map(stored).collect()
}

/// The definition of a primitive.
fn by_element(op: &Op, operands: &[&Array], layout: &Layout) -> Array {
    let evaluation = Evaluation::new(op, operands, layout.dtype);
    let mut data = Vec::with_capacity(layout.bytes() as usize);
    for_each_index(&stored_dims(layout), |at| evaluation.append(at, &mut data));
    Array { shape: layout.clone(), data: packing::pack(layout.dtype, data) }
}
