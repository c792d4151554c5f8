//! A node or a scope in one row.

use super::outline::{Order, Outline};
use crate::{
    Inspector, Result,
    query::Child,
    text,
    tui::{
        list::{Row, Tone, cell, path},
        place::Place,
        state::Scopes,
    },
};
use mxray_format::model::{Entity, EntityId, Fate};

/// Deeper rows are not indented further, which would leave no room for their names.
const DEEPEST_INDENT: usize = 12;

pub fn tree_row(inspector: &Inspector, outline: &Outline, child: Child, has_heat: bool) -> Result<Row> {
    let scopes @ Scopes { tree, sums } = &outline.scopes;
    let parent = scopes.parent(child).unwrap_or(0);
    let (mut row, arrow) = match child {
        Child::Node(node) => (node_row(inspector, node, parent != 0)?, ""),
        Child::Scope(scope) if outline.is_abridged(scope) => (scope_row(scopes, scope), "▿"),
        Child::Scope(scope) => (scope_row(scopes, scope), if outline.is_open(scope) { "▾" } else { "▸" }),
    };
    row.cells.insert(0, cell(arrow, Tone::Faint).right(tree.scopes[parent].depth.min(DEEPEST_INDENT) + 1));
    let bytes = Some(sums.bytes.of(child)).filter(|&bytes| bytes > 0);
    let is_crowded = has_heat && outline.order != Order::Bytes;
    let bytes = cell(bytes.map(text::bytes).unwrap_or_default(), Tone::Faint);
    row.cells.push(bytes.right(7).needs(if is_crowded { 50 } else { 36 }));
    Ok(row)
}

fn scope_row(Scopes { tree, sums }: &Scopes, scope: usize) -> Row {
    let mut cells = vec![path(&tree.scopes[scope].name, Tone::Strong).share(1)];
    if let Some(&kernels) = sums.kernels.get(scope).filter(|&&kernels| kernels > 0) {
        let (long, short) = (text::counted(kernels as usize, "kernel"), format!("{kernels} kern"));
        cells.push(cell(&long, Tone::Plain).right(long.len()).needs(42));
        cells.push(cell(&short, Tone::Plain).right(short.len()).under(42));
    }
    Row::new(cells).at(Place::Scope(scope)).named(tree.path(scope))
}

/// A node with its fate. Inside its scope, the last part of its name is enough.
pub fn node_row(inspector: &Inspector, id: EntityId, is_in_scope: bool) -> Result<Row> {
    let node = inspector.entity(id)?;
    let symbol = node.symbol(id);
    let last_part = symbol.rsplit('/').next().filter(|part| !part.is_empty());
    let name = last_part.filter(|_| is_in_scope || symbol.rfind('/') == Some(0)).unwrap_or(&symbol);
    let operator = if name.contains(&node.op_type) { String::new() } else { format!(" {}", node.op_type) };
    let (name_tone, fate_tone) = match node.fate {
        Fate::Kernel => (Tone::Plain, Tone::Good),
        // The node that it waits for should stand out.
        Fate::Opaque if lacks_a_shape(inspector, &node)? => (Tone::Plain, Tone::Faint),
        Fate::Opaque => (Tone::Plain, Tone::Bad),
        Fate::Unknown => (Tone::Plain, Tone::Faint),
        _ => (Tone::Faint, Tone::Faint),
    };
    let fate = node.fate_name();
    let cells =
        [path(format!("{name}{operator}"), name_tone).share(1), cell(fate, fate_tone).right(fate.len())];
    Ok(Row::new(cells).at(Place::Node(id)).named(symbol))
}

fn lacks_a_shape(inspector: &Inspector, node: &Entity) -> Result<bool> {
    for &input in node.inputs.iter().flatten() {
        if inspector.program().get(input)?.shape.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}
