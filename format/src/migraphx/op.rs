//! MIGraphX's operators, as far as following data through a program needs them. See also [`Class`].

use crate::Class;
use crate::model::{Attribute, Attributes, Dialect, Instruction};

/// A module's argument, named by the attribute `parameter`.
pub const PARAMETER: &str = "@param";
/// Ends a module. Its operands are the module's results.
pub const RETURN: &str = "@return";
/// Launches a kernel that the file holds.
pub const CODE_OBJECT: &str = "gpu::code_object";
/// Stands in for a value that a part of a print uses, but does not show. MIGraphX has no such operator.
pub const ABSENT: &str = "@absent";
/// The attribute with a literal's values as they were printed. Six digits do not give its data.
pub(super) const PRINTED_VALUES: &str = "printed";
/// The attribute with a printed instruction's target, unless that is the first.
pub(super) const TARGET_ID: &str = "target_id";
pub(super) const COMMENT: &str = "@comment";
pub(super) const LITERAL: &str = "@literal";
pub(super) const COPY_LITERAL: &str = "hip::hip_copy_literal";
pub(super) const GPU_LITERAL: &str = "gpu::literal";
pub(super) const LOAD: &str = "load";
pub(super) const ARENA: &str = "hip::hip_allocate_memory";

/// An operator's name without its target: `gemm` for `gpu::gemm`.
pub fn bare_name(op: &str) -> &str {
    op.rsplit("::").next().unwrap_or(op)
}

/// The position of the operand whose memory an instruction's result is: what a view looks at, or the
/// buffer that work on a GPU fills.
pub fn aliased_input(instruction: &Instruction) -> Option<usize> {
    let (op, count) = (instruction.op.as_str(), instruction.inputs.len());
    let last = count.checked_sub(1)?;
    match instruction.class(Dialect::Migraphx) {
        Class::View => Some(0),
        Class::Buffer => (op == LOAD).then_some(0),
        _ if op == CODE_OBJECT => {
            let position = integer(instruction, "output_arg").unwrap_or(-1);
            let position = if position < 0 { position + count as i128 } else { position };
            usize::try_from(position).ok().filter(|&position| position < count)
        }
        // Without a destination, these allocate one.
        _ if matches!(op, "hip::copy_to_gpu" | "hip::copy_from_gpu") && last == 0 => None,
        Class::Kernel | Class::Control
            if ["gpu::", "hip::", "dnnl::"].iter().any(|it| op.starts_with(it)) =>
        {
            Some(last)
        }
        _ => None,
    }
}

/// Whether a parameter is the memory for one of its module's results, not an input.
pub fn is_output_parameter(instruction: &Instruction) -> bool {
    parameter_name(instruction).is_some_and(|name| name.contains("#output_"))
}

/// The name that a parameter has in its module.
pub fn parameter_name(instruction: &Instruction) -> Option<&str> {
    text(&instruction.attributes, "parameter").filter(|_| instruction.op == PARAMETER)
}

/// The length of the code object that an instruction launches, which a print tells too.
pub fn code_length(instruction: &Instruction) -> Option<u64> {
    integer(instruction, "code_object")?.try_into().ok()
}

pub(super) fn attribute<'a>(attributes: &'a Attributes, key: &str) -> Option<&'a Attribute> {
    attributes.iter().find(|(name, _)| name == key).map(|(_, value)| value)
}

pub(crate) fn text<'a>(attributes: &'a Attributes, key: &str) -> Option<&'a str> {
    match attribute(attributes, key)? {
        Attribute::Text(text) => Some(text),
        _ => None,
    }
}

pub(super) fn integer(instruction: &Instruction, key: &str) -> Option<i128> {
    match *attribute(&instruction.attributes, key)? {
        Attribute::Int(number) => Some(number),
        Attribute::Float(number) if number.fract() == 0.0 => Some(number as i64 as i128),
        _ => None,
    }
}
