//! What an instruction is for, in either dialect.

use crate::{Dialect, Instruction, op};

/// The broad kinds of instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Class {
    /// Does work at run time: a dispatch, a line of its body, a library call or a copy. An operator
    /// that we have never heard of is taken to be one.
    Kernel,
    /// Runs submodules: a branch or a loop.
    Control,
    /// Shows its operand's memory in another way.
    View,
    /// Data known at compile time.
    Constant,
    /// An argument of its module.
    Parameter,
    /// Memory for another instruction to write into.
    Buffer,
    /// A return, a synchronisation or other housekeeping.
    Other,
}

impl Class {
    /// The class of an instruction of this dialect.
    pub fn of(instruction: &Instruction, dialect: Dialect) -> Self {
        match dialect {
            Dialect::Mxray => Self::of_ours(&instruction.op),
            Dialect::Migraphx => Self::of_migraphx(instruction),
        }
    }

    /// The word for it in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Control => "control",
            Self::View => "view",
            Self::Constant => "constant",
            Self::Parameter => "parameter",
            Self::Buffer => "buffer",
            Self::Other => "other",
        }
    }

    fn of_ours(name: &str) -> Self {
        match name {
            op::IF | op::LOOP => Self::Control,
            op::CONSTANT => Self::Constant,
            op::PARAMETER => Self::Parameter,
            op::RETURN => Self::Other,
            _ if op::is_view(name) => Self::View,
            _ => Self::Kernel,
        }
    }

    fn of_migraphx(instruction: &Instruction) -> Self {
        let name = instruction.op.as_str();
        match name.strip_prefix("ref::").unwrap_or(name) {
            "if" | "loop" | "gpu::loop" | "select_module" | "run_on_target" => Self::Control,
            "@literal" | "hip::hip_copy_literal" | "gpu::literal" | "cpu::literal" => Self::Constant,
            "@param" => Self::Parameter,
            "load"
            | "allocate"
            | "hip::allocate"
            | "hip::hip_allocate_memory"
            | "cpu::allocate"
            | "cpu::preallocate" => Self::Buffer,
            "as_shape"
            | "broadcast"
            | "broadcast_for_dot"
            | "broadcast_with_dims"
            | "flatten"
            | "get_tuple_elem"
            | "hip::sync_stream"
            | "identity"
            | "multibroadcast"
            | "reshape"
            | "reshape_lazy"
            | "scalar"
            | "slice"
            | "squeeze"
            | "step"
            | "transpose"
            | "unsqueeze" => Self::View,
            "@return" | "@comment" | "@outline" | "undefined" | "gpu::set_stream" | "gpu::record_event"
            | "gpu::wait_event" => Self::Other,
            name if name.starts_with("check_context::") => Self::Other,
            _ => Self::Kernel,
        }
    }
}
