//! The terminal interface: linked panes of nodes, instructions and assembly.
//!
//! Keys become actions (`keymap`), actions change the state (`app`, `update`), and the state is drawn
//! (`view`). This thread decodes only the records that are in view: whatever reads a whole table, a
//! weight or a code object is a `task`, whose answer arrives as one more event.

mod app;
mod bars;
mod choices;
mod cursor;
mod details;
mod entries;
mod events;
mod follow;
mod heat;
mod keymap;
mod layout;
mod listing;
mod marks;
mod mouse;
mod outline;
mod overview;
mod panes;
mod passes;
mod prompt;
mod row;
mod selection;
mod sheets;
mod summary;
mod supply;
mod task;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod view;
mod watch;

pub use events::run;
pub use watch::Watched;

use crate::{Inspector, query::Profile};

/// What the interface shows.
pub struct Session {
    /// The program.
    pub inspector: Inspector,
    /// What to call it.
    pub title: String,
    /// The length of its file, if it has one.
    pub length: Option<u64>,
    /// What the user should know about it.
    pub notices: Vec<String>,
    /// Its times, shown as heat.
    pub profile: Option<Profile>,
    /// Another build to compare it with, and what to call that.
    pub other: Option<(String, Inspector)>,
    /// The files that those programs map.
    pub files: Vec<Watched>,
}
