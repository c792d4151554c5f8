//! The compiler's own form of a program: SSA over a few primitives, in closed modules.
//!
//! Its types are not those of a file. [`Graph::export`] and [`Graph::lift`] convert.

mod builder;
mod domain;
mod error;
mod export;
mod extent;
mod fate;
mod graph;
mod history;
mod ids;
mod infer;
mod lift;
mod narrow;
mod op;
mod rewriter;
mod spelling;
mod tensor;
mod verify;

pub use builder::{Builder, Named, Stage, Submodule};
pub use domain::{Domain, Runs, as_matrices};
pub use error::IrError;
pub use export::Numbering;
pub(crate) use extent::dims;
pub use extent::{Arithmetic, Axes, Check, Checks, Demand, Extent, Variables, volume};
pub use graph::Graph;
pub use ids::{InstructionId, Value, result_of};
pub use infer::{MAX_LENGTH, broadcast_dims, check_limits, infer};
pub use narrow::NarrowFloat;
pub use op::{Binary, Compare, Kind, Op, Reduction, Unary, View, start_range};
pub use rewriter::{Outline, Patch, Rewriter};
pub use tensor::{Array, DType, Layout, Shape};
pub use verify::verify;
