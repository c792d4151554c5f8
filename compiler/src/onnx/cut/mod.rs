//! Makes a model of some of another's nodes, with the values that they are given in a run.

mod assembly;
mod original;
mod probe;
mod results;
mod selection;

use super::fault::some_of;
use super::lower::Held;
use super::read::{Inputs, Source};
use crate::{Error, ImportOptions, Result};
use assembly::Assembly;
use mxray_format::Bytes;
use mxray_format::model::{Array, EntityId, TensorType};
use original::Original;
use probe::{Evaluate, Probe};
use selection::Selection;
use std::path::Path;

/// Some nodes of a model, as a model of their own.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Excerpt {
    /// Its file, in pieces that may still lie in the whole model's mapping.
    pub model: Vec<Bytes>,
    /// Its nodes, by their ids in the whole model.
    pub nodes: Vec<EntityId>,
    /// Its inputs, with their values in the run. Those of a sequence `s` are `s.0`, `s.1` and so on.
    pub inputs: Vec<(String, Array)>,
    /// Its initializers.
    pub weights: Vec<(String, TensorType)>,
    /// Its outputs.
    pub outputs: Vec<(String, TensorType)>,
    /// What the user should know, such as a type that had to be guessed.
    pub notices: Vec<String>,
}

pub fn excerpt<E: From<Error>>(
    (path, file): (&Path, &Bytes),
    entities: &[EntityId],
    options: &ImportOptions,
    evaluate: Evaluate<E>,
    widened: fn(&Array) -> Array,
) -> Result<Excerpt, E> {
    let source = &*super::source(path, file.clone(), options)?;
    let mut selection = Selection::new(source, entities)?;
    let notices = follow_branches(source, &mut selection, options, evaluate)?;
    let (operands, results) = (selection.operands(), selection.results());
    selection.check_names(&operands)?;

    let original = Original::new(source, file, &selection);
    let mut assembly = Assembly::new(path, file, source, &original);
    assembly.excerpt.notices = notices;
    let (replaced, mut computed) = (Inputs::bind(source, options)?.replaced, Vec::new());
    for tensor in operands {
        if replaced.contains_key(&tensor) || !assembly.add_stored(tensor)? {
            computed.push(tensor);
        }
    }
    let captured = Probe::new(source, &selection, &computed, options)?.run(evaluate)?;
    for (&tensor, captured) in computed.iter().zip(captured) {
        assembly.add_captured(tensor, captured, widened)?;
    }
    selection.nodes().into_iter().try_for_each(|node| assembly.add_node(node))?;

    let (probe, mut guessed) = (Probe::new(source, &selection, &results, options)?, Vec::new());
    for (&tensor, (kind, is_guess)) in
        results.iter().zip(results::result_types(source, &original, probe, &results)?)
    {
        guessed.extend(is_guess.then(|| format!("{:?}", source.name(tensor))));
        assembly.add_output(tensor, kind);
    }
    if !guessed.is_empty() {
        assembly.excerpt.notices.push(format!(
            "the model does not give the type of {}, so the cut guesses that a node which cannot be compiled \
             keeps the type of its first input",
            some_of(guessed.into_iter())
        ));
    }
    Ok(assembly.finish()?)
}

/// Runs the model as far as the condition of each If that holds chosen nodes, a level at a time. Gives notices.
fn follow_branches<E: From<Error>>(
    source: &Source,
    selection: &mut Selection,
    options: &ImportOptions,
    evaluate: Evaluate<E>,
) -> Result<Vec<String>, E> {
    let mut notices = Vec::new();
    loop {
        let (owners, conditions): (Vec<_>, Vec<_>) = selection.undecided().into_iter().unzip();
        if owners.is_empty() {
            return Ok(notices);
        }
        let captured = Probe::new(source, selection, &conditions, options)?.run(evaluate)?;
        for (owner, condition) in owners.into_iter().zip(captured) {
            let is_true = matches!(condition.item, Held::Tensor(it) if it.data.iter().any(|&byte| byte != 0));
            notices.extend(selection.decide(owner, is_true)?);
        }
    }
}
