//! Why a question has no answer.

use mxray_format::{Category, code::Damage};

/// A failure of a query or a report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program is damaged or invalid.
    #[error(transparent)]
    Format(#[from] mxray_format::Error),
    /// A code object is damaged, or LLVM is missing or failed.
    #[error(transparent)]
    Code(#[from] mxray_llvm::Error),
    /// The program under the debugger could not run.
    #[error(transparent)]
    Run(#[from] mxray_runtime::Error),
    /// Nothing is what was asked for.
    #[error("{0}")]
    NoMatch(String),
    /// The question is not well formed.
    #[error("{0}")]
    Malformed(String),
    /// A model is not the one that the program was compiled from.
    #[error("{0}")]
    Misfit(String),
    /// A profiler's trace cannot be understood.
    #[error("{0}")]
    Trace(String),
    /// A file changed while it was being read.
    #[error("{0}")]
    Changed(String),
    /// A report could not be written.
    #[error(transparent)]
    Write(#[from] std::io::Error),
}

impl Error {
    /// What kind of failure it is.
    pub fn category(&self) -> Category {
        match self {
            Self::Format(error) => error.category(),
            Self::Code(error) => error.category(),
            Self::Run(error) => error.category(),
            Self::Write(error) => Category::of_output(error),
            Self::NoMatch(_) => Category::NoMatch,
            Self::Malformed(_) => Category::Usage,
            Self::Misfit(_) | Self::Trace(_) | Self::Changed(_) => Category::Invalid,
        }
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::Code(damage.into())
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
