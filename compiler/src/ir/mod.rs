//! The compiler's own form of a program: SSA over a few primitives, in closed modules.

mod builder;
mod export;
mod fate;
mod graph;
mod infer;
mod lift;
mod op;
mod rewriter;
mod verify;

pub use builder::{Builder, Named, Submodule, packed_shape};
pub use export::Numbering;
pub use graph::{Graph, Instruction, result_of};
pub use infer::{IrError, broadcast_dims, check_limits, infer};
pub use op::{Binary, Compare, Op, Reduction, Unary, start_range};
pub use rewriter::{Outline, Rewriter};
pub use verify::verify;
