//! Why the program cannot be as asked.

/// Why operands do not fit a primitive, or a value cannot be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IrError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    /// A value needed at compile time depends on these graph inputs and variables, or on control flow if none.
    #[error("a value that is needed while compiling is only known at run time")]
    NotConstant { inputs: Vec<String>, variables: Vec<String> },
}

impl IrError {
    pub fn unwieldy() -> Self {
        Self::TooLarge(
            "a shape is too complex a formula of the free dimensions; give some of them one value".into(),
        )
    }
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(IrError::Invalid(format!($($message)*)));
        }
    };
}
pub(super) use ensure;
