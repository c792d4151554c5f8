//! The files that a process reads, and keeping them from harm.
//!
//! A command calls [`protect`] first. From then on every file that [`map_file`](crate::map_file) opens
//! is an input, and [`write_file`](crate::write_file) refuses to replace one, by whatever name or link.

use crate::{Error, Result, mapping};
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::lost_page::on_lost_page;

/// `None` until [`protect`] is called.
static INPUTS: Mutex<Option<Inputs>> = Mutex::new(None);

#[derive(Default)]
struct Inputs {
    /// The name that each file was read by, and what it is to the user.
    files: BTreeMap<Identity, (PathBuf, Option<&'static str>)>,
    /// What happened to the files that are no longer mapped, while they were.
    changes: Vec<(PathBuf, Change)>,
}

/// What has happened to a mapped file. One that is replaced or deleted stays mapped, unharmed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    Truncated,
    /// Written to, or only touched.
    Modified,
}

/// Starts to keep track of this process's inputs.
pub fn protect() {
    inputs().get_or_insert_default();
}

/// Counts a file as an input, whether or not it is ever read. `role` is what an error calls it, such as
/// `the model`.
pub fn add(path: &Path, role: &'static str) {
    record(path, Some(role));
}

pub(crate) fn record(path: &Path, role: Option<&'static str>) {
    if let Some(inputs) = &mut *inputs()
        && let Some(file) = identify(path)
    {
        let known = &mut inputs.files.entry(file).or_insert_with(|| (path.to_owned(), None)).1;
        *known = known.or(role);
    }
}

/// Lets an input be replaced, because the user has asked for that.
pub fn give_up(path: &Path) {
    if let Some(inputs) = &mut *inputs()
        && let Some(file) = identify(path)
    {
        inputs.files.remove(&file);
    }
}

/// Fails if writing to `path` would destroy an input. A command that writes late, or writes several
/// files, asks before it starts.
pub fn check_output(path: &Path) -> Result<()> {
    match inputs().as_ref().and_then(|inputs| inputs.files.get(&identify(path)?)) {
        Some((input, role)) => Err(Error::ReplacesInput {
            path: path.into(),
            input: input.clone(),
            role: role.unwrap_or("an input"),
        }),
        None => Ok(()),
    }
}

/// Fails if an input was truncated while it was mapped. What is left of its last page reads as zeros,
/// so this is asked before a result is trusted.
pub fn check_whole() -> Result<()> {
    changed(Change::Truncated).pop().map_or(Ok(()), |path| Err(Error::Truncated { path }))
}

/// The inputs whose time of modification moved while they were mapped.
pub fn modified() -> Vec<PathBuf> {
    changed(Change::Modified)
}

/// Whether two paths lead to one file.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    identify(one).is_some_and(|one| identify(other) == Some(one))
}

fn changed(how: Change) -> Vec<PathBuf> {
    let Some(past) = inputs().as_ref().map(|inputs| inputs.changes.clone()) else { return Vec::new() };
    let changes = past.into_iter().chain(mapping::changes());
    let mut paths: Vec<_> = changes.filter(|change| change.1 == how).map(|change| change.0).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// Remembers what has happened to a file that is about to be unmapped.
pub(crate) fn close(path: &Path, opened: &Metadata) {
    if let Some(inputs) = &mut *inputs() {
        inputs.changes.extend(change(path, opened).map(|change| (path.to_owned(), change)));
    }
}

pub(crate) fn change(path: &Path, opened: &Metadata) -> Option<Change> {
    let now = path.metadata().ok().filter(|now| identity(path, now) == identity(path, opened))?;
    if now.len() < opened.len() {
        return Some(Change::Truncated);
    }
    (now.modified().ok() != opened.modified().ok()).then_some(Change::Modified)
}

fn inputs() -> MutexGuard<'static, Option<Inputs>> {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Pipes and devices have nothing to lose.
fn identify(path: &Path) -> Option<Identity> {
    path.metadata().ok().filter(Metadata::is_file).map(|file| identity(path, &file))
}

#[cfg(unix)]
type Identity = (u64, u64);

#[cfg(unix)]
fn identity(_: &Path, file: &Metadata) -> Identity {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

#[cfg(not(unix))]
type Identity = PathBuf;

#[cfg(not(unix))]
fn identity(path: &Path, _: &Metadata) -> Identity {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
