//! The files that a process reads, and keeping them from harm.
//!
//! A command calls [`protect`] first. From then on every file that [`map_file`](crate::map_file) opens
//! is an input, and [`write_file`](crate::write_file) refuses to replace one, by whatever name or link.

use super::mapping;
use super::register::{Change, past_changes};
use crate::{Error, Result};
use std::path::PathBuf;

pub use super::lost_page::on_lost_page;
pub use super::register::{add, check_output, give_up, is_same_file, protect};

/// Fails if an input was truncated while it was mapped. What is left of its last page reads as zeros,
/// so this is asked before a result is trusted.
pub fn check_whole() -> Result<()> {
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
