//! Whether a model is the one that a program was compiled from. Clear evidence against it is an
//! error; doubt is a notice.

use super::graph::{Graph, is_dynamic};
use super::infer::Inferred;
use super::symbols::Resolved;
use super::{Source, does_work};
use crate::{Error, Result};
use mxray_format::model::Builder;
use std::collections::{HashMap, HashSet};

fn misfit(model: &Source, reason: String) -> Error {
    Error::Misfit(format!("the model {} does not fit this program: {reason}", model.facts.model_name))
}

fn doubt(model: &Source, reason: String) -> String {
    format!("the model {} may not fit this program: {reason}", model.facts.model_name)
}

/// Compares the inputs and outputs.
pub fn interface(program: &Builder, model: &Source) -> Result<Vec<String>> {
    let inputs: HashMap<_, _> = model.facts.inputs.iter().map(|(name, shape)| (name, shape)).collect();
    let mut notices = Vec::new();
    for (name, compiled) in &program.facts().inputs {
        let Some(declared) = inputs.get(name) else {
            return Err(misfit(
                model,
                format!("the program has an input `{name}`, and the model has none of that name"),
            ));
        };
        if is_dynamic(declared) || is_dynamic(compiled) {
            continue;
        }
        let reason = format!("the input `{name}` is {compiled} in the program and {declared} in the model");
        // MIGraphX writes a scalar as one element, and can be told other extents than the model's.
        if declared.extents().len().max(1) != compiled.extents().len() {
            return Err(misfit(model, reason));
        } else if declared.element() != compiled.element()
            || (declared.extents() != compiled.extents() && !declared.extents().is_empty())
        {
            notices.push(doubt(model, reason));
        }
    }
    let (compiled, declared) = (program.facts().outputs.len(), model.facts.outputs.len());
    if compiled != declared {
        notices.push(doubt(model, format!("the program has {compiled} outputs and the model {declared}")));
    }
    Ok(notices)
}

pub fn symbols(resolved: &Resolved, model: &Source) -> Result<Option<String>> {
    let Some(example) = resolved.foreign.first() else { return Ok(None) };
    let (foreign, all) = (resolved.foreign.len(), resolved.node_symbols);
    let reason = format!("{foreign} of the program's {all} symbols name no node of it, such as `{example}`");
    if 2 * foreign > all { Err(misfit(model, reason)) } else { Ok(Some(doubt(model, reason))) }
}

/// Says how far inference came in the modules that have no symbols.
pub fn inference(
    program: &Builder,
    graph: &Graph,
    inferred: &Inferred,
    is_bare: &[bool],
) -> Result<Vec<String>> {
    let work = program.instructions().iter().zip(&inferred.origins);
    let work = work.filter(|(instruction, _)| does_work(instruction) && is_bare[instruction.module.index()]);
    let (kernels, placed) = (work.clone().count(), work.filter(|(_, origins)| !origins.is_empty()).count());
    let named: HashSet<_> = inferred.origins.iter().flatten().map(|origin| origin.entity).collect();
    let needed = graph.ids().filter(|&id| graph.needs_instruction(id));
    let (nodes, found) = (needed.clone().count(), needed.filter(|id| named.contains(id)).count());

    let poor = if 2 * placed < kernels {
        Some(format!("only {placed} of the program's {kernels} kernels match its nodes"))
    } else {
        (2 * found < nodes).then(|| format!("only {found} of its {nodes} computing nodes match a kernel"))
    };
    let doubted = match (poor, inferred.literals) {
        (Some(reason), (_, 0)) => {
            return Err(misfit(graph.model, format!("{reason}, and no weight is the same")));
        }
        (None, (literals @ 1.., 0)) => Some(format!("none of the program's {literals} weights is in it")),
        (poor, _) => poor,
    };
    let outcome =
        format!("{kernels} kernels have no debug symbols; origins were inferred for {placed} of them");
    Ok(doubted.map(|reason| doubt(graph.model, reason)).into_iter().chain([outcome]).collect())
}
