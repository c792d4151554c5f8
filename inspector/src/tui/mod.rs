//! The terminal interface: linked panes of nodes, instructions and assembly.
//!
//! Keys become actions (`keymap`), which `app` offers to the `panes` and otherwise carries out itself. A pane reads the
//! shared `state` and asks for changes to it; `pane` has that contract, and `list` what rows are made of.
//!
//! This thread decodes only the records that are in view: whatever reads a whole table, a weight or a code object is a
//! `task`, whose answer arrives as one more event.

mod app;
mod events;
mod keymap;
mod list;
mod pane;
mod panes;
mod place;
mod session;
mod state;
mod task;
mod terminal;
#[cfg(test)]
mod tests;
mod watch;

pub use events::run;
pub use session::Session;
pub use watch::Watched;
