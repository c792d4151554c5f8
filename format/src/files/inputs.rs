//! The files that a process reads, and keeping them from harm.
//!
//! A command calls [`protect`] first. From then on every file that [`map_file`](crate::map_file) opens
//! is an input, and [`write_file`](crate::write_file) refuses to replace one, by whatever name or link.
//! A process that lives on, such as an interpreter, does each piece of work in [`watching`] instead.

use super::register::{self, Change, past_changes};
use super::{mapping, watch};
use crate::{Error, Result};
use std::path::{Path, PathBuf};

pub use super::lost_page::{on_lost_page, survive_lost_pages};
pub use super::register::{add, give_up, is_same_file, protect};
pub use super::stamp::{Alteration, Stamp};
pub use super::watch::{Watch, watching};

/// Fails if writing to `path` would destroy an input. A command that writes late, or writes several
/// files, asks before it starts.
pub fn check_output(path: &Path) -> Result<()> {
    register::check_output(path).and_then(|()| watch::check_output(path))
}

/// Fails if an input was truncated while it was mapped. What is left of its last page reads as zeros,
/// so this is asked before a result is trusted.
pub fn check_whole() -> Result<()> {
    watch::current().check()?;
    changed(Change::Truncated).pop().map_or(Ok(()), |path| Err(Error::Truncated { path }))
}

/// The inputs whose time of modification moved while they were mapped.
pub fn modified() -> Vec<PathBuf> {
    changed(Change::Modified)
}

fn changed(how: Change) -> Vec<PathBuf> {
    let Some(past) = past_changes() else { return Vec::new() };
    let changes = past.into_iter().chain(mapping::changes());
    let mut paths: Vec<_> = changes.filter(|change| change.1 == how).map(|change| change.0).collect();
    paths.sort();
    paths.dedup();
    paths
}
