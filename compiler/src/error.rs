//! Why a model did not compile.

use mxray_format::Category;

/// A failure to read or compile a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is unreadable, damaged, contradicts itself or is past a limit.
    #[error("{0}")]
    Invalid(String),
    /// The input is valid, but needs something that this compiler lacks.
    #[error("{0}")]
    Unsupported(String),
    /// The options do not fit the model.
    #[error("{0}")]
    Usage(String),
    /// The compiler contradicted itself.
    #[error("internal error: {0}")]
    Internal(String),
    /// A file could not be read, or a program not be formed.
    #[error(transparent)]
    Format(#[from] mxray_format::Error),
    /// LLVM is missing, lacks a target or failed.
    #[error(transparent)]
    Llvm(#[from] mxray_llvm::Error),
}

impl Error {
    /// What kind of failure it is.
    pub fn category(&self) -> Category {
        match self {
            Self::Invalid(_) => Category::Invalid,
            Self::Unsupported(_) => Category::Unsupported,
            Self::Usage(_) => Category::Usage,
            Self::Internal(_) => Category::Failed,
            Self::Format(error) => error.category(),
            // A code object that the compiler cannot read is one that it has just made.
            Self::Llvm(mxray_llvm::Error::Damaged(_)) => Category::Failed,
            Self::Llvm(error) => error.category(),
        }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
