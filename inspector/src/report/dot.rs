//! The program as a graph for Graphviz.

use super::Printer;
use crate::{Error, Inspector, Result, query::NamedRow, text};
use mxray_format::model::{Class, InstructionId, ModuleId};
use std::collections::{BTreeMap, BTreeSet};

/// A box names at most this many nodes.
const MOST_SYMBOLS: usize = 8;

/// Draws the kernels, constants, parameters and results, with edges through the views between them.
///
/// With `around`, draws only those instructions, marked, and what is within so many edges of them.
pub fn dot(
    printer: &mut Printer,
    inspector: &Inspector,
    around: Option<(&[InstructionId], usize)>,
) -> Result<()> {
    let (marked, ids) = match around {
        Some((centre, depth)) => neighbourhood(inspector, centre, depth)?,
        None => (BTreeSet::new(), inspector.graph_instructions()?.into_iter().collect()),
    };
    let mut modules = BTreeMap::<ModuleId, Vec<NamedRow>>::new();
    for id in ids {
        let row = inspector.row(id)?;
        if is_drawn(inspector, &row)? {
            modules.entry(row.instruction.module).or_default().push(row);
        }
    }
    if modules.is_empty() && around.is_some() {
        return Err(Error::NoMatch("nothing to draw: no instruction stands for that node".into()));
    }

    printer.line("digraph program {")?;
    printer.line(r#"  node [shape=box, fontname="monospace", fontsize=10];"#)?;
    printer.line(r#"  edge [fontname="monospace", fontsize=9];"#)?;
    for (&module, rows) in &modules {
        let is_main = module == ModuleId(0);
        if !is_main {
            let name = quoted(&inspector.program().get(module)?.name);
            printer.line(format_args!("  subgraph cluster_{module} {{ label=\"{name}\";"))?;
        }
        for row in rows {
            let mark = if marked.contains(&row.id) { ", penwidth=3, color=red" } else { "" };
            printer.line(format_args!(
                "  i{} [label=\"{}\"{}{mark}];",
                row.id,
                label(row),
                look(row.class)
            ))?;
        }
        if !is_main {
            printer.line("  }")?;
        }
    }
    let drawn: BTreeSet<_> = modules.values().flatten().map(|row| row.id).collect();
    for row in modules.values().flatten() {
        for input in inspector.inputs(row.id)?.into_iter().filter(|input| drawn.contains(input)) {
            printer.line(format_args!("  i{input} -> i{};", row.id))?;
        }
        for &module in &row.instruction.submodules {
            if let Some(last) = modules.get(&module).and_then(|rows| rows.last()) {
                printer.line(format_args!("  i{} -> i{} [style=dashed];", last.id, row.id))?;
            }
        }
    }
    printer.line("}")
}

fn is_drawn(inspector: &Inspector, row: &NamedRow) -> Result<bool> {
    Ok(match row.class {
        Class::View | Class::Buffer => false,
        Class::Parameter => !mxray_format::migraphx::op::is_output_parameter(&row.instruction),
        Class::Other => !inspector.inputs(row.id)?.is_empty(),
        _ => true,
    })
}

/// The drawn instructions that stand in for `centre`, and all those near them.
fn neighbourhood(
    inspector: &Inspector,
    centre: &[InstructionId],
    depth: usize,
) -> Result<(BTreeSet<InstructionId>, BTreeSet<InstructionId>)> {
    let neighbours = |ids: &[InstructionId]| {
        Ok::<_, Error>([inspector.inputs_of_any(ids)?, inspector.users_of_any(ids)?].concat())
    };
    let (mut marked, mut views) = (BTreeSet::new(), Vec::new());
    for &id in centre {
        let id = inspector.outermost(id)?;
        if inspector.class_of(&*inspector.record(id)?) == Class::View {
            views.push(id)
        } else {
            _ = marked.insert(id)
        }
    }
    if marked.is_empty() {
        marked.extend(neighbours(&views)?);
    }
    let (mut reached, mut edge) = (marked.clone(), Vec::from_iter(marked.iter().copied()));
    for _ in 0..depth {
        if edge.is_empty() {
            break;
        }
        edge = neighbours(&edge)?.into_iter().filter(|&next| reached.insert(next)).collect();
    }
    Ok((marked, reached))
}

fn label(row: &NamedRow) -> String {
    let mut lines = vec![format!("{} {}", row.label, text::shorten(row.title(), 48)), row.shapes()];
    for symbol in row.symbols.iter().take(MOST_SYMBOLS) {
        lines.push(format!(
            "{}{}",
            text::shorten(&symbol.name, 200),
            if symbol.inferred { " (inferred)" } else { "" }
        ));
    }
    lines.extend(
        (row.symbols.len() > MOST_SYMBOLS).then(|| format!("and {} more", row.symbols.len() - MOST_SYMBOLS)),
    );
    lines.iter().filter(|line| !line.is_empty()).map(|line| quoted(line) + "\\l").collect()
}

fn look(class: Class) -> &'static str {
    match class {
        Class::Kernel => ", style=filled, fillcolor=lightblue",
        Class::Control => ", style=filled, fillcolor=khaki",
        Class::Constant => ", color=gray50, fontcolor=gray30",
        _ => ", style=rounded",
    }
}

/// Text for between the quotes of a label, where Graphviz would otherwise obey `\N` and `&amp;`.
fn quoted(name: &str) -> String {
    text::safe(name).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
