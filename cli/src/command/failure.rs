//! Why a command did not succeed, and the exit status that says so.

use mxray::{Category, Error};
use std::{fmt::Display, path::Path};

/// The exit statuses that scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Nothing went wrong: the reader of our output has seen enough.
    Done = 0,
    /// The answer is no: nothing matches, files differ, a check failed.
    No = 1,
    /// The command line is wrong.
    Usage = 2,
    /// The input is unreadable, damaged or invalid.
    Invalid = 3,
    /// The input is valid, but this version or this machine cannot handle it.
    Unsupported = 4,
    /// Anything else.
    Other = 5,
}

impl From<Category> for Status {
    fn from(category: Category) -> Self {
        match category {
            Category::Closed => Self::Done,
            Category::NoMatch => Self::No,
            Category::Usage => Self::Usage,
            Category::Invalid => Self::Invalid,
            Category::Unsupported => Self::Unsupported,
            _ => Self::Other,
        }
    }
}

/// Ends a command with a status.
#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    /// `None` if the command's output has said it all.
    pub error: Option<Error>,
}

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn new(category: Category, message: impl Display) -> Self {
        Error::new(category, message).into()
    }

    /// A status with nothing to add to what was printed.
    pub fn silent(status: Status) -> Self {
        Self { status, error: None }
    }

    /// Says which file the failure is about, unless it already does.
    pub fn about(self, path: &Path) -> Self {
        Self { error: self.error.map(|error| error.about(path)), ..self }
    }

    /// Names the file in a failure that its contents caused.
    pub fn blame(self, path: &Path) -> Self {
        Self { error: self.error.map(|error| error.blame(path)), ..self }
    }
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = error.category().into();
        Self { status, error: (status != Status::Done).then_some(error) }
    }
}
