//! Which machine instructions belong to the selection, and the tags of their nodes.

use crate::{
    query::Purpose,
    tui::{list::Tag, state::State},
};
use mxray_format::model::InstructionId;
use std::collections::HashMap;

/// Worked out once for each selection, since a row may have any number of nodes behind it.
#[derive(Default)]
pub struct Marks {
    /// By the first body line that a machine instruction belongs to.
    by_line: HashMap<InstructionId, Mark>,
}

#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub is_linked: bool,
    /// That of the node that it works for, if the file says which.
    pub tag: Option<Tag>,
}

impl Marks {
    pub fn of(state: &State) -> Self {
        let mut by_line = HashMap::new();
        let purposes =
            state.assembly().into_iter().flat_map(|code| code.rows.iter().map(|row| code.purpose(row)));
        for Purpose { lines, symbols } in purposes {
            let Some(&first) = lines.first() else { continue };
            by_line.entry(first).or_insert_with(|| Mark {
                is_linked: state.selection.lines.iter().any(|line| lines.binary_search(line).is_ok())
                    || state.selects_any(symbols, |symbol| symbol.entity),
                tag: state.tag_among(symbols),
            });
        }
        Self { by_line }
    }

    pub fn at(&self, state: &State, row: usize) -> Mark {
        let line = state.assembly().and_then(|code| code.purpose(code.rows.get(row)?).lines.first());
        line.and_then(|line| self.by_line.get(line)).copied().unwrap_or_default()
    }
}
