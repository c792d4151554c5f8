//! One program of a session, on its device.

use super::item::{Item, part_names};
use crate::{
    context::Context,
    error::{Error, Result},
    load::Runnable,
};
use mxray_compiler::Port;
use mxray_format::{
    Category, Program,
    model::{Array, Dim, TensorId, TensorType},
};
use mxray_runtime::{
    Device, arrays,
    run::{Loaded, Options, Run},
};
use std::collections::HashMap;

pub(super) struct Build {
    runnable: Runnable,
    options: Options,
    loaded: Loaded,
    /// The one that loaded it. A fork has none of its threads.
    process: u32,
    /// Whether no run has filled the cache since it was loaded or reset.
    is_fresh: bool,
}

/// What a name that is asked for means.
pub(super) enum Wanted<'a> {
    Output(&'a Port),
    Inner(&'a str),
}

impl<'a> Wanted<'a> {
    /// Without names, all outputs.
    pub fn all(names: &'a [String], outputs: &'a [Port]) -> Vec<Self> {
        let mean = |name: &'a String| {
            outputs.iter().find(|it| it.name == *name).map_or(Self::Inner(name), Self::Output)
        };
        if names.is_empty() {
            outputs.iter().map(Self::Output).collect()
        } else {
            names.iter().map(mean).collect()
        }
    }

    pub fn inner(&self) -> Option<&'a str> {
        if let Self::Inner(name) = self { Some(name) } else { None }
    }
}

impl Build {
    pub fn load(runnable: Runnable, options: &Options) -> Result<Self> {
        let loaded = runnable.load(options.clone())?;
        Ok(Self { runnable, options: options.clone(), loaded, process: std::process::id(), is_fresh: true })
    }

    pub fn program(&self) -> &Program {
        self.loaded.program()
    }

    pub fn device(&self) -> &Device {
        self.runnable.device()
    }

    pub fn reset(&mut self) {
        self.is_fresh = true;
    }

    pub fn takes(&self, input: &str) -> bool {
        self.program().facts().inputs.iter().any(|known| known.0 == input)
    }

    /// Whether the program has a value for each, which a tensor that was folded or rewritten away lacks.
    pub fn holds_all(&self, wanted: &[Wanted]) -> Result<bool> {
        let mut holds = true;
        for name in wanted.iter().filter_map(Wanted::inner) {
            let values = self.tensors_named(name)?.into_iter().map(|id| Ok(self.program().get(id)?.value));
            holds &= values.collect::<Result<Vec<_>>>()?.iter().any(Option::is_some);
        }
        Ok(holds)
    }

    /// Subgraphs may each have one. There is at least one.
    fn tensors_named(&self, name: &str) -> Result<Vec<TensorId>> {
        let tensors = Some(self.program().tensors_named(name)?).filter(|all| !all.is_empty());
        tensors.ok_or_else(|| self.runnable.opened().inspector().no_such_tensor(name).into())
    }

    pub fn run(
        &mut self,
        context: &Context,
        wanted: &[Wanted],
        mut inputs: Vec<(String, Array)>,
    ) -> Result<Vec<Item>> {
        if self.process != std::process::id() {
            std::mem::forget(std::mem::replace(self, Self::load(self.runnable.clone(), &self.options)?));
        }
        self.fill_cache(&mut inputs)?;
        let (program, mut inner) = (self.program().clone(), HashMap::<&str, Vec<TensorId>>::new());
        let is_returned = |name: &str| program.facts().outputs.iter().any(|output| output.0 == name);
        for name in wanted.iter().filter_map(Wanted::inner).filter(|name| !is_returned(name)) {
            inner.insert(name, self.tensors_named(name)?);
        }
        let mut run =
            Run::new(&mut self.loaded, &inputs).map_err(|error| Error::of_run(error, context.wording))?;
        self.is_fresh = false;
        let ids = Vec::from_iter(inner.values().flatten().copied());
        let seen = if ids.is_empty() { HashMap::new() } else { run.tensors(&ids)? };
        run.finish()?;
        let mut items = Vec::with_capacity(wanted.len());
        for wanted in wanted {
            items.push(match *wanted {
                Wanted::Output(Port { name, .. }) if is_returned(name) => Item::Tensor(run.output(name)?),
                Wanted::Inner(name) if is_returned(name) => Item::Tensor(run.output(name)?),
                Wanted::Output(port) => {
                    let parts = part_names(&port.name).take_while(|part| is_returned(part));
                    let parts = parts.map(|part| run.output(&part)).collect::<Result<Vec<_>, _>>()?;
                    if parts.is_empty() && port.is_optional { Item::Nothing } else { Item::Sequence(parts) }
                }
                Wanted::Inner(name) => match inner[name].iter().find_map(|id| seen.get(id)) {
                    Some(array) => Item::Tensor(array.clone()),
                    None => Item::Tensor(constant(&self.runnable, name)?),
                },
            });
        }
        Ok(items)
    }

    /// Starts the cache empty, if it is fresh and left out.
    fn fill_cache(&self, inputs: &mut Vec<(String, Array)>) -> Result<()> {
        let mut cache = self.loaded.fed_inputs().peekable();
        if cache.peek().is_none() || (!self.is_fresh && self.loaded.has_outputs()) {
            return Ok(());
        }
        let given =
            HashMap::<_, _>::from_iter(inputs.iter().map(|(name, array)| (name, array.shape.extents())));
        let cache = Vec::from_iter(cache);
        if cache.iter().any(|input| given.contains_key(&input.0)) {
            return Ok(());
        } else if !self.is_fresh {
            let reason = "the last run did not end, so the cache is lost; reset the session, or give the cache as inputs";
            return Err(Error::new(Category::Usage, reason));
        }
        let axes = self
            .program()
            .facts()
            .inputs
            .iter()
            .filter_map(|(name, shape)| Some(shape.dims().zip(*given.get(name)?)));
        let lengths =
            HashMap::<_, _>::from_iter(axes.flatten().map(|(dim, &length)| (dim.to_string(), length)));
        let length = |dim: Dim| dim.fixed().or_else(|| lengths.get(&dim.to_string()).copied()).unwrap_or(0);
        for (name, shape) in cache {
            let shape = TensorType::new(shape.element(), Vec::from_iter(shape.dims().map(length)));
            if shape.elements() > 0 {
                let reason =
                    format!("the cache's input {name} cannot be empty, so the first run must give it");
                return Err(Error::new(Category::Usage, reason));
            }
            inputs.push((name.clone(), Array::new(shape, Vec::new())));
        }
        Ok(())
    }
}

/// An inner tensor that no run computes.
fn constant(runnable: &Runnable, name: &str) -> Result<Array> {
    match runnable.opened().inspector().constant_named(name).map_err(Error::from) {
        Err(error) if error.category() == Category::NoMatch => Err(Error::new(
            Category::NoMatch,
            format!(
                "this run has no value of {name}: it was folded or rewritten away, or is in a loop or a branch not taken"
            ),
        )),
        array => Ok(arrays::packed(&array?)?),
    }
}
