//! Reads the model that a MIGraphX program was compiled from, and attaches it.

use crate::{
    context::Context,
    error::{Error, Result},
};
use mxray_compiler::{ImportOptions, Model, open_model};
use mxray_format::{
    Category, Program, Setting, map_unpacked,
    model::{Dialect, Facts},
};
use mxray_inspector::attach;
use std::path::Path;

impl Context {
    /// A MIGraphX program with this model as its source graph. Nodes that it does not name are inferred.
    pub fn attach(&self, program: &Program, model: impl AsRef<Path>) -> Result<Program> {
        let (path, mut builder) = (model.as_ref(), program.to_builder()?);
        let notices = self.during("attaching the model", |_| {
            let Model { facts, entities, tensors, constants, .. } =
                self.model_for(program.facts(), path).map_err(|error| error.about(path))?;
            if program.facts().dialect != Dialect::Migraphx {
                return Err(self.takes_no_model(
                    if program.entity_count() > 0 || program.layout().is_some() {
                        "; this one has its source graph inside"
                    } else {
                        ", and this is none"
                    },
                ));
            }
            Ok(attach::Source::new(facts, entities, tensors, constants).attach_to(&mut builder)?)
        })?;
        notices.iter().for_each(|notice| self.notice(notice));
        Ok(Program::build(builder)?)
    }

    pub(crate) fn takes_no_model(&self, reason: &str) -> Error {
        let setting = self.wording.name(Setting::Model);
        Error::new(Category::Usage, format_args!("{setting} is for MIGraphX's programs{reason}"))
    }

    /// Reads a model, with the program's extents for the dimensions that it leaves open.
    fn model_for(&self, program: &Facts, path: &Path) -> Result<Model> {
        let unpacked = map_unpacked(path)?;
        let damaged = |damage| Err(Error::new(Category::Invalid, damage));
        let bytes = unpacked.damage.map_or(Ok(unpacked.bytes), damaged)?;
        let mut options = self.worded(ImportOptions::default());
        let model = open_model(path, bytes.clone(), &options)?;
        let is_open =
            |name| model.facts.inputs.iter().any(|(own, shape)| own == name && shape.spelling().is_some());
        let fixed = program.inputs.iter().filter(|(name, shape)| shape.spelling().is_none() && is_open(name));
        options.shapes = fixed.map(|(name, shape)| (name.clone(), shape.extents().into())).collect();
        if options.shapes.is_empty() {
            return Ok(model);
        }
        open_model(path, bytes, &options).or_else(|error| {
            self.notice(format_args!(
                "the model {} may not fit this program: {error}",
                model.facts.model_name
            ));
            Ok(model)
        })
    }
}
