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
use std::{borrow::Cow, collections::HashMap};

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

/// Where a run has what is wanted.
enum Supply<'a> {
    /// In the next of the outputs that are read, or in so many of them.
    Output,
    Outputs(usize),
    Nothing,
    /// In one of the tensors of this name, unless it is a constant.
    Inner(&'a str, Vec<TensorId>),
}

impl Supply<'_> {
    fn tensors(&self) -> &[TensorId] {
        if let Self::Inner(_, ids) = self { ids } else { &[] }
    }
}

impl<'a> Wanted<'a> {
    /// Without names, all outputs.
    pub fn all(names: &'a [String], outputs: &'a [Port]) -> Vec<Self> {
        if names.is_empty() {
            return outputs.iter().map(Self::Output).collect();
        }
        let ports = HashMap::<_, _>::from_iter(outputs.iter().rev().map(|port| (&port.name, port)));
        names
            .iter()
            .map(|name| ports.get(name).map_or(Self::Inner(name), |port| Self::Output(port)))
            .collect()
    }

    fn name(&self) -> &'a str {
        match self {
            Self::Output(port) => &port.name,
            Self::Inner(name) => name,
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
        inputs: &[(String, Array)],
    ) -> Result<Vec<Item>> {
        if self.process != std::process::id() {
            std::mem::forget(std::mem::replace(self, Self::load(self.runnable.clone(), &self.options)?));
        }
        let mut inputs = Cow::from(inputs);
        self.fill_cache(&mut inputs)?;
        let mut returned = Vec::with_capacity(wanted.len());
        let supplies = wanted.iter().map(|wanted| self.supply(wanted, &mut returned));
        let supplies = supplies.collect::<Result<Vec<_>>>()?;
        let mut run =
            Run::new(&mut self.loaded, &inputs).map_err(|error| Error::of_run(error, context.wording))?;
        self.is_fresh = false;
        let ids = Vec::from_iter(supplies.iter().flat_map(Supply::tensors).copied());
        let seen = if ids.is_empty() { HashMap::new() } else { run.tensors(&ids)? };
        let mut outputs = run.outputs_named(&returned)?.into_iter();
        let item = |supply| match supply {
            Supply::Output => Ok(outputs.next().map_or(Item::Nothing, Item::Tensor)),
            Supply::Outputs(count) => Ok(Item::Sequence(outputs.by_ref().take(count).collect())),
            Supply::Nothing => Ok(Item::Nothing),
            Supply::Inner(name, ids) => match ids.iter().find_map(|id| seen.get(id)) {
                Some(array) => Ok(Item::Tensor(array.clone())),
                None => constant(&self.runnable, name).map(Item::Tensor),
            },
        };
        supplies.into_iter().map(item).collect()
    }

    /// Adds the names of the program's outputs that it takes to `returned`.
    fn supply<'a>(&self, wanted: &Wanted<'a>, returned: &mut Vec<Cow<'a, str>>) -> Result<Supply<'a>> {
        Ok(match *wanted {
            _ if self.loaded.returns(wanted.name()) => {
                returned.push(wanted.name().into());
                Supply::Output
            }
            Wanted::Inner(name) => Supply::Inner(name, self.tensors_named(name)?),
            Wanted::Output(port) => {
                let before = returned.len();
                returned.extend(
                    part_names(&port.name).take_while(|part| self.loaded.returns(part)).map(Cow::from),
                );
                match returned.len() - before {
                    0 if port.is_optional => Supply::Nothing,
                    count => Supply::Outputs(count),
                }
            }
        })
    }

    /// Starts the cache empty, if it is fresh and left out.
    fn fill_cache(&self, inputs: &mut Cow<[(String, Array)]>) -> Result<()> {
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
            inputs.to_mut().push((name.clone(), Array::new(shape, Vec::new())));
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
