//! Why a question has no answer.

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

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
