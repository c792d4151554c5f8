//! What can keep a program from running.

use mxray_format::{Category, Setting, Wording};
use std::{io, path::PathBuf};

/// A failure to load or run a program.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program could not be read.
    #[error(transparent)]
    Format(#[from] mxray_format::Error),
    /// The program's instructions contradict each other.
    #[error("invalid program: {0}")]
    Invalid(String),
    /// The program is valid, but cannot run here.
    #[error("{0}")]
    Unsupported(String),
    /// The inputs or feeds that were named are not the program's.
    #[error("{0}")]
    Names(String),
    /// These inputs, each with its shape, were not given.
    #[error("missing {0}")]
    MissingInputs(String),
    /// An array, or a file of one, is not what it must be.
    #[error("{0}")]
    Data(String),
    /// HIP's library could not be loaded.
    #[error("no HIP runtime: {0}")]
    NoHip(String),
    /// HIP found no GPU.
    #[error("HIP finds no GPU: {0}")]
    NoGpu(String),
    /// The program has no code for the device.
    #[error("the program has no code for {target}, only for {}", available.join(", "))]
    NoCode {
        /// The device's target.
        target: String,
        /// The program's targets.
        available: Vec<String>,
    },
    /// The host or the GPU failed while it loaded or ran the program.
    #[error("{0}")]
    Device(String),
    /// A file could not be written.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The run's [`Interrupt`](crate::run::Interrupt) stopped it. It can be resumed.
    #[error("the run was interrupted")]
    Interrupted,
}

impl Error {
    /// What kind of failure it is.
    pub fn category(&self) -> Category {
        match self {
            Self::Format(error) => error.category(),
            Self::Invalid(_) | Self::Data(_) => Category::Invalid,
            Self::Names(_) | Self::MissingInputs(_) => Category::Usage,
            Self::Unsupported(_) | Self::NoHip(_) | Self::NoGpu(_) | Self::NoCode { .. } => {
                Category::Unsupported
            }
            Self::Device(_) => Category::Failed,
            Self::Write { .. } => Category::Output,
            Self::Interrupted => Category::Interrupted,
        }
    }

    /// What the user can do about it, if the message does not say.
    pub fn advice(&self, wording: Wording) -> Option<String> {
        let device = |name| wording.of(Setting::Device, name);
        Some(match self {
            Self::MissingInputs(_) => format!("give each with {}", wording.of(Setting::Sample, "NAME")),
            Self::NoHip(_) | Self::NoGpu(_) => format!("{} runs without a GPU", device("host")),
            Self::NoCode { target, available } => {
                let other = match (target == "host", available.iter().any(|known| known == "host")) {
                    (true, _) => format!(", or use {} on such a GPU", device("hip")),
                    (false, true) => format!(", or use {}", device("host")),
                    (false, false) => String::new(),
                };
                format!("compile the model with {}{other}", wording.of(Setting::Target, target))
            }
            _ => return None,
        })
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
