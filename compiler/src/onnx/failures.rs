//! The nodes that could not be lowered, and one message for all of them.

use super::node::{Fault, data_dependent, invalid, unsupported};
use super::ops;
use super::source::Source;
use crate::Error;
use mxray_format::EntityId;
use std::collections::BTreeMap;

/// Faults in the order in which they were met. A node in an unrolled loop may have several.
#[derive(Default)]
pub struct Failures {
    faults: Vec<(EntityId, Fault)>,
    /// The first unsupported node that has an output of unknown shape.
    pub shapeless: Option<EntityId>,
}

impl Failures {
    /// Those that can be told without knowing any shape.
    pub fn of_operators(source: &Source) -> Self {
        let mut failures = Self::default();
        source.main().nodes.iter().for_each(|&node| failures.add_operators(source, node));
        failures
    }

    pub fn add(&mut self, node: EntityId, fault: Fault) {
        self.faults.push((node, fault));
    }

    /// Adds the unknown operators in a node that cannot be tried, and in the graphs that it holds.
    pub fn add_operators(&mut self, source: &Source, id: EntityId) {
        let node = &source.nodes[id.index()];
        if node.row.is_none() && node.body.is_none() {
            self.add(id, no_row(source, id));
        } else if source.entities[id.index()].op_type == "NonZero" {
            self.add(id, data_dependent());
        }
        for &inner in node.graphs().flat_map(|graph| &source.graphs[graph].nodes) {
            self.add_operators(source, inner);
        }
    }

    pub fn count(&self) -> usize {
        self.faults.len()
    }

    /// Those since there were `count`.
    pub fn since(&self, count: usize) -> &[(EntityId, Fault)] {
        &self.faults[count..]
    }

    pub fn truncate(&mut self, count: usize) {
        self.faults.truncate(count);
    }

    /// The first node that is malformed.
    pub fn damage(&self, source: &Source) -> Option<Error> {
        let (node, fault) = self.faults.iter().find(|(_, fault)| matches!(fault, Fault::Invalid(_)))?;
        Some(fault.about(source.describe(*node)))
    }

    /// A line for each operator and reason, with how many nodes it holds for and the first of them.
    pub fn unsupported(&self, source: &Source) -> Vec<String> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (node, fault) in self.faults.iter().filter(|(_, fault)| fault.is_unsupported()) {
            let entity = &source.entities[node.index()];
            let operator = [&entity.domain[..], &entity.op_type].join(".");
            groups
                .entry((operator.trim_start_matches('.').to_owned(), fault.to_string()))
                .or_default()
                .push(*node);
        }
        let line = |((operator, reason), mut nodes): ((String, String), Vec<EntityId>)| {
            nodes.sort_unstable();
            nodes.dedup();
            let symbols =
                nodes.iter().map(|&node| format!("{:?}", source.entities[node.index()].symbol(node)));
            let count = if nodes.len() == 1 { "1 node".into() } else { format!("{} nodes", nodes.len()) };
            format!("{} ({count}: {}): {reason}", operator.escape_debug(), first_of(symbols, 2))
        };
        groups.into_iter().map(line).collect()
    }

    /// Why there is no program. Shapes that do not fit may be due to the `guesses` of dimensions.
    pub fn error(&self, source: &Source, guesses: &[String], allow_unsupported: bool) -> Error {
        if let Some(damage) = self.damage(source) {
            return Error::Invalid([&[damage.to_string()], guesses].concat().join("\n"));
        }
        let needs_input =
            |fault: &Fault| matches!(fault, Fault::NotConstant { inputs, .. } if !inputs.is_empty());
        if self.faults.iter().all(|(_, fault)| !fault.is_unsupported() || needs_input(fault)) {
            return Error::Unsupported(format!(
                "every shape must be known when compiling:{}",
                self.listed(source)
            ));
        }
        let advice = match self.shapeless {
            Some(node) if allow_unsupported => format!(
                "\n{} cannot be kept as an opaque instruction: add the shapes of its outputs to `value_info`",
                source.describe(node)
            ),
            None if !allow_unsupported => {
                "\n--allow-unsupported compiles the rest, to inspect but not to run".into()
            }
            _ => String::new(),
        };
        Error::Unsupported(format!("the model has unsupported operators:{}{advice}", self.listed(source)))
    }

    /// What the user must know of a program that was made in spite of them.
    pub fn notice(&self, source: &Source) -> Option<String> {
        (self.count() > 0)
            .then(|| format!("this program does not run, because these are opaque:{}", self.listed(source)))
    }

    fn listed(&self, source: &Source) -> String {
        self.unsupported(source).iter().flat_map(|line| ["\n  ", line]).collect()
    }
}

/// Why the table has no row for a node.
pub fn no_row(source: &Source, node: EntityId) -> Fault {
    let (entity, opset) = (&source.entities[node.index()], source.nodes[node.index()].opset);
    let rows = ops::rows_of(&entity.op_type);
    match rows.iter().map(|row| *row.opsets.start()).min() {
        _ if entity.op_type.is_empty() => invalid!("it names no operator"),
        _ if !entity.domain.is_empty() => unsupported!("operators of this domain are not supported"),
        _ if opset > ops::LATEST => {
            unsupported!("opset {opset} is newer than {}, the newest known", ops::LATEST)
        }
        Some(first) if opset < first => {
            unsupported!("it is supported from opset {first}, not in {opset}; use onnx.version_converter")
        }
        Some(_) => unsupported!("it is not supported in opset {opset}"),
        None if ops::DATA_DEPENDENT.contains(&&entity.op_type[..]) => data_dependent(),
        None => unsupported!("this operator is not supported"),
    }
}

/// A list for a message, cut short where it is long.
pub fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    first_of(items, 8)
}

fn first_of(items: impl ExactSizeIterator<Item = String>, shown: usize) -> String {
    let count = items.len();
    let list = items.take(shown).collect::<Vec<_>>().join(", ");
    match count {
        0 => "none".into(),
        _ if count > shown => format!("{list} and {} more", count - shown),
        _ => list,
    }
}
