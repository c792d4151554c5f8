//! What an instruction is for, in either dialect.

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
}
