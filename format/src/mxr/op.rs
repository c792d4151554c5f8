//! What MIGraphX's operators are for, as far as following data through a program needs it.

use crate::{Attribute, Instruction};

/// A module's argument, named by the attribute `parameter`.
pub const PARAMETER: &str = "@param";
/// Ends a module. Its operands are the module's results.
pub const RETURN: &str = "@return";
/// Launches a kernel that the file holds.
pub const CODE_OBJECT: &str = "gpu::code_object";
pub(super) const LITERAL: &str = "@literal";
pub(super) const COPY_LITERAL: &str = "hip::hip_copy_literal";
pub(super) const GPU_LITERAL: &str = "gpu::literal";
pub(super) const LOAD: &str = "load";
pub(super) const ARENA: &str = "hip::hip_allocate_memory";

/// What an instruction is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A module's argument.
    Parameter,
    /// Data known at compile time.
    Constant,
    /// Its first operand's values, unchanged, under another shape or on another device.
    View,
    /// Memory for another instruction to fill.
    Buffer,
    /// Computes something at run time: a kernel, a library call, control flow, or an unknown operator.
    Work,
    /// Ends a module.
    Return,
    /// Checks, comments and scheduling, which make no value.
    Bookkeeping,
}

/// An operator's name without its target: `gemm` for `gpu::gemm`.
pub fn bare_name(op: &str) -> &str {
    op.rsplit("::").next().unwrap_or(op)
}

/// What an operator is for.
pub fn class(op: &str) -> Class {
    match bare_name(op) {
        PARAMETER => Class::Parameter,
        RETURN => Class::Return,
        LITERAL | "hip_copy_literal" | "literal" => Class::Constant,
        LOAD | "hip_allocate_memory" | "allocate" | "preallocate" => Class::Buffer,
        "reshape" | "reshape_lazy" | "slice" | "step" | "transpose" | "broadcast" | "multibroadcast"
        | "squeeze" | "unsqueeze" | "flatten" | "scalar" | "as_shape" | "identity" | "get_tuple_elem"
        | "sync_stream" | "copy_to_gpu" | "copy_from_gpu" => Class::View,
        "@comment" | "@outline" | "undefined" | "set_stream" | "record_event" | "wait_event" => {
            Class::Bookkeeping
        }
        _ if op.starts_with("check_context") => Class::Bookkeeping,
        _ => Class::Work,
    }
}

/// The position of the operand whose memory an instruction's result is: what a view looks at, or the
/// buffer that work on a GPU fills.
pub fn aliased_input(instruction: &Instruction) -> Option<usize> {
    let (op, count) = (instruction.op.as_str(), instruction.inputs.len());
    let last = count.checked_sub(1)?;
    match class(op) {
        Class::View if op.starts_with("hip::copy_") => (last > 0).then_some(last),
        Class::View => Some(0),
        Class::Buffer => (op == LOAD).then_some(0),
        Class::Work if op == CODE_OBJECT => {
            let position = integer(instruction, "output_arg").unwrap_or(-1);
            let position = if position < 0 { position + count as i128 } else { position };
            usize::try_from(position).ok().filter(|&position| position < count)
        }
        Class::Work if ["gpu::", "hip::", "dnnl::"].iter().any(|target| op.starts_with(target)) => Some(last),
        _ => None,
    }
}

/// Whether a parameter is the memory for one of its module's results, not an input.
pub fn is_output_parameter(instruction: &Instruction) -> bool {
    parameter_name(instruction).is_some_and(|name| name.contains("#output_"))
}

/// The name that a parameter has in its module.
pub fn parameter_name(instruction: &Instruction) -> Option<&str> {
    text(instruction, "parameter").filter(|_| instruction.op == PARAMETER)
}

fn attribute<'a>(instruction: &'a Instruction, key: &str) -> Option<&'a Attribute> {
    instruction.attributes.iter().find(|(name, _)| name == key).map(|(_, value)| value)
}

pub(super) fn text<'a>(instruction: &'a Instruction, key: &str) -> Option<&'a str> {
    match attribute(instruction, key)? {
        Attribute::Text(text) => Some(text),
        _ => None,
    }
}

pub(super) fn integer(instruction: &Instruction, key: &str) -> Option<i128> {
    match *attribute(instruction, key)? {
        Attribute::Int(number) => Some(number),
        Attribute::Float(number) if number.fract() == 0.0 => Some(number as i64 as i128),
        _ => None,
    }
}
