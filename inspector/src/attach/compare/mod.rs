//! Whether a program was built from a model, by its weights.
//!
//! A compiler transposes, joins, scales, adds and narrows constants. So [`expected`] lists the forms that each
//! can have by the model's own graph, [`search`] looks for those in every literal, and [`judge`] weighs what is left.

mod constants;
mod effect;
mod expected;
mod factors;
mod form;
mod judge;
mod kinship;
mod number;
mod offsets;
mod order;
mod ours;
mod search;
mod vacancies;
mod view;

use super::{
    Attachment, Source,
    fit::{self, Remarks},
    graph::Graph,
};
use crate::{Result, text};
use expected::Expected;
use judge::{Case, Judgement};
use mxray_format::model::{Builder, EntityId, TensorId, TensorType};
use number::Precision;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

/// What a program has to do with a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The answer.
    pub fit: Fit,
    /// Why, in a sentence.
    pub reason: String,
    /// The weights that the program's nodes read, in the model's order. None, if it is another model's.
    pub weights: Vec<Weight>,
}

/// Whether a program was built from a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fit {
    /// It has the model's graph and all its matrices, and no weight differs.
    Fits,
    /// It was built from another state of the model.
    Stale,
    /// It is another model's.
    Foreign,
    /// Nothing differs, but not all could be compared.
    Undecided,
}

/// One of a model's weights, and whether the program has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Weight {
    /// Its tensor's name.
    pub name: String,
    /// Its shape in the model.
    pub shape: TensorType,
    /// The answer.
    pub verdict: Verdict,
    /// Why it differs, or why that cannot be told. Empty if it is the same.
    pub reason: String,
}

/// Whether a program has a weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Every value is there, within the rounding of the program's narrowest floats.
    Same,
    /// The program has other values for it.
    Differs,
    /// It cannot be told.
    Unknown,
}

/// A model's forms, for each precision and for fixed shapes or not.
#[derive(Debug, Default)]
pub struct Memory(Mutex<HashMap<(Precision, bool), Arc<Expected>>>);

impl Fit {
    /// The word for it in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::Stale => "stale",
            Self::Foreign => "foreign",
            Self::Undecided => "undecided",
        }
    }
}

impl Verdict {
    /// The word for it in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Differs => "differs",
            Self::Unknown => "unknown",
        }
    }
}

impl Comparison {
    pub(super) fn foreign(reason: String) -> Self {
        Self { fit: Fit::Foreign, reason, weights: Vec::new() }
    }

    /// The weights with a verdict.
    pub fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Weight> + Clone {
        self.weights.iter().filter(move |weight| weight.verdict == verdict)
    }
}

pub(super) fn with_migraphx(program: &Builder, attachment: &Attachment) -> Result<Comparison> {
    let Attachment { graph, extent, findings, remarks, .. } = attachment;
    let holds = |id| extent.holds(id);
    let judgement = judge(program, graph, &holds, findings.as_ref(), Judgement::default())?;
    conclude(graph, &holds, &judgement, remarks, None)
}

pub(super) fn with_ours(program: &Builder, model: &Source) -> Result<Comparison> {
    let (graph, mut known) = (&Graph::new(model, program), Judgement::default());
    if program.facts().model_hash == model.facts.model_hash {
        known.set(&Vec::from_iter(model.constants.keys().copied()), Verdict::Same, "");
        let reason = format!("it was compiled from {}, as its hash shows", model.facts.model_name);
        return Ok(Comparison { fit: Fit::Fits, reason, weights: weights(graph, &|_| true, &known) });
    }
    fit::inputs(program, model, &mut Remarks::default())?;
    let changed = ours::changed_node(program, model)?;
    for (weight, is_same) in ours::imported(program, model)? {
        let (verdict, reason) =
            if is_same { (Verdict::Same, "") } else { (Verdict::Differs, "it has another hash") };
        known.set(&[weight], verdict, reason);
    }
    let doubt = (program.entities().is_empty())
        .then(|| "it has no source graph, and the model's hash is another".into());
    let judgement = judge(program, graph, &|_| true, None, known)?;
    let comparison = conclude(graph, &|_| true, &judgement, &Remarks::default(), changed)?;
    Ok(match doubt.filter(|_| comparison.fit == Fit::Fits) {
        Some(reason) => Comparison { fit: Fit::Undecided, reason, ..comparison },
        None => comparison,
    })
}

