//! Reads ONNX models and lowers them to the primitives.
//!
//! [`file`] decodes a model, [`source`] resolves its names into one list of nodes, [`inputs`] gives
//! its inputs their shapes, and [`importer`] lowers each node by its row in [`ops`].

mod census;
mod data;
mod failures;
mod file;
mod importer;
mod inputs;
mod lowering;
mod node;
mod ops;
mod proto;
mod source;
#[cfg(test)]
mod tests;

use crate::imported::Imported;
use crate::{Error, ImportOptions, Result};
use failures::Failures;
use importer::Lowered;
use inputs::Inputs;
use mxray_format::{Array, Bytes, Entity, Meta, Shape, Tensor, TensorId};
use prost::Message;
use source::Source;
use std::{path::Path, rc::Rc};

/// Lowers the model that `path` holds as `bytes`. External data is looked for beside it.
pub fn import(path: &Path, bytes: Bytes, options: &ImportOptions) -> Result<Imported> {
    let source = Rc::new(Source::read(path, bytes)?);
    source.check_data()?;
    let inputs = Rc::new(Inputs::bind(&source, options)?);
    let Lowered { graph, shapes, meta, failures } =
        importer::lower(&source, &inputs, options.allow_unsupported)?;
    let graph = graph.ok_or_else(|| failures.error(&source, &inputs.notices, options.allow_unsupported))?;
    let notices = inputs.notices.iter().cloned().chain(failures.notice(&source)).collect();
    let (entities, tensors) = source.into_tables(shapes);
    Ok(Imported { graph, entities, tensors, meta, notices })
}

/// An ONNX model, read but not compiled.
#[derive(Debug)]
#[non_exhaustive]
pub struct SourceModel {
    /// Its nodes, initializers, inputs and outputs, with the ids that compiling gives them.
    pub entities: Vec<Entity>,
    /// Its tensors, with their shapes where those follow from the inputs' or are declared.
    pub tensors: Vec<Tensor>,
    /// The data of its initializers and Constant nodes, still in its mapping.
    pub constants: Vec<(TensorId, Array)>,
    /// Its inputs and outputs, and the `model_` fields. An open dimension is spelled by its name.
    pub meta: Meta,
    /// What compiling would refuse, a line for each operator and reason.
    pub unsupported: Vec<String>,
    /// The first missing or malformed tensor or node.
    pub damage: Option<Error>,
}

/// Reads the model that `path` holds as `bytes`, whichever operators it uses.
///
/// A file that is no model gives an error that says what it is instead.
pub fn read_model(path: &Path, bytes: Bytes, options: &ImportOptions) -> Result<SourceModel> {
    let source = Rc::new(Source::read(path, bytes)?);
    let inputs = match Inputs::bind(&source, options) {
        Err(error) if options.names_an_input() => return Err(error),
        inputs => inputs.ok().map(Rc::new),
    };
    let lowered = inputs.as_ref().and_then(|inputs| importer::lower(&source, inputs, true).ok());
    let unsupported = match &lowered {
        Some(lowered) => lowered.failures.unsupported(&source),
        None => Failures::of_operators(&source).unsupported(&source),
    };
    // What follows from a guessed dimension is no fact about the model.
    let certain = lowered.filter(|_| inputs.is_some_and(|inputs| inputs.notices.is_empty()));
    let damage = source.check_data().err().or_else(|| certain.as_ref()?.failures.damage(&source));
    let mut shapes = certain.map_or_else(|| vec![None; source.tensors.len()], |lowered| lowered.shapes);
    for (at, shape) in shapes.iter_mut().enumerate().filter(|(_, shape)| shape.is_none()) {
        *shape = source.declared_shape(TensorId::at(at));
    }
    let unknown = Shape { spelling: Some("?".into()), ..Shape::default() };
    let describe =
        |&id: &TensorId| (source.name(id).into(), shapes[id.index()].as_ref().unwrap_or(&unknown).clone());
    let [inputs, outputs] =
        [&source.main().inputs, &source.main().outputs].map(|ids| ids.iter().map(describe).collect());
    let (meta, constants) = (Meta { inputs, outputs, ..source.meta.clone() }, source.constants());
    let (entities, tensors) = source.into_tables(shapes);
    Ok(SourceModel { entities, tensors, constants, meta, unsupported, damage })
}

/// Reads the `TensorProto` that `path` holds as `bytes`, as the `.pb` files of ONNX's test data do.
pub fn read_tensor(path: &Path, bytes: Bytes) -> Result<Array> {
    let tensor = proto::TensorProto::decode(bytes).ok().filter(|tensor| tensor.data_type != 0);
    let tensor =
        tensor.ok_or_else(|| Error::Invalid("this is neither a .npy array nor an ONNX tensor".into()))?;
    data::Reader::beside(path).dense(&tensor).map_err(|fault| fault.about("the tensor"))
}
