//! What can go wrong with a program file.

use std::path::PathBuf;

/// A failure to read or write a program.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be opened.
    #[error("cannot read {}: {source}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// The contents contradict each other.
    #[error("invalid program: {0}")]
    Invalid(String),
    /// The file may be valid, but what is asked cannot be done with it.
    #[error("{0}")]
    Unsupported(String),
    /// A MIGraphX file is cut short or damaged.
    #[error("damaged MIGraphX file: at byte {offset}, {place}: {reason}")]
    DamagedMxr {
        /// Where in the file.
        offset: u64,
        /// Where in the program: the instruction and its module, if it is inside one.
        place: String,
        /// What is wrong.
        reason: String,
    },
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
