//! Primitives on tensors of a run's size.

use super::{by_element, layout};
use crate::ir::{Array, DType, Layout, Op};

/// The result of a pure primitive whose shape has been inferred.
pub fn compute(op: &Op, operands: &[&Array], result: &Layout) -> Array {
    let shapes: Vec<_> = operands.iter().map(|array| &array.shape).collect();
    by_element(op, operands, &layout(op, &shapes, result))
}

/// The same values as another type.
pub fn converted(array: &Array, to: DType) -> Array {
    if array.shape.dtype == to {
        return array.clone();
    }
    compute(&Op::Convert { to }, &[array], &Layout::new(to, &array.shape.dims[..]))
}

/// The nearest values that `f16` or `bf16` has, as `f32`.
pub fn rounded(array: &Array, half: DType) -> Array {
    converted(&converted(array, half), DType::F32)
}
