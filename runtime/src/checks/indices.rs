//! Finds indices that are out of range. Kernels pass over those in silence, so that no input can make one fault.

use crate::{Result, arrays, numbers::Numbers, recompute::Launched};
use mxray_format::{
    Program,
    model::{Array, Attribute, Entity, EntityId, InstructionId, Sizes, TensorType},
};
use std::collections::HashMap;

/// Indices that a node was given, and that lie outside their axis.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BadIndices {
    /// The node.
    pub node: EntityId,
    /// The dispatch that read them.
    pub dispatch: InstructionId,
    /// The name of the tensor of indices, and of the one that they are into.
    pub tensors: [String; 2],
    /// How many there are.
    pub count: u64,
    /// Where the first is among the indices.
    pub first: Vec<u64>,
    /// Its value.
    pub index: i64,
    /// The axis that it is for.
    pub axis: usize,
    /// That axis's length.
    pub length: u64,
}

/// Which axis an operator's indices are for.
#[derive(Clone, Copy)]
enum Axis {
    /// The one that this attribute names, or else the first.
    Named(&'static str),
    /// The last axis of the indices runs over several, after those of the batch.
    Several,
}

/// Each operator with its operand of indices, and the one that they are into.
const OPERATORS: &[(&str, [usize; 2], Axis)] = &[
    ("Gather", [1, 0], Axis::Named("axis")),
    ("GatherElements", [1, 0], Axis::Named("axis")),
    ("GatherND", [1, 0], Axis::Several),
    ("Scatter", [1, 0], Axis::Named("axis")),
    ("ScatterElements", [1, 0], Axis::Named("axis")),
    ("ScatterND", [1, 0], Axis::Several),
    ("GatherBlockQuantized", [1, 0], Axis::Named("gather_axis")),
    ("EmbedLayerNormalization", [0, 2], Axis::Named("")),
    ("EmbedLayerNormalization", [1, 4], Axis::Named("")),
    ("EmbedLayerNormalization", [8, 3], Axis::Named("")),
];

struct Rule {
    /// What kernels call the indices, which after a node that does nothing is not what the model does.
    held_as: String,
    tensors: [String; 2],
    data: TensorType,
    first_axis: i64,
    is_several: bool,
}

/// The rules of each node that has indices.
pub(crate) struct Indices(HashMap<EntityId, Vec<Rule>>);

impl Indices {
    pub fn new(program: &Program) -> Result<Self> {
        let mut rules = HashMap::<_, Vec<_>>::new();
        for id in (0..program.node_count()).map(EntityId) {
            let node = program.get(id)?;
            for &(_, slots, axis) in OPERATORS.iter().filter(|row| row.0 == node.op_type) {
                rules.entry(id).or_default().extend(rule(program, &node, slots, axis)?);
            }
        }
        Ok(Self(rules))
    }

    pub fn check(&self, launched: &Launched, sizes: &Sizes) -> Result<Option<BadIndices>> {
        let nodes =
            launched.dispatch.origins.iter().filter_map(|origin| self.0.get_key_value(&origin.entity));
        let rules =
            Vec::from_iter(nodes.flat_map(|(&node, rules)| rules.iter().map(move |rule| (node, rule))));
        let of_line =
            |line: usize| rules.iter().filter(move |(_, rule)| rule.held_as == launched.lines[line].name());
        let check = |line: usize, indices: &Array| {
            let indices = arrays::packed(indices)?;
            Ok(of_line(line).find_map(|&(node, rule)| {
                let (count, first, index, axis, length) = rule.faults(&indices, sizes)?;
                let (first, tensors) =
                    (arrays::coordinates(indices.shape.extents(), first), rule.tensors.clone());
                Some(BadIndices { node, dispatch: launched.id, tensors, count, first, index, axis, length })
            }))
        };
        launched.find(|line| of_line(line).next().is_some(), check)
    }
}

fn rule(program: &Program, node: &Entity, slots: [usize; 2], axis: Axis) -> Result<Option<Rule>> {
    let [Some(indices), Some(data)] = slots.map(|slot| node.inputs.get(slot).copied().flatten()) else {
        return Ok(None);
    };
    let (indices, data) = (program.get(indices)?, program.get(data)?);
    let Some((value, shape)) = indices.value.zip(data.shape) else { return Ok(None) };
    let held = program.get(value.instruction)?.results.into_iter().nth(value.result as usize);
    let attribute = if let Axis::Named(name) = axis { name } else { "batch_dims" };
    let first_axis = node.attributes.iter().find_map(|(name, value)| match value {
        Attribute::Int(axis) if name == attribute => i64::try_from(*axis).ok(),
        _ => None,
    });
    Ok(held.filter(|held| !held.name.is_empty()).map(|held| Rule {
        held_as: held.name,
        tensors: [indices.name, data.name],
        data: shape,
        first_axis: first_axis.unwrap_or(0),
        is_several: matches!(axis, Axis::Several),
    }))
}

impl Rule {
    /// How many indices are out of range; and of the first, its position, its value, its axis and that one's length.
    fn faults(&self, indices: &Array, sizes: &Sizes) -> Option<(u64, u64, i64, usize, u64)> {
        let (shape, numbers) =
            (Some(sizes.settle_shape(&self.data)).filter(TensorType::is_fixed)?, Numbers::of(indices));
        let first = if self.first_axis < 0 { self.first_axis + shape.rank() as i64 } else { self.first_axis };
        let axes = if self.is_several { *indices.shape.extents().last()? as usize } else { 1 };
        let mut faults = (0..numbers.count).filter_map(|at| {
            let (index, axis) = (numbers.get(at), usize::try_from(first).ok()? + at % axes);
            let length = *shape.extents().get(axis)?;
            (!(-(length as f64)..length as f64).contains(&index)).then_some((
                at as u64,
                index as i64,
                axis,
                length,
            ))
        });
        let (at, index, axis, length) = faults.next()?;
        Some((1 + faults.count() as u64, at, index, axis, length))
    }
}
