//! Attaches a source model to a MIGraphX program, which holds only the names of its nodes, or nothing.

mod fates;
mod fit;
mod graph;
mod infer;
mod passive;
mod recipes;
mod symbols;
mod weights;

use crate::{Error, Result};
use graph::Graph;
use mxray_format::{Array, Class, Dialect, Draft, Entity, Instruction, Meta, Tensor, TensorId};
use std::collections::HashMap;

/// A source model, as the compiler reads it.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// Its inputs and outputs, name, hash and metadata.
    pub meta: Meta,
    /// Its nodes, then initializers, inputs and outputs.
    pub entities: Vec<Entity>,
    /// Its tensors, with shapes where they are known.
    pub tensors: Vec<Tensor>,
    /// The data of its initializers and `Constant` nodes.
    pub constants: HashMap<TensorId, Array>,
}

/// Makes `model` the source graph of a MIGraphX program, and returns notices for the user.
///
/// Debug symbols resolve to the model's nodes. A module without any gets inferred origins, which
/// reads the weights of both. A model that is clearly another one is [`Error::Misfit`].
pub fn attach(draft: &mut Draft, model: Model) -> Result<Vec<String>> {
    if draft.meta.dialect != Dialect::Migraphx {
        return Err(Error::Malformed(
            "--onnx is for MIGraphX's programs; this one has its source graph inside".into(),
        ));
    }
    if draft.modules.is_empty() || draft.instructions.iter().any(|instruction| instruction.results.len() != 1)
    {
        let reason = "a MIGraphX program has a main module, and one result for each instruction";
        return Err(mxray_format::Error::Invalid(reason.into()).into());
    }
    let mut notices = fit::interface(draft, &model)?;
    let recorded = symbols::recorded(draft);
    let graph = Graph::new(&model, draft);
    let is_bare: Vec<_> =
        draft.modules.iter().map(|module| symbols::lacks_nodes(module, &recorded)).collect();
    let is_guessed = |instruction: &Instruction| is_bare[instruction.module.index()];
    let needs_inference = draft.instructions.iter().any(|it| is_guessed(it) && does_work(it));

    let inferred = match needs_inference || symbols::are_ambiguous(&recorded, &model) {
        true => infer::infer(draft, &graph)?,
        false => infer::Inferred::nothing(draft),
    };
    let mut resolved = symbols::resolve(draft, &graph, &recorded, &inferred.origins);
    notices.extend(fit::symbols(&resolved, &model)?);
    if needs_inference {
        notices.extend(fit::inference(draft, &graph, &inferred, &is_bare)?);
    }
    for ((instruction, origins), guesses) in
        draft.instructions.iter().zip(&mut resolved.origins).zip(inferred.origins)
    {
        if needs_inference && is_guessed(instruction) && origins.is_empty() {
            *origins = guesses;
        }
    }

    let fates = fates::fates(draft, &graph, &resolved.origins);
    let Model { meta, mut entities, tensors, .. } = model;
    entities.iter_mut().zip(fates).for_each(|(entity, fate)| (entity.fate, entity.decided_by) = (fate, None));
    (draft.entities, draft.tensors) = (entities, tensors);
    resolved.install(draft);
    draft.meta.model_name = meta.model_name;
    draft.meta.model_hash = meta.model_hash;
    draft.meta.model_metadata = meta.model_metadata;
    draft.meta.stripped = false;
    Ok(notices)
}

fn class(instruction: &Instruction) -> Class {
    Class::of(instruction, Dialect::Migraphx)
}

fn does_work(instruction: &Instruction) -> bool {
    matches!(class(instruction), Class::Kernel | Class::Control)
}
