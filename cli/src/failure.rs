//! Why a command did not succeed, and the exit status that says so.

use crate::output;
use std::{fmt::Display, io, process::ExitCode};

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

/// Ends a command with a status and a message.
#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    /// Empty if the command's output has said it all.
    pub message: String,
}

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn new(status: Status, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    /// A status with nothing to add to what was printed.
    pub fn silent(status: Status) -> Self {
        Self::new(status, "")
    }

    /// Says which file the failure is about, unless the message already does.
    pub fn about(self, path: &std::path::Path) -> Self {
        let path = path.display().to_string();
        let subject =
            ["cannot read ", "cannot write "].iter().find_map(|verb| self.message.strip_prefix(verb));
        let after_path = subject.unwrap_or(&self.message).strip_prefix(&path);
        if self.message.is_empty() || after_path.is_some_and(|rest| rest.starts_with(": ")) {
            return self;
        }
        Self::new(self.status, format_args!("{path}: {}", self.message))
    }

    /// Prints the message and gives the status.
    pub fn report(self) -> ExitCode {
        if !self.message.is_empty() {
            output::error(&self.message);
        }
        ExitCode::from(self.status as u8)
    }

    /// Reports it and ends the process, from a thread that cannot return.
    pub fn exit(self) -> ! {
        let status = self.status;
        self.report();
        std::process::exit(status as i32)
    }
}

/// For writing results. A failure to read an input is [`Status::Invalid`] and names the file.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::silent(Status::Done),
            _ => Self::new(Status::Other, format_args!("cannot write the output: {error}")),
        }
    }
}

impl From<mxray_format::Error> for Failure {
    fn from(error: mxray_format::Error) -> Self {
        use mxray_format::{Error, ErrorKind};
        match (error.kind(), error) {
            (_, Error::Output(error)) => error.into(),
            (_, error @ Error::ReplacesInput { .. }) => {
                Self::new(Status::Usage, format_args!("{error}; name another output"))
            }
            (ErrorKind::Input, error) => Self::new(Status::Invalid, error),
            (ErrorKind::Unsupported, error) => Self::new(Status::Unsupported, error),
            (ErrorKind::Output, error) => Self::new(Status::Other, error),
        }
    }
}

impl From<mxray_inspector::Error> for Failure {
    fn from(error: mxray_inspector::Error) -> Self {
        use mxray_inspector::Error;
        let status = match error {
            Error::Format(error) => return error.into(),
            Error::Run(error) => return error.into(),
            Error::Write(error) => return error.into(),
            Error::Code(ref error) if error.is_unsupported() => Status::Unsupported,
            Error::Code(mxray_llvm::Error::Damaged { .. })
            | Error::Trace(_)
            | Error::Misfit(_)
            | Error::Changed(_) => Status::Invalid,
            Error::NoMatch(_) => Status::No,
            Error::Malformed(_) => Status::Usage,
            _ => Status::Other,
        };
        Self::new(status, error)
    }
}
