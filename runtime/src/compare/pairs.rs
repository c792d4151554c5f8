//! Which of the reference's tensors each of a program's stands for.

use crate::Result;
use mxray_format::{
    Program,
    model::{Entity, EntityKind, Tensor, TensorId},
};
use std::collections::HashMap;

/// What converters insert between a tensor and its readers.
const CONVERSIONS: [&str; 4] = ["Cast", "QuantizeLinear", "DequantizeLinear", "Identity"];
/// A quantiser and its inverse, with a cast on either side.
const MAX_CONVERSIONS: usize = 4;

/// A node's name and operator, and one of its results.
type Origin = (String, String, usize);

/// The reference's tensors, each by its number.
#[derive(Default)]
pub(super) struct Directory {
    pub names: Vec<String>,
    by_name: HashMap<String, usize>,
    by_origin: HashMap<Origin, usize>,
}

impl Directory {
    /// Tensors with one name, as in two branches, have one number.
    pub fn add(&mut self, name: &str, origin: Option<Origin>) -> usize {
        let number = *self.by_name.entry(name.into()).or_insert(self.names.len());
        self.names.extend((number == self.names.len()).then(|| name.into()));
        self.by_origin.extend(origin.map(|origin| (origin, number)));
        number
    }

    /// The tensor of the same name; else the same result of the same node; else the one that it is a conversion of.
    pub fn partner(&self, program: &Program, mut id: TensorId) -> Result<Option<usize>> {
        let is_float = program
            .get(id)?
            .shape
            .is_some_and(|shape| shape.element().is_float() && !shape.element().is_narrow());
        for _ in 0..=MAX_CONVERSIONS {
            let tensor = program.get(id)?;
            let node = producer(program, &tensor)?;
            let by_origin = || self.by_origin.get(&origin(node.as_ref()?, id)?);
            if let Some(&number) = self.by_name.get(&tensor.name).or_else(by_origin) {
                return Ok(Some(number));
            }
            let converts = |node: &Entity| is_float && CONVERSIONS.contains(&node.op_type.as_str());
            match node.filter(converts).and_then(|node| *node.inputs.first()?) {
                Some(source) => id = source,
                None => break,
            }
        }
        Ok(None)
    }
}

/// The node that makes a tensor.
pub(super) fn producer(program: &Program, tensor: &Tensor) -> Result<Option<Entity>> {
    let entity = tensor.producer.map(|id| program.get(id)).transpose()?;
    Ok(entity.filter(|entity| entity.kind == EntityKind::Node))
}

pub(super) fn origin(node: &Entity, tensor: TensorId) -> Option<Origin> {
    let slot =
        node.outputs.iter().position(|&output| output == Some(tensor)).filter(|_| !node.name.is_empty())?;
    Some((node.name.clone(), node.op_type.clone(), slot))
}
