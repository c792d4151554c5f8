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
    /// A value that is needed while compiling depends on these graph inputs and dimensions, or on data if none.
    #[error("{context}{}", not_constant(inputs, variables))]
    NotConstant { inputs: Vec<String>, variables: Vec<String>, context: String },
    /// Why the node's subgraphs cannot be submodules in the way that was tried.
    #[error("{0}")]
    Varies(String),
    /// These lengths of a loop's carried values change too, each given as a value's position and an axis.
    #[error("its carried values change in shape")]
    Grows(Vec<[usize; 2]>),
    /// It needs a node that failed, whose fault is already recorded.
    #[error("a node that it needs failed")]
    Upstream,
}

fn not_constant(inputs: &[String], variables: &[String]) -> &'static str {
    match (inputs, variables) {
        ([], []) => "it needs a value that is only known at run time",
        ([], _) => "it needs a length that is free",
        _ => "it needs the value of an input",
    }
}

impl From<IrError> for Fault {
    fn from(error: IrError) -> Self {
        match error {
            IrError::Invalid(message) | IrError::TooLarge(message) => Self::Invalid(message),
            IrError::NotConstant { inputs, variables } => {
                Self::NotConstant { inputs, variables, context: String::new() }
            }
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
            Self::NotConstant { inputs, variables, .. } => Self::NotConstant { inputs, variables, context },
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

/// The same for a demand on extents, which is left to a check in each run if it may or may not hold.
macro_rules! demand {
    ($cx:expr, $demand:expr, $($message:tt)*) => {
        let demand = $demand;
        $cx.check(|checks| checks.demand(demand, || format!($($message)*)))?;
    };
}
pub(in crate::onnx) use {demand, ensure, invalid, unsupported};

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
