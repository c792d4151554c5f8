//! Whether a model has the graph that a program was compiled from. Clear evidence against it is an
//! error; doubt is a notice.

use super::Source;
use super::extent::Extent;
use super::graph::{Graph, is_dynamic};
use super::symbols::Resolved;
use super::weights::Findings;
use crate::{Error, Result, text};
use mxray_format::model::{Builder, EntityKind, Origin, TensorId};
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Remarks {
    pub notices: Vec<String>,
    /// The first reason to think that the graph is another.
    pub doubt: Option<String>,
    /// The same from inference, which also loses its way in the right model.
    pub hint: Option<String>,
}

impl Remarks {
    /// Something that is also true of the right model with other settings or weights.
    fn note(&mut self, model: &Source, reason: &str) {
        self.notices.push(format!("the model {} may not fit this program: {reason}", model.facts.model_name));
    }

    fn add_doubt(&mut self, model: &Source, reason: String) {
        self.note(model, &reason);
        self.doubt.get_or_insert(reason);
    }
}

pub fn misfit(model: &Source, reason: String) -> Error {
    Error::Misfit(format!("the model {} does not fit this program: {reason}", model.facts.model_name))
}

/// Compares the inputs, and gives those that are inner tensors of the model.
pub fn inputs(program: &Builder, model: &Source, remarks: &mut Remarks) -> Result<Vec<TensorId>> {
    let inputs: HashMap<_, _> = model.facts.inputs.iter().map(|(name, shape)| (name, shape)).collect();
    let tensors: HashMap<_, _> =
        model.tensors.iter().enumerate().rev().map(|(at, it)| (&it.name, at)).collect();
    let mut inner = Vec::new();
    for (name, compiled) in &program.facts().inputs {
        let declared = match (inputs.get(name), tensors.get(name)) {
            (Some(&declared), _) => Some(declared),
            (None, Some(&at)) => {
                inner.push(TensorId::at(at));
                model.tensors[at].shape.as_ref()
            }
            (None, None) => {
                let reason =
                    format!("the program has an input `{name}`, and the model has none of that name");
                return Err(misfit(model, reason));
            }
        };
        let Some(declared) = declared.filter(|it| !is_dynamic(it) && !is_dynamic(compiled)) else { continue };
        let reason = format!("the input `{name}` is {compiled} in the program and {declared} in the model");
        // MIGraphX writes a scalar as one element, and can be told other extents than the model's.
        if declared.rank().max(1) != compiled.rank().max(1) {
            return Err(misfit(model, reason));
        } else if declared.element() != compiled.element()
            || (declared.extents() != compiled.extents() && !declared.extents().is_empty())
        {
            remarks.note(model, &reason);
        }
    }
    Ok(inner)
}

/// Says what lies outside a part of the model. The whole must have its outputs.
pub fn extent(program: &Builder, graph: &Graph, extent: &Extent, remarks: &mut Remarks) {
    let nodes = graph.ids().filter(|&id| graph.entity(id).kind == EntityKind::Node);
    let outside: Vec<_> = nodes.clone().filter(|&id| !extent.holds(id)).collect();
    let (compiled, declared) = (program.facts().outputs.len(), graph.model.facts.outputs.len());
    if !outside.is_empty() {
        let names = text::some_of(outside.iter().map(|&id| graph.entity(id).symbol(id)), 3);
        remarks.notices.push(format!(
            "the program is a part of {}, without {} of its {}: {names}",
            graph.model.facts.model_name,
            outside.len(),
            text::counted(nodes.count(), "node"),
        ));
    } else if compiled != declared {
        remarks
            .add_doubt(graph.model, format!("the program has {compiled} outputs and the model {declared}"));
    }
}

pub fn symbols(resolved: &Resolved, model: &Source, remarks: &mut Remarks) -> Result<()> {
    let Some(example) = resolved.foreign.first() else { return Ok(()) };
    let (foreign, all) = (resolved.foreign.len(), resolved.node_symbols);
    let reason = format!("{foreign} of the program's {all} symbols name no node of it, such as `{example}`");
    if 2 * foreign > all {
        return Err(misfit(model, reason));
    }
    remarks.add_doubt(model, reason);
    Ok(())
}

/// Says how far inference came. `is_placed` tells for each kernel without symbols whether it has got origins.
pub fn inference(
    graph: &Graph,
    extent: &Extent,
    origins: &[Vec<Origin>],
    is_placed: &[bool],
    findings: &Findings,
    remarks: &mut Remarks,
) -> Result<()> {
    let (kernels, placed) = (is_placed.len(), is_placed.iter().filter(|&&it| it).count());
    let named: HashSet<_> = origins.iter().flatten().map(|origin| origin.entity).collect();
    let needed = graph.ids().filter(|&id| graph.needs_instruction(id) && extent.holds(id));
    let (nodes, found) = (needed.clone().count(), needed.filter(|id| named.contains(id)).count());

    let poor = if 2 * placed < kernels {
        Some(format!("only {placed} of the program's {kernels} kernels match its nodes"))
    } else {
        (2 * found < nodes).then(|| format!("only {found} of its {nodes} computing nodes match a kernel"))
    };
    match (poor, findings.counts()) {
        (Some(reason), (_, 0)) => {
            return Err(misfit(graph.model, format!("{reason}, and no weight is the same")));
        }
        (Some(reason), _) => {
            remarks.note(graph.model, &reason);
            remarks.hint = Some(reason);
        }
        (None, (literals @ 1.., 0)) => {
            remarks.note(graph.model, &format!("none of the program's {literals} weights is in it"));
        }
        (None, _) => {}
    }
    remarks
        .notices
        .push(format!("{kernels} kernels have no debug symbols; origins were inferred for {placed} of them"));
    Ok(())
}
