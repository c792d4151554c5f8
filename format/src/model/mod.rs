//! What a program consists of, whichever file it came from.
//!
//! The types that later versions of the format will extend are opaque or `non_exhaustive`. The others,
//! such as the ids, [`Origin`] and [`Entity`], are complete: what is new about them goes beside them.

mod attachment;
mod attribute;
mod blob;
mod builder;
mod class;
mod classify;
mod code;
mod dim;
mod element;
mod facts;
mod history;
mod ids;
pub(crate) mod named;
mod narrow;
pub mod op;
mod primitive;
mod schedule;
mod sizes;
mod source;
mod tensor;

pub use attachment::{Attachment, AttachmentKind, Extension};
pub use attribute::{Attribute, Attributes};
pub use blob::{Blob, BlobSource};
pub(crate) use blob::{NamedFile, Reference};
pub use builder::Builder;
pub use class::Class;
pub(crate) use code::Sizing;
pub use code::{Code, Geometry, Instruction, Kernel, Launch, Module, ModuleKind, Output};
pub(crate) use dim::Form;
pub use dim::{Arithmetic, Dim, Variable};
pub use element::Element;
pub use facts::{Dialect, Facts, WithoutWeights};
pub use history::{Life, PastInput, Rewrite};
pub use ids::{BlobId, EntityId, InstructionId, KernelId, ModuleId, RewriteId, TensorId, Value};
pub use primitive::Primitive;
pub use schedule::Schedule;
pub use sizes::Sizes;
pub use source::{Entity, EntityKind, Fate, Origin, Role, Tensor};
pub use tensor::{Array, TensorType};
