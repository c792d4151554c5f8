//! Why a node or a tensor cannot be lowered.

use crate::{Error, ir::IrError};
use std::fmt::Display;

/// What is wrong with a node or a tensor. Whoever knows which one it is adds its name.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unsupported(String),
    /// A value that decides a shape depends on these graph inputs, or on control flow if none.
    #[error("{context}{}", not_constant(inputs))]
    NotConstant { inputs: Vec<String>, context: String },
    /// Why the node's subgraphs cannot be submodules, whose shapes are fixed.
    #[error("{0}")]
    Varies(String),
    /// It needs a node that failed, whose fault is already recorded.
    #[error("a node that it needs failed")]
    Upstream,
}

fn not_constant(inputs: &[String]) -> &'static str {
    match inputs {
        [] => "a value that decides a shape is only known at run time",
        _ => "a shape depends on the value of an input",
    }
}

impl From<IrError> for Fault {
    fn from(error: IrError) -> Self {
        match error {
            IrError::Invalid(message) | IrError::TooLarge(message) => Self::Invalid(message),
            IrError::NotConstant { inputs } => Self::NotConstant { inputs, context: String::new() },
        }
    }
}

impl Fault {
    pub fn is_unsupported(&self) -> bool {
        !matches!(self, Self::Invalid(_) | Self::Upstream)
    }

    /// The error of whatever has this fault.
    pub fn about(&self, subject: impl Display) -> Error {
        let message = format!("{subject}: {self}");
        if self.is_unsupported() { Error::Unsupported(message) } else { Error::Invalid(message) }
    }

    /// Adds why the node's subgraphs were being inlined.
    pub fn after(self, reason: &str) -> Self {
        let context = format!("{reason}, so it must be decided while compiling, but ");
        match self {
            Self::NotConstant { inputs, .. } => Self::NotConstant { inputs, context },
            Self::Unsupported(message) => Self::Unsupported(context + &message),
            fault => fault,
        }
    }
}

pub type Result<T> = std::result::Result<T, Fault>;

/// A [`Fault::Invalid`], formatted.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::onnx::fault::Fault::Invalid(format!($($message)*)) };
}

/// A [`Fault::Unsupported`], formatted. Say what is missing: "training mode is not supported".
macro_rules! unsupported {
    ($($message:tt)*) => { $crate::onnx::fault::Fault::Unsupported(format!($($message)*)) };
}

/// Returns a [`Fault::Invalid`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::onnx::fault::invalid!($($message)*));
        }
    };
}
pub(in crate::onnx) use {ensure, invalid, unsupported};

pub fn data_dependent() -> Fault {
    unsupported!("the shape of its result depends on data, and every shape must be known when compiling")
}

/// A list for a message, cut short where it is long.
pub fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    first_of(items, 8)
}

pub fn first_of(items: impl ExactSizeIterator<Item = String>, shown: usize) -> String {
    let count = items.len();
    let list = items.take(shown).collect::<Vec<_>>().join(", ");
    match count {
        0 => "none".into(),
        _ if count > shown => format!("{list} and {} more", count - shown),
        _ => list,
    }
}
