//! The compiler's own form of a program: SSA over a few primitives, in closed modules.

mod builder;
mod graph;
mod infer;
mod op;
mod verify;

pub use builder::{Builder, Named, Submodule, packed_shape};
pub use graph::{Graph, Instruction, result_of};
pub use infer::{IrError, broadcast_dims};
pub use op::{Binary, Compare, Op, Reduction, Unary};
pub use verify::verify;
