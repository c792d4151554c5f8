//! Looking at tensors by their names in the model.

use super::{Debugger, commands::unquoted, elements, position::moment};
use crate::{Error, Result, query::suggest, text::safe};
use mxray_format::{Array, Fate, InstructionId, ModuleId, Tensor, TensorId, Value, op};
use mxray_runtime::{Reading, npy};
use std::{io::Write, path::Path};

/// The most elements that `print` lists of a whole tensor, and of a slice.
const LISTED_OF_TENSOR: u64 = 64;
const LISTED_OF_SLICE: u64 = 4096;

/// A tensor's elements, or why there are none to show.
type Contents = std::result::Result<Array, String>;

impl Debugger {
    pub(super) fn print(&mut self, expression: &str, out: &mut dyn Write) -> Result<()> {
        let (contents, is_slice) = self.evaluate(expression)?;
        match contents {
            Ok(array) => {
                let limit = if is_slice { LISTED_OF_SLICE } else { LISTED_OF_TENSOR };
                elements::print(unquoted(expression), &array, limit, out)
            }
            Err(reason) => Ok(writeln!(out, "{}", safe(&reason))?),
        }
    }

    pub(super) fn save(&mut self, arguments: &str, out: &mut dyn Write) -> Result<()> {
        let parts = match arguments.strip_suffix(['"', '\'']) {
            Some(rest) => rest.rsplit_once(&arguments[rest.len()..]),
            None => arguments.rsplit_once(char::is_whitespace),
        };
        let Some((expression, path)) = parts.filter(|(expression, _)| !expression.is_empty()) else {
            return Err(Error::Malformed("usage: save TENSOR FILE".into()));
        };
        if path == "-" {
            let problem = "standard output carries the debugger's answers; for a file named `-`, write ./-";
            return Err(Error::Malformed(problem.into()));
        }
        let array = self.evaluate(expression.trim_end())?.0.map_err(Error::NoMatch)?;
        npy::save(&array, Path::new(path))?;
        Ok(writeln!(out, "Saved {}.", safe(path))?)
    }

    pub(super) fn show_arguments(&mut self, out: &mut dyn Write) -> Result<()> {
        let Some(row) = self.active(out)? else { return Ok(()) };
        let results = (0..).map(|result| Value { instruction: row.id, result });
        let values = row.instruction.inputs.iter().copied().chain(results);
        for (argument, value) in self.inspector.arguments(&row)?.into_iter().zip(values) {
            let line = match self.execution.read(value)? {
                Reading::Ready(array) => elements::summary(&argument.name, &array)?,
                _ => format!("{} {}: not computed yet", safe(&argument.name), argument.shape),
            };
            writeln!(out, "{}  {line}", if argument.is_result { "out" } else { "in " })?;
        }
        Ok(())
    }

    /// What `NAME` or `NAME[SUBSCRIPTS]` holds, and whether it is a slice. A name may end in `]` too.
    fn evaluate(&mut self, expression: &str) -> Result<(Contents, bool)> {
        if let Some(contents) = self.named(unquoted(expression))? {
            return Ok((contents, false));
        }
        let sliced = expression.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        let name = unquoted(sliced.map_or(expression, |(name, _)| name.trim_end()));
        match (self.named(name)?, sliced) {
            (Some(Ok(array)), Some((_, subscripts))) => Ok((Ok(elements::slice(&array, subscripts)?), true)),
            (Some(contents), _) => Ok((contents, false)),
            (None, _) => Err(Error::NoMatch(self.explain_no_tensor(name)?)),
        }
    }

    /// What a name holds, if it is that of a tensor, or failing that of a value or a node.
    fn named(&mut self, name: &str) -> Result<Option<Contents>> {
        let program = self.inspector.program().clone();
        let mut tensors = program.tensors_named(name)?;
        if tensors.is_empty() {
            if let Some(value) = self.value_called(name)? {
                return self.contents(name, value).map(Some);
            }
            for node in program.entities_named(name)? {
                tensors.extend(program.entity(node)?.outputs.into_iter().flatten().next());
            }
        }
        // Subgraphs may each have a tensor of this name. The one that the run is in comes first.
        let module_of = |id| program.instruction(id).ok().map(|instruction| instruction.module);
        let here = self.active_id().and_then(module_of);
        let mut tensors = tensors.into_iter().map(|id| program.tensor(id)).collect::<Result<Vec<_>, _>>()?;
        tensors.sort_by_cached_key(|tensor| {
            tensor.value.and_then(|value| module_of(self.inspector.outermost(value.instruction).ok()?))
                != here
        });
        let Some(tensor) = tensors.first() else { return Ok(None) };
        Ok(Some(match tensor.value {
            Some(value) => self.contents(&tensor.name, value)?,
            None => Err(self.explain_no_value(tensor)?),
        }))
    }

