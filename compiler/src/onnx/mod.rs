//! Reads ONNX models and lowers them to the primitives.
//!
//! [`read`] decodes a model, and [`lower`] takes each node to its row in [`ops`]. [`cut`] has [`mod@write`] make a
//! model of some nodes.

mod cut;
mod fault;
mod interface;
mod lower;
mod ops;
mod read;
#[cfg(test)]
mod tests;
mod write;

use crate::imported::Imported;
use crate::{Error, ImportOptions, Result};
pub use cut::{Excerpt, excerpt};
pub use interface::{Axis, Interface, Port, interface, with_outputs};
use lower::{Failures, Lowered, Purpose};
use mxray_format::Bytes;
use mxray_format::model::{Array, Entity, Facts, Tensor, TensorId, TensorType};
use ops::TABLE;
use prost::Message;
use read::{Inputs, Source, data, proto};
pub use read::{Partition, partitions};
use std::{path::Path, rc::Rc};

/// Lowers the model that `path` holds as `bytes`. External data is looked for beside it.
pub fn import(path: &Path, bytes: Bytes, options: &ImportOptions) -> Result<Imported> {
    let source = source(path, bytes, options)?;
    source.check_data()?;
    let inputs = Rc::new(Inputs::bind(&source, options)?);
    let purpose = match options.allow_unsupported {
        true if inputs.notices().is_empty() => Purpose::Showing,
        true => Purpose::Guessing,
        false => Purpose::Compiling,
    };
    let Lowered { graph, shapes, facts, failures, notices, .. } =
        lower::lower(&source, &inputs, &TABLE, purpose)?;
    let graph = graph.ok_or_else(|| failures.error(&source, inputs.notices(), options))?;
    let notices = inputs.notices().iter().cloned().chain(notices).chain(failures.notice(&source)).collect();
    let reasons = failures.reasons(&source);
    let (mut entities, tensors) = source.into_tables(shapes);
    reasons.into_iter().for_each(|(node, reason)| entities[node.index()].set_obstacle(reason));
    Ok(Imported { graph, entities, tensors, facts, notices })
}

fn source(path: &Path, bytes: Bytes, options: &ImportOptions) -> Result<Rc<Source>> {
    let built_in = |domain: &str, op_type: &str, opset| TABLE.find(domain, op_type, opset).is_some();
    Source::read(path, bytes, built_in, options.wording).map(Rc::new)
}

/// An ONNX model, read but not compiled.
#[derive(Debug)]
#[non_exhaustive]
pub struct Model {
    /// Its nodes, initializers, inputs and outputs, with the ids that compiling gives them.
    pub entities: Vec<Entity>,
    /// Its tensors, with their shapes where those follow from the inputs' or are declared.
    pub tensors: Vec<Tensor>,
    /// The data of its initializers and Constant nodes, still in its mapping.
    pub constants: Vec<(TensorId, Array)>,
    /// With [`ImportOptions::fold`]: the floats that nodes compute from those for nodes that run, as far as they are small.
    pub folded: Vec<(TensorId, Array)>,
    /// Its inputs and outputs, and the `model_` fields. An open dimension is spelled by its name.
    pub facts: Facts,
    /// What compiling would refuse, a line for each operator and reason.
    pub unsupported: Vec<String>,
    /// The first missing or malformed tensor or node.
    pub damage: Option<Error>,
}

/// Reads the model that `path` holds as `bytes`, whichever operators it uses.
///
/// A file that is no model gives an error that says what it is instead.
pub fn open_model(path: &Path, bytes: Bytes, options: &ImportOptions) -> Result<Model> {
    let source = source(path, bytes, options)?;
    let inputs = match Inputs::bind(&source, options) {
        Err(error) if options.names_an_input() => return Err(error),
        inputs => inputs.ok().map(Rc::new),
    };
    let purpose = if options.fold { Purpose::Folding } else { Purpose::Showing };
    let lowered = inputs.as_ref().and_then(|inputs| lower::lower(&source, inputs, &TABLE, purpose).ok());
    let unsupported = match &lowered {
        Some(lowered) => lowered.failures.unsupported(&source),
        None => Failures::of_operators(&TABLE, &source).unsupported(&source),
    };
    // What follows from a guessed dimension is no fact about the model.
    let certain = lowered.filter(|_| inputs.is_some_and(|inputs| inputs.notices().is_empty()));
    let damage = source.check_data().err().or_else(|| certain.as_ref()?.failures.damage(&source));
    let (mut shapes, folded, variables) = match certain {
        Some(lowered) => (lowered.shapes, lowered.folded, lowered.facts.variables),
        None => (vec![None; source.tensors.len()], Vec::new(), Vec::new()),
    };
    for (at, shape) in shapes.iter_mut().enumerate().filter(|(_, shape)| shape.is_none()) {
        *shape = source.declared_shape(TensorId::at(at));
    }
    let unknown = TensorType::default().spelled("?");
    let describe =
        |&id: &TensorId| (source.name(id).into(), shapes[id.index()].as_ref().unwrap_or(&unknown).clone());
    let (mut facts, constants) = (source.facts.clone(), source.constants());
    facts.variables = variables;
    [facts.inputs, facts.outputs] =
        [&source.main().inputs, &source.main().outputs].map(|ids| ids.iter().map(describe).collect());
    let (entities, tensors) = source.into_tables(shapes);
    Ok(Model { entities, tensors, constants, folded, facts, unsupported, damage })
}

/// Reads the `TensorProto` that `path` holds as `bytes`, as the `.pb` files of ONNX's test data do.
pub fn open_tensor(path: &Path, bytes: Bytes) -> Result<Array> {
    let tensor = proto::TensorProto::decode(bytes).ok().filter(|tensor| tensor.data_type != 0);
    let tensor =
        tensor.ok_or_else(|| Error::Invalid("this is neither a .npy array nor an ONNX tensor".into()))?;
    data::Reader::beside(path)
        .dense(&tensor)
        .map(|array| array.stored())
        .map_err(|fault| fault.about("the tensor"))
}
