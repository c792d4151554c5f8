//! Attaches a source model to a MIGraphX program, which holds only the names of its nodes, or nothing.

mod fates;
mod fit;
mod graph;
mod held;
mod infer;
mod passive;
mod recipes;
mod symbols;
mod weights;

use crate::{Error, Result};
use graph::Graph;
use mxray_format::model::{Array, Builder, Class, Dialect, Entity, Facts, Instruction, Tensor, TensorId};
use std::collections::HashMap;

#[allow(clippy::disallowed_types)]
pub use crate::compat::{Model, attach};

/// A source model, as the compiler reads it.
#[derive(Clone, Debug)]
pub struct Source {
    /// Its inputs and outputs, name, hash and metadata.
    facts: Facts,
    /// Its nodes, then initializers, inputs and outputs.
    entities: Vec<Entity>,
    /// Its tensors, with shapes where they are known.
    tensors: Vec<Tensor>,
    /// The data of its initializers and `Constant` nodes.
    constants: HashMap<TensorId, Array>,
}

impl Source {
    /// A model of these facts, entities and tensors, with the data of those tensors that are constant.
    pub fn new(
        facts: Facts,
        entities: Vec<Entity>,
        tensors: Vec<Tensor>,
        constants: impl IntoIterator<Item = (TensorId, Array)>,
    ) -> Self {
        Self { facts, entities, tensors, constants: constants.into_iter().collect() }
    }

    /// Makes this the source graph of a MIGraphX program, and returns notices for the user.
    ///
    /// Debug symbols resolve to the model's nodes. A module without any gets inferred origins, which
    /// reads the weights of both. A model that is clearly another one is [`Error::Misfit`].
    pub fn attach_to(self, program: &mut Builder) -> Result<Vec<String>> {
        if program.facts().dialect != Dialect::Migraphx {
            return Err(Error::Malformed(
                "a model is attached only to MIGraphX's programs; this one has its source graph inside"
                    .into(),
            ));
        }
        if program.modules().is_empty()
            || program.instructions().iter().any(|instruction| instruction.results.len() != 1)
        {
            let reason = "a MIGraphX program has a main module, and one result for each instruction";
            return Err(mxray_format::Error::Invalid(reason.into()).into());
        }
        let mut notices = fit::interface(program, &self)?;
        let recorded = symbols::recorded(program);
        let graph = Graph::new(&self, program);
        let is_bare: Vec<_> =
            program.modules().iter().map(|module| symbols::lacks_nodes(module, &recorded)).collect();
        let is_guessed = |instruction: &Instruction| is_bare[instruction.module.index()];
        let needs_inference = program.instructions().iter().any(|it| is_guessed(it) && does_work(it));

        let inferred = match needs_inference || symbols::are_ambiguous(&recorded, &self) {
            true => infer::infer(program, &graph)?,
            false => infer::Inferred::nothing(program),
        };
        let mut resolved = symbols::resolve(program, &graph, &recorded, &inferred.origins);
        notices.extend(fit::symbols(&resolved, &self)?);
        if needs_inference {
            notices.extend(fit::inference(program, &graph, &inferred, &is_bare)?);
        }
        for ((instruction, origins), guesses) in
            program.instructions().iter().zip(&mut resolved.origins).zip(inferred.origins)
        {
            if needs_inference && is_guessed(instruction) && origins.is_empty() {
                *origins = guesses;
            }
        }

        let fates = fates::fates(program, &graph, &resolved.origins);
        let Source { facts, mut entities, tensors, .. } = self;
        entities
            .iter_mut()
            .zip(fates)
            .for_each(|(entity, fate)| (entity.fate, entity.decided_by) = (fate, None));
        resolved.install(program, entities, tensors);
        let own = program.facts_mut();
        own.model_name = facts.model_name;
        own.model_hash = facts.model_hash;
        own.model_metadata = facts.model_metadata;
        own.stripped = false;
        Ok(notices)
    }
}

fn class(instruction: &Instruction) -> Class {
    instruction.class(Dialect::Migraphx)
}

/// A compiler's log also has the instructions that its passes retired.
fn is_final(instruction: &Instruction) -> bool {
    instruction.life.ended_by.is_none()
}

fn does_work(instruction: &Instruction) -> bool {
    is_final(instruction) && matches!(class(instruction), Class::Kernel | Class::Control)
}
