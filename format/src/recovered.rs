//! A program from something that was not written to hold one.

use crate::model::Builder;

/// As much of a program as a print or a code object tells.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recovered {
    /// The program.
    pub builder: Builder,
    /// What could not be read, or had to be chosen.
    pub notices: Vec<String>,
}
