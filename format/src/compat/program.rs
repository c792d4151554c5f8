//! The functions and methods that take or give the first release's records.

use super::records::{Draft, Instruction, Kernel, Meta, Tensor};
use super::sizings;
use crate::model::{
    Builder, Class, Dialect, Entity, EntityId, Facts, InstructionId, KernelId, Module, ModuleId, Rewrite,
    RewriteId, TensorId,
};
use crate::{Bytes, Error, Program, Result, WriteOptions, text};
use std::io::{Seek, Write};
use std::path::Path;

macro_rules! getters {
    ($($method:ident: $id:ident => $record:ident,)*) => {$(
        /// As [`get`](Self::get).
        pub fn $method(&self, id: $id) -> Result<$record> {
            self.get(id).map(Into::into)
        }
    )*};
}

/// The first release's methods.
impl Program {
    getters! {
        module: ModuleId => Module,
        kernel: KernelId => Kernel,
        entity: EntityId => Entity,
        tensor: TensorId => Tensor,
        rewrite: RewriteId => Rewrite,
    }

    /// As [`get`](Self::get), but a launch has the size of the first target. One that a run decides is refused.
    pub fn instruction(&self, id: InstructionId) -> Result<Instruction> {
        let instruction = self.get(id)?;
        if instruction.launch.as_ref().is_some_and(|launch| sizings::fixed_sizes(launch).is_none()) {
            return Err(Error::Unsupported(format!(
                "only `Program::get` has room for the launch of instruction {id}"
            )));
        }
        Ok(instruction.into())
    }

    /// As [`facts`](Self::facts).
    pub fn meta(&self) -> &Meta {
        let meta = self.derived().get_or_init(|| Box::new(Meta::from(self.facts().clone())));
        meta.downcast_ref().expect("nothing else is derived from a program")
    }

    /// As [`build`](Self::build).
    pub fn from_draft(draft: Draft) -> Result<Self> {
        Self::build(draft.into())
    }

    /// As [`to_builder`](Self::to_builder), but a program that needs version 3 of the format is refused.
    /// [Schedules](crate::model::Schedule), which only explain, are left out. Launch sizes that differ by target
    /// become an extension, `mxray.sizings`, which must be kept for any target but the first to run.
    pub fn to_draft(&self) -> Result<Draft> {
        self.to_builder().and_then(whole_draft)
    }
}

impl Draft {
    /// As [`Builder::save`].
    pub fn save(&self, path: &Path, options: &WriteOptions) -> Result<u64> {
        Builder::from(self.clone()).save(path, options)
    }

    /// As [`Builder::to_bytes`].
    pub fn to_bytes(&self, options: &WriteOptions) -> Result<Bytes> {
        Builder::from(self.clone()).to_bytes(options)
    }

    /// As [`Builder::write`].
    pub fn write(&self, out: &mut (impl Write + Seek), options: &WriteOptions) -> Result<u64> {
        Builder::from(self.clone()).write(out, options)
    }

    /// As [`Builder::strip`].
    pub fn strip(&mut self) {
        let mut builder = Builder::from(std::mem::take(self));
        builder.strip();
        *self = builder.into();
    }
}

impl Meta {
    /// As [`Facts::find_pass`].
    pub fn find_pass(&self, name: &str) -> Option<u32> {
        Facts::from(self.clone()).find_pass(name)
    }
}

impl Class {
    /// As [`Instruction::class`](crate::model::Instruction::class).
    pub fn of(instruction: &Instruction, dialect: Dialect) -> Self {
        Self::of_operator(&instruction.op, dialect)
    }
}

/// As [`text::read`].
pub fn parse(text: &str, folder: &Path) -> Result<Draft> {
    text::read(text, folder).and_then(whole_draft)
}

/// A draft is there to be written again, so it must lose nothing that a run needs.
fn whole_draft(mut builder: Builder) -> Result<Draft> {
    sizings::set_aside(&mut builder);
    match builder.needs_version_3() {
        Some(what) => Err(Error::Unsupported(format!("a `Draft` has no room for {what}; use a `Builder`"))),
        None => Ok(builder.into()),
    }
}

/// [`model::op`](crate::model::op), as the first release had it.
pub mod op {
    pub use crate::model::op::*;
    use crate::model::{Class, Dialect};

    /// Whether a primitive only changes how its operand is indexed.
    pub fn is_view(op: &str) -> bool {
        Class::of_operator(op, Dialect::Mxray) == Class::View
    }
}
