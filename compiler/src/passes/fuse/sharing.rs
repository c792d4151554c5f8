//! Keeps dispatches that differ in a number alone from each having a kernel of their own.
//!
//! A slice's start and a scalar constant are compiled into the kernel that uses them. Where a model
//! has many of them in the same place, as in a Split into a thousand parts, they become arguments.

use crate::eval::{Scalar, array_of};
use crate::ir::{DType, Graph, InstructionId, IrError, Op, Rewriter, View, result_of};
use mxray_format::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;

/// Up to this many different numbers in one place each get a kernel.
const MAX_VARIANTS: usize = 16;

/// Gives each of many slices that differ in their starts alone those starts as an operand.
pub fn pass_starts(rewriter: &mut Rewriter) -> Result<(), IrError> {
    let slices = rewriter.top_level().into_iter().filter_map(|id| {
        let Op::View(View::Slice { starts, steps, dims }) = rewriter[id].op.clone() else { return None };
        let source = rewriter.shape(rewriter[id].inputs[0]).clone();
        let (at, starts) =
            (Op::SliceAt { steps, dims }, starts.iter().map(|it| it.fixed()).collect::<Option<Vec<_>>>()?);
        (source.elements() != 0 && rewriter.shape(result_of(id)).elements() != 0)
            .then(|| ((at.clone(), source), starts.clone(), (id, at, starts)))
    });
    for (id, op, starts) in varied(slices.collect()) {
        let starts = array_of(DType::I64, [starts.len() as u64], starts.into_iter().map(Scalar::from));
        let source = rewriter[id].inputs[0];
        let mut patch = rewriter.patch("pass-starts");
        let starts = patch.derive(&[id], Op::Constant(starts), &[])?;
        let slice = patch.derive(&[id], op, &[source, starts])?;
        patch.replace(result_of(id), slice)?;
    }
    Ok(())
}

/// The scalar constants that kernels should read from memory.
pub fn passed_scalars(graph: &Graph, order: &[InstructionId]) -> FxHashSet<InstructionId> {
    let mut uses = Vec::new();
    for user in order.iter().map(|&id| &graph[id]).filter(|user| user.op.is_pure()) {
        for (slot, &input) in user.inputs.iter().enumerate() {
            if let Some(number) = scalar(graph, input.instruction) {
                // A `concat` treats all its operands alike.
                let slot = if matches!(user.op, Op::Concat { .. }) { 0 } else { slot };
                uses.push(((&user.op, slot, &user.results[0].shape), number, input.instruction));
            }
        }
    }
    varied(uses).into_iter().collect()
}

/// The one element that a constant stores.
pub fn scalar(graph: &Graph, id: InstructionId) -> Option<&Bytes> {
    let array = graph[id].op.as_constant()?;
    (array.shape.span() == 1).then_some(&array.data)
}

/// Of items that each have a place and a number, those in a place that has too many different numbers.
fn varied<P: Eq + Hash, N: Eq + Hash, T>(items: Vec<(P, N, T)>) -> Vec<T> {
    let mut numbers: FxHashMap<&P, FxHashSet<&N>> = FxHashMap::default();
    for (place, number, _) in &items {
        numbers.entry(place).or_default().insert(number);
    }
    let is_varied: Vec<_> = items.iter().map(|(place, ..)| numbers[place].len() > MAX_VARIANTS).collect();
    items.into_iter().zip(is_varied).filter_map(|((.., item), is_varied)| is_varied.then_some(item)).collect()
}
