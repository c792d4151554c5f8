//! Primitives on tensors of a run's size, in typed loops and on several threads.
//!
//! The tests hold each path to the definition in `element.rs`, which also computes whatever has no path here.
//! Sums and functions may differ from it in their last bits, and from machine to machine, so nothing is folded here.

mod buffer;
mod copies;
mod loops;
mod matrix;
mod pointwise;
mod products;
mod reductions;
mod strided;
#[cfg(test)]
mod tests;

pub use pointwise::{converted, rounded};

use super::{by_element, layout};
use crate::ir::{Array, Layout, Op};

/// The result of a pure primitive whose shape has been inferred. It may have strides, and share an operand's bytes.
pub fn compute(op: &Op, operands: &[&Array], result: &Layout) -> Array {
    in_bulk(op, operands, result).unwrap_or_else(|| {
        let shapes: Vec<_> = operands.iter().map(|array| &array.shape).collect();
        by_element(op, operands, &layout(op, &shapes, result))
    })
}

fn in_bulk(op: &Op, operands: &[&Array], result: &Layout) -> Option<Array> {
    match (op, operands) {
        _ if result.elements() == 0 => None,
        (Op::Iota { .. }, []) => Some(copies::iota(result)),
        (Op::Pad { low, gaps, .. }, [x, fill]) => Some(copies::padded(x, fill, low, gaps, result)),
        (Op::Concat { axis }, parts) => Some(copies::joined(parts, *axis, result)),
        (Op::View(view), [x]) => Some(copies::viewed(x, view, result)),
        (Op::SliceAt { steps, dims }, [x, starts]) => Some(copies::sliced(x, starts, steps, dims, result)),
        _ if operands.iter().any(|array| array.shape.elements() == 0) => None,
        (Op::Gather { axis }, [x, indices]) => copies::gathered(x, indices, *axis, result),
        (Op::Convert { to }, [x]) => Some(converted(x, *to)),
        (Op::Bitcast { to }, [x]) => {
            Some(Array { shape: Layout { dtype: *to, ..x.shape.clone() }, data: x.data.clone() })
        }
        (Op::Reduce { kind, axes }, [x]) => reductions::reduced(x, *kind, axes, result),
        (Op::Dot { .. } | Op::Convolution { .. }, [a, b]) => products::product(op, a, b, result),
        _ => pointwise::computed(op, operands, result),
    }
}
