//! [`migraphx`], as the first release had it.

use super::records::{Draft, Instruction};
use super::shape::Shape;
pub use crate::migraphx::{
    Encoding, Export, NEWEST_VERSION, OLDEST_VERSION, output_symbol, symbol_entity, unnamed_symbol,
};
use crate::{Bytes, Program, Result, migraphx};

/// A [`migraphx::Opened`] of the first release.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Opened {
    pub draft: Draft,
    pub version: u32,
    pub encoding: Encoding,
    pub notices: Vec<String>,
}

/// As [`migraphx::read`].
pub fn read(file: &Bytes) -> Result<Opened> {
    let migraphx::Opened { builder, version, encoding, notices } = migraphx::read(file)?;
    Ok(Opened { draft: builder.into(), version, encoding, notices })
}

/// As [`migraphx::spell_shape`].
pub fn spell_shape(shape: &Shape) -> String {
    migraphx::spell_shape(&shape.clone().into())
}

/// As [`migraphx::spell_instruction`].
pub fn spell_instruction(program: &Program, instruction: &Instruction) -> Result<String> {
    migraphx::spell_instruction(program, &instruction.clone().into())
}

/// [`migraphx::op`], as the first release had it.
pub mod op {
    use super::Instruction;
    use crate::migraphx::op;
    pub use crate::migraphx::op::{CODE_OBJECT, PARAMETER, RETURN, bare_name};

    /// As [`op::aliased_input`].
    pub fn aliased_input(instruction: &Instruction) -> Option<usize> {
        op::aliased_input(&instruction.clone().into())
    }

    /// As [`op::is_output_parameter`].
    pub fn is_output_parameter(instruction: &Instruction) -> bool {
        op::is_output_parameter(&instruction.clone().into())
    }

    /// As [`op::parameter_name`].
    pub fn parameter_name(instruction: &Instruction) -> Option<&str> {
        op::text(&instruction.attributes, "parameter").filter(|_| instruction.op == PARAMETER)
    }
}
