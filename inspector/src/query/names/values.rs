//! The readings of a name that lead to data: tensors and values.

use super::suggest::suggest;
use crate::{Error, Inspector, Result};
use mxray_format::model::{InstructionId, ModuleId, TensorId, Value, op};

impl Inspector {
    /// The first result of each entity of this name.
    pub(super) fn tensors_made_by(&self, name: &str) -> Result<Vec<TensorId>> {
        let mut tensors = Vec::new();
        for node in self.program.entities_named(name)? {
            tensors.extend(self.program.get(node)?.outputs.into_iter().flatten().next());
        }
        Ok(tensors)
    }

    /// `@7`, `@7#1`, or an input or output, which even a stripped program names.
    pub(super) fn value_called(&self, name: &str) -> Result<Option<Value>> {
        let program = self.program();
        if name.starts_with(['@', '%']) {
            let numbered =
                name.rsplit_once('#').and_then(|(label, result)| Some((label, result.parse().ok()?)));
            let (label, result) = numbered.unwrap_or((name, 0));
            let instruction = self.find_instruction(label)?;
            if result as usize >= program.get(instruction)?.results.len() {
                return Err(Error::NoMatch(format!("@{instruction} has no result {result}")));
            }
            return Ok(Some(Value { instruction, result }));
        }
        let position = |among: &[(String, _)]| among.iter().position(|(known, _)| known == name);
        match (position(&program.facts().inputs), position(&program.facts().outputs)) {
            (None, None) => Ok(None),
            (input, output) => {
                let (parameters, returned) = self.interface(ModuleId(0))?;
                Ok(input
                    .and_then(|at| parameters.get(at))
                    .or(output.and_then(|at| returned.get(at)))
                    .copied())
            }
        }
    }

    /// A module's parameters, and the values that it returns.
    pub(crate) fn interface(&self, module: ModuleId) -> Result<(Vec<Value>, Vec<Value>)> {
        let (mut parameters, mut returned) = (Vec::new(), Vec::new());
        for id in self.program().get(module)?.instructions.map(InstructionId) {
            let instruction = self.program().get(id)?;
            match instruction.op.as_str() {
                op::PARAMETER => parameters.push(Value { instruction: id, result: 0 }),
                op::RETURN => returned = instruction.inputs,
                _ => {}
            }
        }
        Ok((parameters, returned))
    }

    pub(super) fn explain_no_tensor(&self, name: &str) -> Result<String> {
        let hint = match self.explain_no_nodes() {
            Some(reason) => format!(": {reason}; `print @N` shows the result of instruction N"),
            None => suggest(name, &self.tensor_names()?),
        };
        Ok(format!("no tensor is called `{name}`{hint}"))
    }

    pub(crate) fn tensor_names(&self) -> Result<Vec<String>> {
        let program = self.program();
        (0..program.tensor_count()).map(|id| Ok(program.get(TensorId(id))?.name)).collect()
    }
}
