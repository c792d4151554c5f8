//! The nodes that could not be lowered, and one message for all of them.

use super::table::{Row, Table};
use crate::Error;
use crate::onnx::fault::{Fault, first_of, invalid, unsupported};
use crate::onnx::read::Source;
use crate::options::Setting;
use mxray_format::model::EntityId;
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
    pub fn of_operators(table: &Table, source: &Source) -> Self {
        let mut failures = Self::default();
        source.main().nodes.iter().for_each(|&node| failures.add_operators(table, source, node));
        failures
    }

    pub fn add(&mut self, node: EntityId, fault: Fault) {
        self.faults.push((node, fault));
    }

    /// Adds the unknown operators in a node that cannot be tried, and in the graphs that it holds.
    pub fn add_operators(&mut self, table: &Table, source: &Source, id: EntityId) {
        let node = &source.nodes[id.index()];
        if row_of(table, source, id).is_none() && node.body.is_none() {
            self.add(id, no_row(table, source, id));
        }
        for &inner in node.graphs().flat_map(|graph| &source.graphs[graph].nodes) {
            self.add_operators(table, source, inner);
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
                .entry((operator.trim_start_matches('.').to_owned(), reason(source, fault)))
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
        let needs_input = |fault: &Fault| !remedies(source, fault).is_empty();
        if self.faults.iter().all(|(_, fault)| !fault.is_unsupported() || needs_input(fault)) {
            return Error::Unsupported(format!(
                "some values must be known when compiling:{}",
                self.listed(source)
            ));
        }
        let advice = match self.shapeless {
            Some(node) if allow_unsupported => format!(
                "\n{} cannot be kept as an opaque instruction: add the shapes of its outputs to `value_info`",
                source.describe(node)
            ),
            None if !allow_unsupported => {
                format!(
                    "\n{} compiles the rest, to inspect but not to run",
                    source.wording.name(Setting::AllowUnsupported)
                )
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

/// A fault in words, with the settings that would mend it.
fn reason(source: &Source, fault: &Fault) -> String {
    match &remedies(source, fault)[..] {
        [] => fault.to_string(),
        settings => format!("{fault}; fix it with {}", settings.join(" ")),
    }
}

fn remedies(source: &Source, fault: &Fault) -> Vec<String> {
    let Fault::NotConstant { inputs, variables, .. } = fault else { return Vec::new() };
    let dims = variables.iter().map(|name| source.wording.of(Setting::Dim, &format!("{name}=N")));
    inputs.iter().map(|name| source.wording.of(Setting::Constant, name)).chain(dims).collect()
}

pub fn row_of(table: &Table, source: &Source, node: EntityId) -> Option<&'static Row> {
    let entity = &source.entities[node.index()];
    table.find(&entity.domain, &entity.op_type, source.nodes[node.index()].opset)
}

/// Why the table has no row for a node.
pub fn no_row(table: &Table, source: &Source, node: EntityId) -> Fault {
    let (entity, opset) = (&source.entities[node.index()], source.nodes[node.index()].opset);
    let operators = match table.domain(&entity.domain) {
        _ if entity.op_type.is_empty() => return invalid!("it names no operator"),
        Some(operators) => operators,
        None => return unsupported!("operators of this domain are not supported"),
    };
    let latest = operators.set.latest;
    match operators.rows_of(&entity.op_type).iter().map(|row| *row.opsets.start()).min() {
        _ if opset > latest => unsupported!("opset {opset} is newer than {latest}, the newest known"),
        Some(first) if opset < first => {
            unsupported!("it is supported from opset {first}, not in {opset}; use onnx.version_converter")
        }
        Some(_) => unsupported!("it is not supported in opset {opset}"),
        None => unsupported!("this operator is not supported"),
    }
}
