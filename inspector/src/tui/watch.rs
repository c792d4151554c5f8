//! Notices when a file that is shown stops being the one that was opened.

use mxray_format::inputs::Stamp;
use std::path::{Path, PathBuf};

/// A file as it was at one moment.
#[derive(Clone, Debug)]
pub struct Watched {
    path: PathBuf,
    stamp: Stamp,
}

impl Watched {
    /// Starts to watch a file. Pipes are read whole, so there is nothing to watch.
    pub fn new(path: &Path) -> Option<Self> {
        Some(Self { path: path.to_owned(), stamp: Stamp::new(path)? })
    }

    /// Says what has happened to the file, if anything. A deleted file stays mapped, unharmed.
    pub fn change(&self) -> Option<String> {
        let what = self.stamp.alteration()?.name();
        Some(format!("{} was {what} while it was open; open it again", self.path.display()))
    }
}
