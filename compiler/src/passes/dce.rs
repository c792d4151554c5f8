//! Removes what no result depends on.

use crate::ir::{IrError, Op, Rewriter};

pub fn run(rewriter: &mut Rewriter) -> Result<(), IrError> {
    for id in rewriter.top_level().into_iter().rev() {
        let instruction = &rewriter[id];
        if instruction.is_live()
            && instruction.use_count() == 0
            && !matches!(instruction.op, Op::Parameter | Op::Return)
        {
            rewriter.remove_unused(if rewriter.was_evaluated(id) { "used-up" } else { "unused" }, id);
        }
    }
    Ok(())
}
