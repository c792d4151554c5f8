//! Lowers the source graph node by node, and goes on past those that fail, so as to report them all.

mod context;
mod failures;
mod importer;
mod nodes;
mod table;

pub use super::fault::{Fault, Result};
pub(super) use super::fault::{ensure, invalid, unsupported};
pub use context::{Cx, Item, Operand, Subgraph, Val, normalize_axes, normalize_axis};
pub use failures::Failures;
pub use table::{Lowering, OperatorSet, Row, Table};

use super::read::{Inputs, Source};
use crate::ir::{Graph, Shape, Value};
use importer::Importer;
use mxray_format::model::Facts;
use nodes::{Lessons, Nodes};
use std::rc::Rc;

pub struct Lowered {
    /// `None` if a node failed, unless it could be kept as an opaque instruction and that was allowed.
    pub graph: Option<Graph>,
    /// For each tensor.
    pub shapes: Vec<Option<Shape>>,
    pub facts: Facts,
    pub failures: Failures,
}

pub fn lower(
    source: &Rc<Source>,
    inputs: &Rc<Inputs>,
    table: &'static Table,
    allow_unsupported: bool,
) -> crate::Result<Lowered> {
    let mut lessons = Lessons::default();
    loop {
        let known = lessons.count();
        let nodes = Nodes::new(Importer::new(source, inputs), table, lessons);
        let lowered = lower_model(&nodes, allow_unsupported)?;
        lessons = nodes.lessons_from(&lowered.failures);
        if lowered.graph.is_none() || lessons.count() == known {
            return Ok(lowered);
        }
    }
}

fn lower_model(nodes: &Rc<Nodes>, allow_unsupported: bool) -> crate::Result<Lowered> {
    let (importer, source) = (&nodes.importer, &nodes.importer.source);
    let inputs = importer.inputs.bound.iter().map(|(tensor, input)| importer.input(*tensor, input));
    let inputs: Vec<_> = inputs.collect::<crate::Result<_>>()?;
    source.main().nodes.iter().for_each(|&node| nodes.lower_node(node));
    let outputs = source.main().outputs.iter().map(|&tensor| importer.output(tensor));
    let outputs: Option<Vec<Value>> = outputs.collect::<crate::Result<_>>()?;
    let failures = nodes.failures.take();
    let may_finish = failures.count() == 0 || allow_unsupported && failures.damage(source).is_none();
    let (mut facts, mut graph) = (Facts::default(), None);
    if let Some(outputs) = outputs.filter(|_| may_finish) {
        facts = importer.facts(&inputs, &outputs);
        graph = Some(importer.finish(outputs)?);
    }
    Ok(Lowered { graph, shapes: importer.take_shapes(), facts, failures })
}