    /// `@7`, `@7#1`, or an input or output, which even a stripped program names.
    fn value_called(&self, name: &str) -> Result<Option<Value>> {
        let program = self.inspector.program();
        if name.starts_with(['@', '%']) {
            let numbered =
                name.rsplit_once('#').and_then(|(label, result)| Some((label, result.parse().ok()?)));
            let (label, result) = numbered.unwrap_or((name, 0));
            let instruction = self.inspector.find_instruction(label)?;
            if result as usize >= program.instruction(instruction)?.results.len() {
                return Err(Error::NoMatch(format!("@{instruction} has no result {result}")));
            }
            return Ok(Some(Value { instruction, result }));
        }
        let position = |among: &[(String, _)]| among.iter().position(|(known, _)| known == name);
        match (position(&program.meta().inputs), position(&program.meta().outputs)) {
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
    fn interface(&self, module: ModuleId) -> Result<(Vec<Value>, Vec<Value>)> {
        let (mut parameters, mut returned) = (Vec::new(), Vec::new());
        for id in self.inspector.program().module(module)?.instructions.map(InstructionId) {
            let instruction = self.inspector.program().instruction(id)?;
            match instruction.op.as_str() {
                op::PARAMETER => parameters.push(Value { instruction: id, result: 0 }),
                op::RETURN => returned = instruction.inputs,
                _ => {}
            }
        }
        Ok((parameters, returned))
    }

    fn contents(&mut self, name: &str, value: Value) -> Result<Contents> {
        let value = self.outside_kernel(value)?;
        let maker = self.describe(self.inspector.outermost(value.instruction)?)?;
        Ok(match self.execution.read(value)? {
            Reading::Ready(array) => Ok(array),
            Reading::NotComputed => Err(format!(
                "{name} is not computed at this point{}; it comes from {maker}",
                moment(&self.execution)
            )),
            Reading::NotStored => self.inspector.constant(value.instruction)?.ok_or_else(|| {
                format!("{name} is never stored: it is fused into {maker}; compile with --no-fuse to see it")
            }),
        })
    }

    /// For a kernel's argument or result as its body names it, the value in memory; else the same.
    fn outside_kernel(&self, value: Value) -> Result<Value> {
        let program = self.inspector.program();
        let module = program.instruction(value.instruction)?.module;
        let Some(dispatch) = self.inspector.dispatch_of_body(module)? else { return Ok(value) };
        let (parameters, returned) = self.interface(module)?;
        let operands = program.instruction(dispatch)?.inputs;
        let results = (0..).map(|result| Value { instruction: dispatch, result });
        let mut pairs = parameters.into_iter().zip(operands).chain(returned.into_iter().zip(results));
        Ok(pairs.find(|&(inside, _)| inside == value).map_or(value, |(_, outside)| outside))
    }

    fn explain_no_value(&self, tensor: &Tensor) -> Result<String> {
        let producer = tensor.producer.map(|id| self.inspector.program().entity(id)).transpose()?;
        let reason = match producer.map(|entity| entity.fate) {
            Some(Fate::Folded) => "it was known while compiling, and went into another constant or a shape",
            Some(Fate::Removed) => "nothing uses it",
            _ => "the compiler rewrote it away; compile with --no-fuse to see it",
        };
        Ok(format!("{} is never stored: {reason}", tensor.name))
    }

    fn explain_no_tensor(&self, name: &str) -> Result<String> {
        let hint = match self.inspector.why_no_nodes() {
            Some(reason) => format!(": {reason}; `print @N` shows the result of instruction N"),
            None => suggest(name, &self.tensor_names()?),
        };
        Ok(format!("no tensor is called `{name}`{hint}"))
    }

    pub(super) fn tensor_names(&self) -> Result<Vec<String>> {
        let program = self.inspector.program();
        (0..program.tensor_count()).map(|id| Ok(program.tensor(TensorId(id))?.name)).collect()
    }
}
