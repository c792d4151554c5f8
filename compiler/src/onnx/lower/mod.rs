//! Lowers the source graph node by node, and goes on past those that fail, so as to report them all.

mod context;
mod failures;
mod folded;
mod importer;
mod lessons;
mod nodes;
mod table;

pub use super::fault::{Fault, Result};
pub(super) use super::fault::{demand, ensure, invalid, unsupported};
pub use context::{Attempt, Cx, Item, Operand, Rounding, Subgraph, Val, normalize_axes, normalize_axis};
pub use failures::Failures;
pub use importer::Item as Held;
pub use table::{Lowering, OperatorSet, Row, Table};

use super::read::{Inputs, Source};
use crate::ir::Graph;
use importer::Importer;
use lessons::Lessons;
use mxray_format::model::{Array, Facts, TensorId, TensorType};
use nodes::Nodes;
use std::rc::Rc;

pub struct Lowered {
    /// `None` if a node failed, unless it could be kept as an opaque instruction and that was allowed.
    pub graph: Option<Graph>,
    /// For each tensor.
    pub shapes: Vec<Option<TensorType>>,
    pub facts: Facts,
    pub failures: Failures,
    /// One for each branch that fails if it is taken.
    pub notices: Vec<String>,
    /// Empty unless the purpose is [`Purpose::Folding`].
    pub folded: Vec<(TensorId, Array)>,
    /// For each of the graph's outputs; `None` if its node failed.
    pub outputs: Vec<Option<Held<Returned>>>,
}

/// A tensor of the graph's outputs.
pub struct Returned {
    pub shape: TensorType,
    pub is_constant: bool,
}

/// What a model is lowered for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Compiling,
    /// As much of it as can be, with opaque instructions for the rest.
    Showing,
    /// The same for inputs that were guessed, so that a node that they do not suit is opaque too.
    Guessing,
    /// The same as showing, to learn the values of constant tensors.
    Folding,
}

pub fn lower(
    source: &Rc<Source>,
    inputs: &Rc<Inputs>,
    table: &'static Table,
    purpose: Purpose,
) -> crate::Result<Lowered> {
    let mut lessons = Lessons::default();
    loop {
        let known = lessons.count();
        let nodes = Nodes::new(Importer::new(source, inputs), table, lessons);
        let lowered = lower_model(&nodes, purpose)?;
        lessons = nodes.lessons_from(&lowered.failures);
        if purpose == Purpose::Guessing {
            lessons.excuse();
        }
        if lowered.graph.is_none() && purpose != Purpose::Guessing || lessons.count() == known {
            return Ok(lowered);
        }
    }
}

fn lower_model(nodes: &Rc<Nodes>, purpose: Purpose) -> crate::Result<Lowered> {
    let (importer, source) = (&nodes.importer, &nodes.importer.source);
    let (mut inputs, mut outputs, mut returned) = (Vec::new(), Vec::new(), Vec::new());
    let fail = |entity, fault| nodes.failures.borrow_mut().add(entity, fault);
    for (tensor, parts) in &importer.inputs.bound {
        importer
            .input(*tensor, parts)
            .map_or_else(|fault| fail(importer.maker(*tensor), fault), |parts| inputs.extend(parts));
    }
    source.main().nodes.iter().for_each(|&node| nodes.lower_node(node));
    for (&tensor, &entity) in source.main().outputs.iter().zip(&source.outputs) {
        let parts = importer.output(tensor).map_err(|fault| fail(entity, fault)).unwrap_or_default();
        returned.extend(parts.iter().map(|part| (entity, part.1)));
        outputs.extend(parts);
    }
    let failures = nodes.failures.take();
    let described = describe_outputs(importer);
    let folded = if purpose == Purpose::Folding { folded::operands(importer) } else { Vec::new() };
    let may_finish =
        failures.count() == 0 || purpose != Purpose::Compiling && failures.damage(source).is_none();
    let (mut facts, mut graph, shapes, variables) =
        (Facts::default(), None, importer.take_shapes(), importer.variables());
    if may_finish {
        facts = importer.facts(inputs, outputs);
        graph = Some(importer.finish(&returned)?);
    }
    facts.variables = variables;
    Ok(Lowered { graph, shapes, facts, failures, notices: nodes.notices(), folded, outputs: described })
}

fn describe_outputs(importer: &Importer) -> Vec<Option<Held<Returned>>> {
    let items: Vec<_> = importer.source.main().outputs.iter().map(|&it| importer.item(it).ok()).collect();
    let builder = importer.builder.borrow();
    let sizes = builder.graph().sizes();
    let describe = |value| Returned {
        shape: builder.shape(value).packed().stored(&sizes),
        is_constant: builder.is_constant(value),
    };
    items.into_iter().map(|item| Some(item?.map(describe))).collect()
}
