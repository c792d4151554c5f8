//! The nodes that could not be lowered, and one message for all of them.

use super::table::{Row, Table};
use crate::onnx::fault::{Fault, first_of, invalid, unsupported};
use crate::onnx::read::Source;
use crate::options::Setting;
use crate::{Error, ImportOptions};
use mxray_format::model::EntityId;
use std::collections::{BTreeMap, BTreeSet};

/// Faults in the order in which they were met. A node in an unrolled loop may have several.
#[derive(Default)]
pub struct Failures {
    faults: Vec<(EntityId, Fault)>,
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
        let (mut groups, mut ends) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (node, fault) in self.faults.iter().filter(|(_, fault)| fault.is_unsupported()) {
            if node.index() >= source.nodes.len() {
                ends.push(format!("{}: {fault}", source.describe(*node)));
                continue;
            }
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
        ends.into_iter().chain(groups.into_iter().map(line)).collect()
    }

    /// Why there is no program, after what to do about it. Shapes that do not fit may be due to the `guesses` of
    /// dimensions.
    pub fn error(&self, source: &Source, guesses: &[String], options: &ImportOptions) -> Error {
        if let Some(damage) = self.damage(source) {
            return Error::Invalid([&[damage.to_string()], guesses].concat().join("\n"));
        }
        let blockers = self.faults.iter().filter(|(_, fault)| fault.is_unsupported());
        let settings: Vec<_> = blockers.map(|(_, fault)| remedies(source, fault)).collect();
        let lead = if settings.iter().all(|own| !own.is_empty()) {
            let all = Vec::from_iter(BTreeSet::from_iter(settings.into_iter().flatten()));
            format!("add {}, since some values must be known when compiling", all.join(" "))
        } else if options.is_to_run {
            "it can be inspected, but not run, since the model has unsupported operators".into()
        } else {
            let setting = source.wording.name(Setting::AllowUnsupported);
            format!(
                "add {setting} for a program to inspect but not to run, since the model has unsupported operators"
            )
        };
        let message = format!("{lead}:{}", self.listed(source));
        let needs_more = |fault: &Fault| !matches!(fault, Fault::Unsupported(_));
        if options.frees_unset && self.faults.iter().all(|(_, fault)| needs_more(fault)) {
            return Error::Usage(message);
        }
        Error::Unsupported(message)
    }

    /// Why each node that failed, or is inside one that did, is not compiled.
    pub fn reasons(&self, source: &Source) -> BTreeMap<EntityId, String> {
        let mut reasons = BTreeMap::new();
        // For each node that only follows or holds an unsupported one, that one.
        let mut causes = BTreeMap::new();
        for (node, fault) in self.faults.iter().filter(|(_, fault)| fault.is_unsupported()) {
            reasons.entry(*node).or_insert_with(|| reason(source, fault));
            causes.insert(*node, *node);
        }
        for &(node, _) in self.faults.iter().filter(|(node, _)| node.index() < source.nodes.len()) {
            let reads = |node: EntityId| {
                source.entities[node.index()]
                    .inputs
                    .iter()
                    .flatten()
                    .filter_map(|tensor| source.tensors[tensor.index()].producer)
            };
            let mut suspects =
                reads(node).chain(source.nodes_inside(node).flat_map(|inner| reads(inner).chain([inner])));
            let Some(cause) = causes.get(&node).or_else(|| suspects.find_map(|it| causes.get(&it))).copied()
            else {
                continue;
            };
            causes.insert(node, cause);
            reasons.entry(node).or_insert_with(|| {
                format!("its shapes are not known, because of {}", source.describe(cause))
            });
            for inner in source.nodes_inside(node) {
                reasons.entry(inner).or_insert_with(|| format!("it is inside {}", source.describe(node)));
            }
        }
        reasons
    }

    /// What the user must know of a program that was made in spite of them.
    pub fn notice(&self, source: &Source) -> Option<String> {
        (self.count() > 0).then(|| {
            format!(
                "this program does not run, because these are opaque, as is what needs their shapes:{}",
                self.listed(source)
            )
        })
    }

    /// What is unsupported, as indented lines to end a message with.
    pub fn listed(&self, source: &Source) -> String {
        self.unsupported(source).iter().flat_map(|line| ["\n  ", line]).collect()
    }
}

/// A fault in words, with the settings that would mend it.
fn reason(source: &Source, fault: &Fault) -> String {
    match &remedies(source, fault)[..] {
        [] => fault.to_string(),
        settings => format!("{fault} ({})", settings.join(" ")),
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
