//! Attaches a source model to a MIGraphX program, which holds only the names of its nodes, or nothing.

mod compare;
mod extent;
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
use extent::Extent;
use fit::Remarks;
use graph::Graph;
use mxray_format::model::{
    Array, Builder, Class, Dialect, Entity, EntityKind, Facts, Instruction, Tensor, TensorId,
};
use std::{collections::HashMap, sync::Arc};

#[allow(clippy::disallowed_types)]
pub use crate::compat::{Model, attach};
pub use compare::{Comparison, Fit, Verdict, Weight};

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
    /// The data of tensors that nodes compute from those.
    folded: HashMap<TensorId, Array>,
    /// What was worked out for one program, and serves for the next.
    prints: Arc<weights::Memory>,
    expectations: Arc<compare::Memory>,
}

/// What attaching has found, before it is put into the program.
struct Attachment<'a> {
    graph: Graph<'a>,
    extent: Extent,
    resolved: symbols::Resolved,
    findings: Option<weights::Findings>,
    remarks: Remarks,
}

impl Source {
    /// A model of these facts, entities and tensors, with the data of those tensors that are constant.
    pub fn new(
        facts: Facts,
        entities: Vec<Entity>,
        tensors: Vec<Tensor>,
        constants: impl IntoIterator<Item = (TensorId, Array)>,
    ) -> Self {
        let (constants, folded) = (constants.into_iter().collect(), HashMap::new());
        Self {
            facts,
            entities,
            tensors,
            constants,
            folded,
            prints: Arc::default(),
            expectations: Arc::default(),
        }
    }

    /// The same with the data of tensors that follow from the constants, by which more weights can be compared.
    pub fn with_folded(self, folded: impl IntoIterator<Item = (TensorId, Array)>) -> Self {
        Self { folded: folded.into_iter().collect(), expectations: Arc::default(), ..self }
    }

    /// The same, for one that is `other` at other shapes: what was learnt of the weights is not worked out again.
    pub fn beside(self, other: &Self) -> Self {
        Self { prints: other.prints.clone(), ..self }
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
        Ok(self.place(program)?.install(program))
    }

    /// Says whether a program of either dialect was built from this model, which reads the weights of both.
    /// One of MIGraphX's gets the model attached, unless it is another model's. Returns the notices of that too.
    pub fn compare_with(&self, program: &mut Builder) -> Result<(Comparison, Vec<String>)> {
        let compared = match program.facts().dialect {
            Dialect::Migraphx => self.place(program).and_then(|attachment| {
                let comparison = compare::with_migraphx(program, &attachment)?;
                let is_foreign = comparison.fit == Fit::Foreign;
                Ok((comparison, if is_foreign { Vec::new() } else { attachment.install(program) }))
            }),
            _ => compare::with_ours(program, self).map(|comparison| (comparison, Vec::new())),
        };
        match compared {
            Err(Error::Misfit(reason)) => Ok((Comparison::foreign(reason), Vec::new())),
            compared => compared,
        }
    }

    fn place(&self, program: &Builder) -> Result<Attachment<'_>> {
        if program.modules().is_empty()
            || program.instructions().iter().any(|instruction| instruction.results.len() != 1)
        {
            let reason = "a MIGraphX program has a main module, and one result for each instruction";
            return Err(mxray_format::Error::Invalid(reason.into()).into());
        }
        let mut remarks = Remarks::default();
        let (recorded, graph) = (symbols::recorded(program), Graph::new(self, program));
        let mut extent = Extent::from(fit::inputs(program, self, &mut remarks)?, &graph);
        let is_bare: Vec<_> =
            program.modules().iter().map(|module| symbols::lacks_nodes(module, &recorded)).collect();
        let is_guessed = |instruction: &Instruction| is_bare[instruction.module.index()];
        let needs_inference = program.instructions().iter().any(|it| is_guessed(it) && does_work(it));

        let must_infer = needs_inference || symbols::are_ambiguous(&recorded, self);
        let findings = must_infer.then(|| weights::find(program, &graph)).transpose()?;
        let inferred = match &findings {
            Some(findings) => infer::infer(program, &graph, &extent, findings),
            None => vec![Vec::new(); program.instructions().len()],
        };
        let mut resolved = symbols::resolve(program, &graph, &recorded, &inferred);
        fit::symbols(&resolved, self, &mut remarks)?;
        for ((instruction, origins), guesses) in
            program.instructions().iter().zip(&mut resolved.origins).zip(inferred)
        {
            if needs_inference && is_guessed(instruction) && origins.is_empty() {
                *origins = guesses;
            }
        }
        let is_vouched_for = findings.as_ref().is_none_or(|findings| findings.counts().1 > 0);
        extent.find_end(program, &graph, &recorded, &resolved.origins, is_vouched_for);
        for origins in &mut resolved.origins {
            origins.retain(|origin| !origin.inferred || extent.holds(origin.entity));
        }
        fit::extent(program, &graph, &extent, &mut remarks);
        if let Some(findings) = findings.as_ref().filter(|_| needs_inference) {
            let guessed = program.instructions().iter().zip(&resolved.origins);
            let guessed = guessed.filter(|(it, _)| is_guessed(it) && does_work(it));
            let placed: Vec<_> = guessed.map(|(_, origins)| !origins.is_empty()).collect();
            fit::inference(&graph, &extent, &resolved.origins, &placed, findings, &mut remarks)?;
        }
        Ok(Attachment { graph, extent, resolved, findings, remarks })
    }
}

impl Attachment<'_> {
    /// Gives the notices.
    fn install(self, program: &mut Builder) -> Vec<String> {
        let Source { facts, entities, tensors, .. } = self.graph.model;
        let mut entities = entities.clone();
        let fates = fates::fates(program, &self.graph, &self.resolved.origins);
        for ((id, entity), fate) in self.graph.ids().zip(&mut entities).zip(fates) {
            (entity.fate, entity.decided_by) = (fate, None);
            if entity.kind == EntityKind::Node && !self.extent.holds(id) {
                entity.put_outside();
            }
        }
        self.resolved.install(program, entities, tensors.clone());
        let own = program.facts_mut();
        own.model_name.clone_from(&facts.model_name);
        own.model_hash.clone_from(&facts.model_hash);
        own.model_metadata.clone_from(&facts.model_metadata);
        own.stripped = false;
        self.remarks.notices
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
