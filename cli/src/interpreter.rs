//! Lends the runtime the compiler's interpreter.

use mxray_format::model::{Array, Element, Instruction, Sizes};
use mxray_runtime::{Error, Result, run::Interpreter};

#[derive(Debug)]
pub(crate) struct Primitives;

impl Interpreter for Primitives {
    fn evaluate(
        &self,
        line: &Instruction,
        operands: &[Array],
        declared: &[Element],
        sizes: &Sizes,
    ) -> Result<Option<Array>> {
        match mxray_compiler::evaluate(line, operands, declared, sizes) {
            Ok(array) => Ok(Some(array)),
            Err(mxray_compiler::Error::Unsupported(_)) => Ok(None),
            Err(error) => Err(Error::Invalid(error.to_string())),
        }
    }
}
