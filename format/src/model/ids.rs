//! Typed positions in a program's tables.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The id of the item at this position. One that does not fit names no item.
            pub fn at(index: usize) -> Self {
                Self(u32::try_from(index).unwrap_or(u32::MAX))
            }

            /// The position that this id names.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids! {
    /// Names a module. The main module is 0.
    ModuleId,
    /// Names an instruction, uniquely in its file.
    InstructionId,
    /// Names a kernel.
    KernelId,
    /// Names a weight, a code object or an attachment's contents.
    BlobId,
    /// Names a node, initializer, input or output of the source graph.
    EntityId,
    /// Names a tensor of the source graph.
    TensorId,
    /// Names a rewrite, and so a moment of the compilation. The import is 0.
    RewriteId,
}

/// One result of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value {
    /// The instruction that makes it.
    pub instruction: InstructionId,
    /// Which of its results.
    pub result: u32,
}
