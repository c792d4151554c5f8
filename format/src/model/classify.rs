//! The class of each operator.

use super::class::Class;
use super::code::Instruction;
use super::facts::Dialect;
use super::primitive::Primitive;

impl Instruction {
    /// What it is for, as an instruction of this dialect.
    pub fn class(&self, dialect: Dialect) -> Class {
        Class::of_operator(&self.op, dialect)
    }
}

impl Class {
    pub(crate) fn of_operator(name: &str, dialect: Dialect) -> Self {
        match dialect {
            Dialect::Mxray => Primitive::from_name(name).map_or(Self::Kernel, Primitive::class),
            Dialect::Migraphx => Self::of_migraphx(name),
        }
    }

    fn of_migraphx(name: &str) -> Self {
        match name.strip_prefix("ref::").unwrap_or(name) {
            "if" | "loop" | "gpu::loop" | "select_module" | "run_on_target" => Self::Control,
            "@literal" | "hip::hip_copy_literal" | "gpu::literal" | "cpu::literal" => Self::Constant,
            "@param" | "@absent" => Self::Parameter,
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
