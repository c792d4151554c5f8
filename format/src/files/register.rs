//! Which files have been read, and what happened to them while they were mapped.

use crate::{Error, Result};
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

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
pub(super) enum Change {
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

pub(super) fn record(path: &Path, role: Option<&'static str>) {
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

pub(super) fn check_output(path: &Path) -> Result<()> {
    match inputs().as_ref().and_then(|inputs| inputs.files.get(&identify(path)?)) {
        Some((input, role)) => Err(Error::ReplacesInput {
            path: path.into(),
            input: input.clone(),
            role: role.unwrap_or("an input"),
        }),
        None => Ok(()),
    }
}

/// Whether two paths lead to one file.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    identify(one).is_some_and(|one| identify(other) == Some(one))
}

/// What happened to the files that are no longer mapped; `None` unless inputs are protected.
pub(super) fn past_changes() -> Option<Vec<(PathBuf, Change)>> {
    inputs().as_ref().map(|inputs| inputs.changes.clone())
}

/// Remembers what has happened to a file that is about to be unmapped.
pub(super) fn close(path: &Path, opened: &Metadata) {
    if let Some(inputs) = &mut *inputs() {
        inputs.changes.extend(change(path, opened).map(|change| (path.to_owned(), change)));
    }
}

pub(super) fn change(path: &Path, opened: &Metadata) -> Option<Change> {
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
pub(super) fn identity(_: &Path, file: &Metadata) -> Identity {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

#[cfg(not(unix))]
type Identity = PathBuf;

#[cfg(not(unix))]
pub(super) fn identity(path: &Path, _: &Metadata) -> Identity {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
