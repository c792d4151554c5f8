//! The panes, each in a folder of its own. See `pane` for what one can do.

pub mod assembly;
pub mod body;
pub mod choices;
pub mod comparison;
pub mod details;
pub mod diff;
pub mod help;
pub mod instructions;
pub mod nodes;
pub mod profile;
pub mod size;

use super::pane::Kind;

/// In the order in which the help lists their keys.
pub const ALL: &[Kind] = &[
    instructions::PANE,
    details::PANE,
    nodes::PANE,
    body::PANE,
    assembly::PANE,
    choices::PANE,
    size::PANE,
    diff::PANE,
    profile::PANE,
    comparison::PANE,
    help::PANE,
];
