//! Runs the loops of pointwise primitives over operands of any layout. What repeats is computed once.

use super::buffer::{BLOCK, Buffer, in_pieces};
use super::loops::{self, Loop};
use super::strided::Strided;
use crate::eval::{layout, stored_dims};
use crate::ir::{Array, DType, Layout, Op};
use mxray_format::Bytes;

pub fn computed(op: &Op, operands: &[&Array], result: &Layout) -> Option<Array> {
    let each = loops::of(op, operands.last()?.shape.dtype)?;
    let shapes: Vec<_> = operands.iter().map(|array| &array.shape).collect();
    Some(run(&each, operands, layout(op, &shapes, result)))
}

/// The same values as another type.
pub fn converted(array: &Array, to: DType) -> Array {
    if array.shape.dtype == to {
        return array.clone();
    }
    match loops::conversion(array.shape.dtype, to) {
        Some(each) => mapped(&each, array, to),
        None => converted(&converted(array, DType::F32), to),
    }
}

/// The nearest values that `f16` or `bf16` has, as `f32`.
pub fn rounded(array: &Array, half: DType) -> Array {
    let single = converted(array, DType::F32);
    if array.shape.dtype == half { single } else { mapped(&loops::rounding(half), &single, DType::F32) }
}

/// The result is never more elements than `array` stores, nor than it shows.
fn mapped(each: &Loop, array: &Array, to: DType) -> Array {
    let (shape, span) = (Layout { dtype: to, ..array.shape.clone() }, array.shape.span());
    if span == 0 {
        return Array { shape, data: Bytes::new() };
    }
    let shown = layout(&Op::Convert { to }, &[&array.shape], &shape.packed());
    if shown.span() < span {
        return run(each, &[array], shown);
    }
    let stored = Array { shape: Layout::new(array.shape.dtype, [span]), data: array.data.clone() };
    Array { shape, data: run(each, &[&stored], Layout::new(to, [span])).data }
}

fn run(each: &Loop, operands: &[&Array], result: Layout) -> Array {
    let (dims, size, mut out) =
        (stored_dims(&result), result.dtype.size() as usize, Buffer::holding(&result));
    let operands: Vec<_> = operands.iter().map(|array| Strided::broadcast(array, &dims)).collect();
    in_pieces(out.bytes(), size, BLOCK, 1, &|start, out, scratch| {
        let mut blocks = [&[][..]; 3];
        for ((block, operand), scratch) in blocks.iter_mut().zip(&operands).zip(scratch) {
            *block = operand.read(start, out.len() / size, scratch);
        }
        each(&blocks, out);
    });
    out.into_array(result)
}
