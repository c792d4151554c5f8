//! Looking at tensors by their names in the model.

use super::{Debugger, words::unquoted};
use crate::{
    Error, Result,
    query::{Asking, Found},
    report::{elements, moment},
    text::safe,
};
use mxray_format::{
    Setting,
    model::{Array, Dim, Fate, InstructionId, Tensor, TensorType, Value},
};
use mxray_runtime::{npy, run::Reading};
use std::{io::Write, path::Path};

/// The most elements that `print` lists of a whole tensor, and of a slice.
const LISTED_OF_TENSOR: u64 = 64;
const LISTED_OF_SLICE: u64 = 4096;

/// A tensor's elements with the dispatch from whose operands they were computed again, or why there are none to show.
type Contents = std::result::Result<(Array, Option<String>), String>;

/// The array with a shape that prints as `f32[batch=2,384]`, if the program leaves a length free.
fn in_terms_of(shape: &TensorType, array: Array) -> Array {
    if shape.is_fixed() {
        return array;
    }
    let axis = |(dim, length): (Dim, &u64)| {
        if dim.fixed().is_some() { length.to_string() } else { format!("{dim}={length}") }
    };
    let axes: Vec<_> = shape.dims().zip(array.shape.extents()).map(axis).collect();
    Array::new(array.shape.spelled(format!("{}[{}]", shape.element(), axes.join(","))), array.data)
}

fn say_recomputed(dispatch: Option<String>, out: &mut dyn Write) -> Result<()> {
    let say = |dispatch: String| {
        writeln!(out, "  Never stored: computed again from the operands of {}.", safe(&dispatch))
    };
    Ok(dispatch.map_or(Ok(()), say)?)
}

impl Debugger {
    pub(super) fn print(&mut self, expression: &str, out: &mut dyn Write) -> Result<()> {
        let (contents, is_slice) = self.evaluate(expression)?;
        match contents {
            Ok((array, recomputed)) => {
                let limit = if is_slice { LISTED_OF_SLICE } else { LISTED_OF_TENSOR };
                elements::print(unquoted(expression), &array, limit, out)?;
                say_recomputed(recomputed, out)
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
        let (array, recomputed) = self.evaluate(expression.trim_end())?.0.map_err(Error::NoMatch)?;
        npy::write(&array, Path::new(path))?;
        writeln!(out, "Saved {}.", safe(path))?;
        say_recomputed(recomputed, out)
    }

    pub(super) fn show_arguments(&mut self, out: &mut dyn Write) -> Result<()> {
        let Some(row) = self.active(out)? else { return Ok(()) };
        let results = (0..).map(|result| Value { instruction: row.id, result });
        let values = row.instruction.inputs.iter().copied().chain(results);
        for (argument, value) in self.inspector.arguments_of(&row)?.into_iter().zip(values) {
            let line = match self.run.read(value)? {
                Reading::Ready(array) => {
                    elements::summary(&argument.name, &in_terms_of(&argument.shape, array))?
                }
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
            (Some(Ok((array, recomputed))), Some((_, subscripts))) => {
                Ok((Ok((elements::slice(&array, subscripts)?, recomputed)), true))
            }
            (Some(contents), _) => Ok((contents, false)),
            (None, _) => Err(self.inspector.unresolved(name, Asking::Data)),
        }
    }

    /// What a name holds, if it is that of a tensor, or failing that of a value or a node.
    fn named(&mut self, name: &str) -> Result<Option<Contents>> {
        let tensors = match self.inspector.try_resolve(name, Asking::Data)? {
            Some(Found::Value(value)) => return self.contents(name, value).map(Some),
            Some(Found::Tensors(tensors)) => tensors,
            _ => return Ok(None),
        };
        let program = self.inspector.program().clone();
        // Subgraphs may each have a tensor of this name. The one that the run is in comes first.
        let module_of = |id| program.get::<InstructionId>(id).ok().map(|instruction| instruction.module);
        let here = self.active_id().and_then(module_of);
        let mut tensors = tensors.into_iter().map(|id| program.get(id)).collect::<Result<Vec<_>, _>>()?;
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

    fn contents(&mut self, name: &str, value: Value) -> Result<Contents> {
        let value = self.outside_kernel(value)?;
        let maker = self.describe(self.inspector.outermost(value.instruction)?)?;
        let shape = self.inspector.output_of(value)?.shape;
        if let Some(constant) = self.inspector.data_of(value.instruction)? {
            return Ok(Ok((constant, None)));
        }
        Ok(match self.run.read(value)? {
            Reading::Ready(array) => Ok((in_terms_of(&shape, array), None)),
            Reading::Recomputed(array) => Ok((in_terms_of(&shape, array), Some(maker))),
            Reading::NotComputed => Err(format!(
                "{name} is not computed at this point{}; it comes from {maker}",
                moment(&self.run)
            )),
            _ => {
                Err(format!("{name} is never stored: it is fused into {maker}; {}", self.advice_to_unfuse()))
            }
        })
    }

    /// For a kernel's argument or result as its body names it, the value in memory; else the same.
    fn outside_kernel(&self, value: Value) -> Result<Value> {
        let program = self.inspector.program();
        let module = program.get(value.instruction)?.module;
        let Some(dispatch) = self.inspector.dispatch_of_body(module)? else { return Ok(value) };
        let (parameters, returned) = self.inspector.interface(module)?;
        let operands = program.get(dispatch)?.inputs;
        let results = (0..).map(|result| Value { instruction: dispatch, result });
        let mut pairs = parameters.into_iter().zip(operands).chain(returned.into_iter().zip(results));
        Ok(pairs.find(|&(inside, _)| inside == value).map_or(value, |(_, outside)| outside))
    }

    fn advice_to_unfuse(&self) -> String {
        format!("compile with {} to see it", self.inspector.wording().name(Setting::NoFuse))
    }

    fn explain_no_value(&self, tensor: &Tensor) -> Result<String> {
        let producer = tensor.producer.map(|id| self.inspector.program().get(id)).transpose()?;
        let reason = match producer.as_ref().map(|entity| entity.fate) {
            _ if let Some(extents) = producer.as_ref().and_then(|it| it.extents()) => {
                &format!("it only decides a shape, and is {extents}")
            }
            Some(Fate::Folded) => "it was known while compiling, and went into another constant or a shape",
            Some(Fate::Removed) => "nothing uses it",
            _ => &format!("the compiler rewrote it away; {}", self.advice_to_unfuse()),
        };
        Ok(format!("{} is never stored: {reason}", tensor.name))
    }
}
