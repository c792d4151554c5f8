//! The text form of a program. Print, parse, print gives the same text.
//!
//! ```
//! use mxray_format::{Program, text};
//!
//! let source = r#"module main {
//!   %x = parameter : f32[2,3]  from input "x"
//!   %y = transpose %x perm=[1,0] : f32[3,2]  from "/encoder/Transpose"
//!   return %y  from output "y"
//! }
//! "#;
//! let program = Program::build(text::read(source, ".".as_ref())?)?;
//! assert_eq!(text::Printer::new(&program, Default::default()).to_text()?, source);
//! # Ok::<(), mxray_format::Error>(())
//! ```

mod attribute;
mod counts;
mod cursor;
mod elements;
mod label;
mod origins;
mod parse;
mod print;
mod weights;

pub use crate::compat::parse;
pub use parse::read;
pub use print::{Lines, Options, Printer};
