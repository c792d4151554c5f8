//! Removes what no result depends on.

use crate::ir::{Extent, IrError, Op, Rewriter};
use rustc_hash::FxHashSet;

pub fn run(rewriter: &mut Rewriter) -> Result<(), IrError> {
    let mut needed = FxHashSet::default();
    for id in rewriter.top_level().into_iter().rev() {
        let instruction = &rewriter[id];
        let is_used = instruction.use_count() > 0
            || matches!(instruction.op, Op::Parameter | Op::Return)
            || matches!(instruction.op, Op::Check(_) | Op::Opaque { .. })
                && !rewriter.is_unneeded(&instruction.origins)
            || instruction.sets.iter().any(|variable| needed.contains(variable));
        match (instruction.is_live(), is_used) {
            (true, false) => {
                rewriter.remove_unused(if rewriter.was_evaluated(id) { "used-up" } else { "unused" }, id)
            }
            (true, true) if !rewriter.variables().list().is_empty() => {
                let bodies = instruction.submodules.iter().filter(|_| instruction.op == Op::Dispatch);
                let lines = bodies.flat_map(|&body| rewriter.order(body)).chain([id]);
                needed.extend(Extent::variables_of(lines.flat_map(|line| rewriter[line].extents())));
            }
            _ => {}
        }
    }
    Ok(())
}
