//! What can go wrong with a program file.

use std::{
    io,
    path::{Path, PathBuf},
};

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
        source: io::Error,
    },
    /// The file could not be written. What was there before is untouched.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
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
    Output(#[from] io::Error),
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
    /// The values of a weight are needed, and the file does not hold them.
    #[error("the program was stripped of its weights")]
    WithoutWeights,
    /// The file may be valid, but this process may not take the memory that it needs.
    #[error("out of memory: there is no room for {bytes} more bytes")]
    OutOfMemory {
        /// How much was asked for.
        bytes: u64,
    },
    /// A bare code object or an offload bundle is cut short or damaged. Holds which, and how.
    #[error("damaged {0}")]
    DamagedCode(String),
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
    /// A mapped file got other contents.
    #[error("{} was overwritten while it was open", path.display())]
    Overwritten {
        /// The file.
        path: PathBuf,
    },
}

/// The kind of a failure. Every error of mxray's crates has one, and the command's exit status follows from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Category {
    /// Nothing is what was asked for.
    NoMatch,
    /// The request is malformed, or does not fit the input.
    Usage,
    /// The input is unreadable, damaged or invalid.
    Invalid,
    /// The input may be valid, but needs something that this version or this machine lacks.
    Unsupported,
    /// The output could not be written.
    Output,
    /// The reader of the output has gone, as `head` does when it has seen enough.
    Closed,
    /// A device, a tool or mxray itself failed.
    Failed,
    /// The caller asked for the work to stop.
    Interrupted,
}

impl Category {
    /// The kind of a failure to write to a stream.
    pub fn of_output(error: &io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::Closed } else { Self::Output }
    }
}

/// The first release's coarser form of [`Category`].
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
    /// What kind of failure it is.
    pub fn category(&self) -> Category {
        match self {
            Self::Read { source, .. } if source.kind() == io::ErrorKind::OutOfMemory => Category::Unsupported,
            Self::Read { .. }
            | Self::Truncated { .. }
            | Self::Overwritten { .. }
            | Self::Damaged { .. }
            | Self::Syntax { .. }
            | Self::Invalid(_)
            | Self::DamagedCode(_)
            | Self::DamagedMxr { .. } => Category::Invalid,
            Self::NewerVersion { .. }
            | Self::Unsupported(_)
            | Self::WithoutWeights
            | Self::OutOfMemory { .. } => Category::Unsupported,
            Self::ReplacesInput { .. } => Category::Usage,
            Self::Write { .. } => Category::Output,
            Self::Output(error) => Category::of_output(error),
        }
    }

    /// The first release's form of [`category`](Self::category).
    pub fn kind(&self) -> ErrorKind {
        match self.category() {
            Category::Invalid => ErrorKind::Input,
            Category::Unsupported => ErrorKind::Unsupported,
            _ => ErrorKind::Output,
        }
    }

    /// The file that could not be read or written, which the message names.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Read { path, .. } | Self::Write { path, .. } | Self::ReplacesInput { path, .. } => {
                Some(path)
            }
            _ => None,
        }
    }

    pub(crate) fn damaged(section: &str, problem: impl Into<String>) -> Self {
        Self::Damaged { section: section.to_owned(), problem: problem.into() }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
