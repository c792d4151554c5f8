//! The files that one piece of work has mapped, for a process that outlives it.

use super::mapping::Mapping;
use super::register::is_same_file;
use super::stamp::{Alteration, Stamp};
use crate::{Error, Result};
use std::cell::RefCell;
use std::path::Path;
use std::sync::{Arc, Weak};

type Mapped = Vec<(Arc<Mapping>, Stamp)>;

thread_local! {
    /// What the work on this thread has mapped, while it is watched.
    static MAPPED: RefCell<Option<Mapped>> = const { RefCell::new(None) };
}

/// The files that some work read. Each counts for as long as anything keeps it mapped.
#[derive(Clone, Debug, Default)]
pub struct Watch(Vec<(Weak<Mapping>, Stamp)>);

/// Does some work with the files that it maps on this thread as its inputs, as [`protect`](super::inputs::protect) does for a
/// whole process. It fails, whatever the work gave, if one of them changed meanwhile.
pub fn watching<T>(work: impl FnOnce() -> T) -> Result<(T, Watch)> {
    /// Also after a panic.
    struct Restore(Option<Mapped>);
    impl Drop for Restore {
        fn drop(&mut self) {
            MAPPED.set(self.0.take());
        }
    }
    let _outer = Restore(MAPPED.replace(Some(Vec::new())));
    let (outcome, watch) = (work(), current());
    watch.check().map(|()| (outcome, watch))
}

impl Watch {
    /// Fails if one has been truncated or overwritten, so that what is read of it cannot be trusted.
    pub fn check(&self) -> Result<()> {
        for (mapping, stamp) in self.0.iter().filter_map(|(mapping, stamp)| Some((mapping.upgrade()?, stamp)))
        {
            let path = || mapping.path.clone();
            match stamp.alteration() {
                Some(Alteration::Overwritten) => return Err(Error::Overwritten { path: path() }),
                Some(Alteration::Truncated) => return Err(Error::Truncated { path: path() }),
                _ if mapping.has_lost_pages() => return Err(Error::Truncated { path: path() }),
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds the files of other work.
    pub fn extend(&mut self, other: Self) {
        self.0.retain(|(mapping, _)| mapping.strong_count() > 0);
        self.0.extend(other.0);
    }
}

pub(super) fn record(mapping: &Arc<Mapping>) {
    MAPPED.with_borrow_mut(|mapped| {
        mapped
            .iter_mut()
            .for_each(|all| all.extend(Stamp::new(&mapping.path).map(|it| (mapping.clone(), it))));
    });
}

/// Those of the work on this thread.
pub(super) fn current() -> Watch {
    let weakly = |(mapping, stamp): &(Arc<_>, Stamp)| (Arc::downgrade(mapping), stamp.clone());
    Watch(MAPPED.with_borrow(|mapped| mapped.iter().flatten().map(weakly).collect()))
}

/// Fails if writing to `path` would destroy one of them.
pub(super) fn check_output(path: &Path) -> Result<()> {
    let mut inputs = current().0.into_iter().filter_map(|(mapping, _)| mapping.upgrade());
    match inputs.find(|input| is_same_file(&input.path, path)) {
        Some(input) => {
            Err(Error::ReplacesInput { path: path.into(), input: input.path.clone(), role: "an input" })
        }
        None => Ok(()),
    }
}
