//! The constants that hold a NaN or an infinity.

mod naming;
mod search;
mod weight;

use super::Inspector;
use crate::Result;
use mxray_format::model::{
    Array, Attribute, Blob, BlobId, Element, EntityKind, InstructionId, TensorId, TensorType,
};
use std::collections::HashMap;
use weight::Weight;

/// What a pass over all the floats of some weights found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WeightScan {
    /// The bytes that were read, or whose statistics were kept in their place.
    pub bytes: u64,
    /// How many constants have no values in the file, or a type that is not known.
    pub unscanned: usize,
    /// Those that are not finite.
    pub findings: Vec<NonFiniteWeight>,
}

/// A constant with a NaN or an infinity. Counts are of stored values, however far those are broadcast.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NonFiniteWeight {
    /// The EPContext node whose program has it, if the file has several.
    pub partition: Option<String>,
    /// The instructions that hold it; none in a model.
    pub instructions: Vec<InstructionId>,
    /// Its tensor's name or, without one, its instruction's label.
    pub name: String,
    /// Its type and layout.
    pub shape: TensorType,
    /// The initializers that it was made of.
    pub initializers: Vec<String>,
    /// The symbols of the nodes that read it.
    pub readers: Vec<String>,
    /// How many values are NaN.
    pub nans: u64,
    /// How many are infinite.
    pub infinities: u64,
    /// How many of those are negative; not known of a weight that was removed.
    pub negative_infinities: Option<u64>,
    /// The index of the first that is stored; not known of a weight that was removed.
    pub first: Option<Vec<u64>>,
    /// Whether all are −∞, in a constant that is no initializer or has just one other value.
    pub is_mask: bool,
}

impl WeightScan {
    /// Whether nothing was found but masks.
    pub fn passes(&self) -> bool {
        self.findings.iter().all(|finding| finding.is_mask)
    }
}

impl Inspector {
    /// Reads the program's constants, and `tensors` of its source graph, in bounded memory. `progress` is told how
    /// many of how many bytes are done.
    pub fn scan_weights(
        &self,
        tensors: &[(TensorId, Array)],
        progress: &dyn Fn(u64, u64),
    ) -> Result<WeightScan> {
        let (mut weights, mut scan) = (Vec::new(), WeightScan::default());
        let mut known = HashMap::<(BlobId, TensorType), usize>::new();
        for id in self.instruction_ids() {
            let instruction = self.program.get(id)?;
            scan.unscanned += usize::from(self.lacks_values(&instruction));
            let (Some(blob), Some(result)) = (instruction.data, instruction.results.first()) else {
                continue;
            };
            let at = *known.entry((blob, result.shape.clone())).or_insert(weights.len());
            if at == weights.len() {
                weights.push(Weight::new(self.program.blob(blob)?, &result.shape, None));
            }
            weights[at].instructions.push(id);
        }
        let listed =
            if self.program.instruction_count() == 0 { self.listed_constants()? } else { Vec::new() };
        for (tensor, array) in tensors.iter().chain(&listed) {
            weights.push(Weight::new(Blob::new(array.data.clone()), &array.shape, Some(*tensor)));
        }
        scan.unscanned += weights.iter().filter(|it| it.shape.element() == Element::OTHER).count();
        weights.retain(|it| it.shape.element().is_float());

        let (total, mut readers) =
            (weights.iter().fold(0, |sum, it| it.blob.size().saturating_add(sum)), None);
        for mut weight in weights {
            progress(scan.bytes, total);
            scan.bytes = scan.bytes.saturating_add(weight.blob.size());
            let Some(finding) = weight.count()? else { continue };
            if finding.nans == 0
                && !self.is_migraphx()
                && weight.blob.size() == weight.shape.element().bytes()
            {
                weight.instructions = self.stated_by_the_model(&weight.instructions)?;
            }
            if weight.tensor.is_some() || !weight.instructions.is_empty() {
                let readers = match &mut readers {
                    Some(readers) => readers,
                    None => readers.insert(self.readers_of_tensors()?),
                };
                scan.findings.push(self.name_finding(finding, &weight, readers)?);
            }
        }
        Ok(scan)
    }

    /// Some operators are written with a lone infinity, as IsInf is. That is code, and no weight.
    fn stated_by_the_model(&self, constants: &[InstructionId]) -> Result<Vec<InstructionId>> {
        let mut stated = Vec::new();
        for &id in constants {
            for origin in &self.record(id)?.origins {
                let entity = self.entity(origin.entity)?;
                if entity.kind != EntityKind::Node || entity.op_type.starts_with("Constant") {
                    stated.push(id);
                    break;
                }
            }
        }
        Ok(stated)
    }

    /// The Constant nodes that have their floats as an attribute, and not as a tensor.
    fn listed_constants(&self) -> Result<Vec<(TensorId, Array)>> {
        let mut constants = Vec::new();
        for id in self.node_ids() {
            let node = self.program.get(id)?;
            let ("Constant", [Some(tensor)], [(name, value)]) =
                (&*node.op_type, &node.outputs[..], &node.attributes[..])
            else {
                continue;
            };
            let (items, extents) = match (name.as_str(), value) {
                ("value_float", _) => (std::slice::from_ref(value), vec![]),
                ("value_floats", Attribute::List(items)) => (&items[..], vec![items.len() as u64]),
                _ => continue,
            };
            let float = |item: &Attribute| if let Attribute::Float(it) = item { *it as f32 } else { 0.0 };
            let data: Vec<u8> = items.iter().map(float).flat_map(f32::to_le_bytes).collect();
            constants.push((*tensor, Array::new(TensorType::new(Element::F32, extents), data)));
        }
        Ok(constants)
    }
}
