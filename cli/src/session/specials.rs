//! The programs that a model is compiled to for particular inputs.

use super::{
    build::{Build, Wanted},
    item::Item,
};
use crate::{
    context::Context,
    error::{Error, Result},
    open::OpenOptions,
    source::Source,
};
use mxray_compiler::Port;
use mxray_format::{Category, model::Array};
use mxray_runtime::{Device, run::Options};
use std::collections::HashSet;

/// Each has weights of its own on the device.
const MAX_KEPT: usize = 4;

pub(super) struct Specials {
    model: Source,
    open: OpenOptions,
    run: Options,
    device: Device,
    /// The one that was used last comes last.
    kept: Vec<Special>,
}

struct Special {
    build: Build,
    /// What it was compiled for. Only the inputs that became constants keep their data.
    inputs: Vec<(String, Array)>,
    /// The inner tensors that it returns too.
    inner: Vec<String>,
}

impl Specials {
    pub fn new(model: Source, mut open: OpenOptions, run: Options, device: Device) -> Self {
        open.compile.import.is_to_run = true;
        Self { model, open, run, device, kept: Vec::new() }
    }

    /// Whether a program for these inputs could take what the one for all shapes refused. Ranges that were asked for hold.
    pub fn may_mend(&self, refusal: &Error, ports: &[Port], inputs: &[(String, Array)]) -> bool {
        let given = HashSet::<_>::from_iter(inputs.iter().map(|input| &input.0));
        matches!(refusal.category(), Category::Invalid | Category::Usage)
            && !self.open.compile.import.binds_an_input()
            && ports.iter().all(|port| given.contains(&port.name))
    }

    pub fn run(
        &mut self,
        context: &Context,
        wanted: &[Wanted],
        mut inputs: Vec<(String, Array)>,
    ) -> Result<Vec<Item>> {
        inputs.sort_by(|a, b| a.0.cmp(&b.0));
        let inner = Vec::from_iter(wanted.iter().filter_map(Wanted::inner).map(String::from));
        let mut special = match self.kept.iter().position(|it| it.serves(&inputs, &inner)) {
            Some(at) => self.kept.remove(at),
            None => self.compile(context, &inputs, inner)?,
        };
        inputs.retain(|input| special.build.takes(&input.0));
        let outcome = special.build.run(context, wanted, &inputs);
        self.kept.push(special);
        outcome
    }

    fn compile(
        &mut self,
        context: &Context,
        inputs: &[(String, Array)],
        inner: Vec<String>,
    ) -> Result<Special> {
        self.kept.drain(..self.kept.len().saturating_sub(MAX_KEPT - 1));
        let model = if inner.is_empty() { self.model.clone() } else { self.model.with_outputs(&inner) };
        let runnable =
            context.prepare(model, &self.open, std::slice::from_ref(&self.device), inputs.into())?;
        let build = Build::load(runnable, &self.run)?;
        let needed = |(name, array): &(String, Array)| match build.takes(name) {
            true => (name.clone(), Array::new(array.shape.clone(), Vec::new())),
            false => (name.clone(), array.clone()),
        };
        Ok(Special { inputs: inputs.iter().map(needed).collect(), inner, build })
    }
}

impl Special {
    fn serves(&self, inputs: &[(String, Array)], inner: &[String]) -> bool {
        let is_alike = |((name, known), (given_name, given)): (&(String, Array), &(String, Array))| {
            name == given_name
                && known.shape == given.shape
                && (known.data.is_empty() || known.data == given.data)
        };
        inner.iter().all(|name| self.inner.contains(name))
            && self.inputs.len() == inputs.len()
            && self.inputs.iter().zip(inputs).all(is_alike)
    }
}
