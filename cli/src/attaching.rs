//! `--onnx`: reads the model that a MIGraphX program was compiled from, and attaches it.

use crate::{
    failure::{Failure, Result},
    output, progress,
};
use mxray_compiler::{ImportOptions, SourceModel, read_model};
use mxray_format::{Meta, Program, map_file};
use mxray_inspector::attach;
use std::path::Path;

/// The program with the model at `path` as its source graph.
pub fn attach(program: &Program, path: &Path) -> Result<Program> {
    let mut draft = program.to_draft()?;
    let notices = progress::during("attaching the model", |_| -> Result<_> {
        let SourceModel { meta, entities, tensors, constants, .. } =
            read(path, program.meta()).map_err(|failure| failure.about(path))?;
        let constants = constants.into_iter().collect();
        Ok(attach::attach(&mut draft, attach::Model { meta, entities, tensors, constants })?)
    })?;
    notices.into_iter().for_each(output::notice);
    Ok(Program::from_draft(draft)?)
}

/// Reads a model, with the program's extents for the dimensions that it leaves open.
fn read(path: &Path, program: &Meta) -> Result<SourceModel> {
    let bytes = map_file(path)?;
    let mut options = ImportOptions::default();
    let model = read_model(path, bytes.clone(), &options).map_err(Failure::from)?;
    let is_open = |name| model.meta.inputs.iter().any(|(own, shape)| own == name && shape.spelling.is_some());
    let fixed = program.inputs.iter().filter(|(name, shape)| shape.spelling.is_none() && is_open(name));
    options.shapes = fixed.map(|(name, shape)| (name.clone(), shape.dims.clone())).collect();
    if options.shapes.is_empty() {
        return Ok(model);
    }
    read_model(path, bytes, &options).or_else(|error| {
        output::notice(format_args!("the model {} may not fit this program: {error}", model.meta.model_name));
        Ok(model)
    })
}
