//! A program's constants, by name.

use super::{Asking, Found, Inspector};
use crate::{Error, Result};
use mxray_format::model::{Array, InstructionId, Value};
use std::collections::HashSet;

impl Inspector {
    /// The constants outside kernel bodies whose values the file holds. Each has its tensor's name if that is its own, and
    /// otherwise its label.
    pub fn constants(&self) -> Result<Vec<(String, InstructionId)>> {
        let (mut constants, mut seen) = (Vec::new(), HashSet::new());
        for id in self.graph_instructions()? {
            if self.record(id)?.data.is_some() {
                let name = self.output_of(Value { instruction: id, result: 0 })?.name;
                let is_own = !name.is_empty() && seen.insert(name.clone());
                constants.push((if is_own { name } else { self.row(id)?.label }, id));
            }
        }
        Ok(constants)
    }

    /// The constant that `query` means: a tensor's name, or an instruction's index or label. It lies in the file's mapping,
    /// unless it is compressed there.
    pub fn constant_named(&self, query: &str) -> Result<Array> {
        let holders = match self.try_resolve(query, Asking::Data) {
            Ok(Some(Found::Tensors(tensors))) => {
                let values = tensors.into_iter().map(|id| Ok(self.program.get(id)?.value));
                values.collect::<Result<Vec<_>>>()?.into_iter().flatten().map(|it| it.instruction).collect()
            }
            Ok(Some(Found::Value(value))) => vec![value.instruction],
            _ => vec![self.find_instruction(query).map_err(|_| self.unresolved(query, Asking::Data))?],
        };
        let data = holders.into_iter().find_map(|id| self.data_of(id).transpose());
        data.unwrap_or_else(|| {
            Err(Error::NoMatch(format!("{query} is no constant whose values the program holds")))
        })
    }

    /// The error for a name that is no tensor's, with those that are near it.
    pub fn no_such_tensor(&self, name: &str) -> Error {
        self.unresolved(name, Asking::Data)
    }
}