fn judge(
    program: &Builder,
    graph: &Graph,
    holds: &dyn Fn(EntityId) -> bool,
    findings: Option<&super::weights::Findings>,
    known: Judgement,
) -> Result<Judgement> {
    let precision = Precision::of(program);
    let expected = {
        let mut memory = graph.model.expectations.0.lock().unwrap_or_else(PoisonError::into_inner);
        memory
            .entry((precision, graph.is_static))
            .or_insert_with(|| Expected::of(graph, precision).into())
            .clone()
    };
    Case { program, graph, expected: &expected, precision, holds, findings }.judge(known)
}

fn weights(graph: &Graph, holds: &dyn Fn(EntityId) -> bool, judgement: &Judgement) -> Vec<Weight> {
    let running = graph.ids().filter(|&id| holds(id) && !graph.facts(id).constant);
    let operands: BTreeSet<_> =
        running.flat_map(|id| graph.entity(id).inputs.iter().flatten().copied()).collect();
    let constants = operands.into_iter().filter(|&tensor| graph.is_constant(tensor));
    let differing = judgement.weights.keys().copied().filter(|weight| judgement.is(weight, Verdict::Differs));
    let read: BTreeSet<_> =
        constants.flat_map(|it| constants::weights_behind(graph, it).0).chain(differing).collect();
    let unknown = match judgement.has_values {
        true => "it was not found, and may have been dropped, folded or packed",
        false => "the file does not hold its values",
    };
    let weight = |id: TensorId| {
        let (verdict, reason) =
            judgement.weights.get(&id).cloned().unwrap_or((Verdict::Unknown, unknown.into()));
        Weight {
            name: graph.model.tensors[id.index()].name.clone(),
            shape: graph.model.constants[&id].shape.clone(),
            verdict,
            reason,
        }
    };
    read.into_iter().map(weight).collect()
}

/// `changed` says how the graph is known to be another.
fn conclude(
    graph: &Graph,
    holds: &dyn Fn(EntityId) -> bool,
    judgement: &Judgement,
    remarks: &Remarks,
    changed: Option<String>,
) -> Result<Comparison> {
    let (model, name) = (graph.model, |id: TensorId| &graph.model.tensors[id.index()].name);
    let weights = weights(graph, holds, judgement);
    let with = |verdict| weights.iter().filter(move |weight| weight.verdict == verdict);
    let (same, all) = (with(Verdict::Same).count(), text::counted(weights.len(), "weight"));
    let open = judgement.matrices.iter().filter(|weight| !judgement.is(weight, Verdict::Same)).count();
    let other_shapes =
        judgement.has_other_shapes.then(|| "most of its matrices have shapes that the program lacks".into());
    if let Some(reason) = remarks
        .doubt
        .clone()
        .or(remarks.hint.clone())
        .or(other_shapes)
        .filter(|_| judgement.has_values && same == 0 && open > 0)
    {
        return Err(fit::misfit(model, format!("{reason}, and no weight is the same")));
    }
    let (fit, reason) = match (with(Verdict::Differs).count(), changed, judgement.inversion, &remarks.doubt) {
        (count @ 1.., ..) => {
            let (verb, names) =
                (if count == 1 { "differs" } else { "differ" }, with(Verdict::Differs).map(|it| &it.name));
            (
                Fit::Stale,
                format!("{count} of {all} {verb} in {}: {}", model.facts.model_name, text::some_of(names, 3)),
            )
        }
        (_, Some(changed), ..) => (Fit::Stale, changed),
        (_, _, Some([first, second]), _) => (
            Fit::Stale,
            format!("weights have changed places: it reads {} before {}", name(second), name(first)),
        ),
        (.., Some(doubt)) => (Fit::Undecided, format!("no weight is known to differ, but {doubt}")),
        _ if open > 0 || same == 0 && !weights.is_empty() => (
            Fit::Undecided,
            format!(
                "no weight is known to differ, but {} of {all} could not be compared",
                weights.len() - same
            ),
        ),
        _ if let Some(node) = judgement.unreadable => (
            Fit::Undecided,
            format!(
                "no weight is known to differ, but the matrix of {} cannot be read",
                graph.entity(node).symbol(node)
            ),
        ),
        _ if judgement.has_spare => (
            Fit::Undecided,
            "no weight is known to differ, but it also has a matrix that the model lacks".into(),
        ),
        _ if weights.is_empty() => {
            (Fit::Fits, format!("it fits {}, which has no weights", model.facts.model_name))
        }
        _ => (Fit::Fits, format!("it fits {}, with {same} of {all} the same", model.facts.model_name)),
    };
    Ok(Comparison { fit, reason, weights })
}
