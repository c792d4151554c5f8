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
    /// The file could not be written. What was there before is untouched.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// The file was not written, because it is one of the process's [inputs](crate::inputs).
    #[error("cannot write {}: that would replace {role}, {}", path.display(), input.display())]
    ReplacesInput {
        /// The file, as it was to be written.
        path: PathBuf,
        /// The same file, as it was read.
        input: PathBuf,
        /// What it is to the user.
        role: &'static str,
    },
    /// A mapped file lost its end.
    #[error("{} was truncated while it was open", path.display())]
    Truncated {
        /// The file.
        path: PathBuf,
    },
    /// A writer that the caller supplied failed.
    #[error("cannot write the output: {0}")]
    Output(#[from] std::io::Error),
    /// A program file is not as it was written.
    #[error("damaged file: {section}: {problem}")]
    Damaged {
        /// The part that is damaged: `header`, `section table` or a section's name.
        section: String,
        /// What is wrong.
        problem: String,
    },
    /// A program file is of a later version than this crate knows.
    #[error(
        "the file has format version {version} and was written by {writer}; this mxray reads versions 1 to {}, \
         so install a newer one",
        crate::VERSION
    )]
    NewerVersion {
        /// The file's version.
        version: u32,
        /// The program that wrote it.
        writer: String,
    },
    /// A program's text breaks the grammar.
    #[error("line {line}, column {column}: {problem}")]
    Syntax {
        /// The line, from 1.
        line: usize,
        /// The character in it, from 1.
        column: usize,
        /// What is wrong.
        problem: String,
    },
    /// The contents contradict each other.
    #[error("invalid program: {0}")]
    Invalid(String),
    /// The file may be valid, but what is asked cannot be done with it.
    #[error("{0}")]
    Unsupported(String),
    /// The file may be valid, but this process may not take the memory that it needs.
    #[error("out of memory: there is no room for {bytes} more bytes")]
    OutOfMemory {
        /// How much was asked for.
        bytes: u64,
    },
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

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The input is unreadable, damaged or invalid.
    Input,
    /// The input may be valid, but needs something that this version or this machine cannot do.
    Unsupported,
    /// The output could not be written.
    Output,
}

impl Error {
    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Write { .. } | Self::ReplacesInput { .. } | Self::Output(_) => ErrorKind::Output,
            Self::NewerVersion { .. } | Self::Unsupported(_) | Self::OutOfMemory { .. } => {
                ErrorKind::Unsupported
            }
            Self::Read { source, .. } if source.kind() == std::io::ErrorKind::OutOfMemory => {
                ErrorKind::Unsupported
            }
            _ => ErrorKind::Input,
        }
    }

    pub(crate) fn damaged(section: &str, problem: impl Into<String>) -> Self {
        Self::Damaged { section: section.to_owned(), problem: problem.into() }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
