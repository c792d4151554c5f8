//! What a program of ours records of its model: the graph, and the constants as they were imported.

use crate::Result;
use crate::attach::{Source, fit};
use mxray_format::model::{Blob, Builder, Entity, EntityId, EntityKind, Tensor, TensorId};
use std::collections::HashMap;

/// The first way in which the model's nodes are not the recorded ones. If most are not, it is another model.
pub fn changed_node(program: &Builder, model: &Source) -> Result<Option<String>> {
    let [own, given] =
        [(program.entities(), program.tensors()), (&model.entities[..], &model.tensors[..])].map(nodes);
    let changed = |(at, node): (EntityId, &Entity), tensors, other: &Nodes, other_tensors| {
        let name = node.symbol(at);
        let Some(&(_, twin)) = other.get(&key(node, tensors)) else {
            return Some((false, name.into_owned()));
        };
        let is_same = (&node.op_type, &node.domain) == (&twin.op_type, &twin.domain)
            && format!("{:?}", node.attributes) == format!("{:?}", twin.attributes)
            && names(&node.inputs, tensors) == names(&twin.inputs, other_tensors);
        (!is_same).then(|| (true, name.into_owned()))
    };
    let mut lost: Vec<_> = own
        .values()
        .filter_map(|&node| Some((node.0, changed(node, program.tensors(), &given, &model.tensors[..])?)))
        .collect();
    let unknown = lost.iter().filter(|(_, (is_there, _))| !is_there).count();
    if 2 * unknown > own.len() {
        return Err(fit::misfit(model, format!("it lacks {unknown} of the program's {} nodes", own.len())));
    }
    lost.sort();
    let added = given
        .iter()
        .filter(|(key, _)| !own.contains_key(*key))
        .map(|(_, &(id, node))| (id, node.symbol(id)))
        .min();
    Ok(match (lost.first(), added) {
        _ if own.is_empty() => None,
        (Some((_, (true, name))), _) => Some(format!("the node {name} is not the same in the model")),
        (Some((_, (false, name))), _) => Some(format!("the model lacks the node {name}")),
        (None, added) => added.map(|(_, name)| format!("the program lacks the node {name}")),
    })
}

/// For each initializer that the program has as it was imported, whether the model's is the same.
pub fn imported(program: &Builder, model: &Source) -> Result<HashMap<TensorId, bool>> {
    let stored =
        model.constants.iter().map(|(&id, array)| (model.tensors[id.index()].name.as_str(), (id, array)));
    let mut by_name = HashMap::new();
    // Subgraphs may use one name for several.
    stored
        .for_each(|(name, found)| _ = by_name.entry(name).and_modify(|it| *it = None).or_insert(Some(found)));
    let mut verdicts = HashMap::new();
    for instruction in program.instructions() {
        let (Some(blob), [origin], [result]) =
            (instruction.data, &instruction.origins[..], &instruction.results[..])
        else {
            continue;
        };
        let entity = &program[origin.entity];
        if let Some(&Some((id, array))) = by_name.get(entity.name.as_str())
            && entity.kind == EntityKind::Initializer
            && result.shape.extents() == array.shape.extents()
            && program[blob].size() == array.data.len() as u64
        {
            *verdicts.entry(id).or_default() |=
                program[blob].hash()? == Blob::new(array.data.clone()).hash()?;
        }
    }
    Ok(verdicts)
}

type Nodes<'a> = HashMap<(&'a str, Vec<&'a str>), (EntityId, &'a Entity)>;

fn nodes<'a>((entities, tensors): (&'a [Entity], &'a [Tensor])) -> Nodes<'a> {
    let nodes = entities.iter().enumerate().filter(|(_, entity)| entity.kind == EntityKind::Node);
    nodes.map(|(at, node)| (key(node, tensors), (EntityId::at(at), node))).collect()
}

/// A node need have no name, but its results have.
fn key<'a>(node: &'a Entity, tensors: &'a [Tensor]) -> (&'a str, Vec<&'a str>) {
    (&node.parent_graph, names(&node.outputs, tensors))
}

fn names<'a>(ids: &[Option<TensorId>], tensors: &'a [Tensor]) -> Vec<&'a str> {
    ids.iter().map(|id| id.map_or("", |id| &tensors[id.index()].name)).collect()
}
