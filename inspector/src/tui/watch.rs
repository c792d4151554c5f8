//! Notices when a file that is mapped stops being the one that was opened.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// A file as it was at one moment.
#[derive(Clone, Debug)]
pub struct Watched {
    path: PathBuf,
    opened: Metadata,
}

impl Watched {
    /// Starts to watch a file. Pipes are read whole, so there is nothing to watch.
    pub fn new(path: &Path) -> Option<Self> {
        let opened = path.metadata().ok().filter(Metadata::is_file)?;
        Some(Self { path: path.to_owned(), opened })
    }

    /// Says what has happened to the file, if anything. A deleted file stays mapped, unharmed.
    pub fn change(&self) -> Option<String> {
        let (now, then) = (self.path.metadata().ok()?, &self.opened);
        let what = if (now.dev(), now.ino()) != (then.dev(), then.ino()) {
            "replaced"
        } else if now.len() < then.len() {
            "truncated"
        } else if now.len() > then.len() || now.modified().ok() != then.modified().ok() {
            "overwritten"
        } else {
            return None;
        };
        Some(format!("{} was {what} while it was open; open it again", self.path.display()))
    }
}
