//! Notices when a file that is mapped stops being the one that was opened.

use std::{
    fs::{File, Metadata},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};
use xxhash_rust::xxh3::Xxh3;

/// A fingerprint covers this many stretches, which are all of a small file. The first has the header of
/// a `.mxray` file, where a change to any other byte shows.
const STRETCHES: u64 = 32;
const STRETCH_SIZE: u64 = 1 << 16;

/// A file as it was at one moment.
#[derive(Clone, Debug)]
pub struct Watched {
    path: PathBuf,
    opened: Metadata,
    fingerprint: Option<u128>,
    /// The latest time of modification at which it still had that fingerprint.
    touched: Arc<Mutex<Option<SystemTime>>>,
}

impl Watched {
    /// Starts to watch a file. Pipes are read whole, so there is nothing to watch.
    pub fn new(path: &Path) -> Option<Self> {
        let opened = path.metadata().ok().filter(Metadata::is_file)?;
        let touched = Arc::new(Mutex::new(opened.modified().ok()));
        Some(Self { path: path.to_owned(), fingerprint: fingerprint(path, opened.len()), opened, touched })
    }

    /// Says what has happened to the file, if anything. A deleted file stays mapped, unharmed.
    pub fn change(&self) -> Option<String> {
        let (now, then) = (self.path.metadata().ok()?, &self.opened);
        let what = if (now.dev(), now.ino()) != (then.dev(), then.ino()) {
            "replaced"
        } else if now.len() < then.len() {
            "truncated"
        } else if now.len() > then.len() || !self.is_the_same(&now) {
            "overwritten"
        } else {
            return None;
        };
        Some(format!("{} was {what} while it was open; open it again", self.path.display()))
    }

    fn is_the_same(&self, now: &Metadata) -> bool {
        let mut touched = self.touched.lock().unwrap_or_else(PoisonError::into_inner);
        if *touched != now.modified().ok() && fingerprint(&self.path, now.len()) == self.fingerprint {
            *touched = now.modified().ok();
        }
        *touched == now.modified().ok()
    }
}

/// A hash of stretches that are spread from the file's start to its end.
fn fingerprint(path: &Path, length: u64) -> Option<u128> {
    let (file, mut hasher) = (File::open(path).ok()?, Xxh3::new());
    let mut stretch = vec![0; length.div_ceil(STRETCHES).min(STRETCH_SIZE) as usize];
    let last = u128::from(length) - stretch.len() as u128;
    for at in 0..u128::from(STRETCHES) {
        file.read_exact_at(&mut stretch, (last * at / u128::from(STRETCHES - 1)) as u64).ok()?;
        hasher.update(&stretch);
    }
    Some(hasher.digest128())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn a_touch_is_no_change_but_any_other_byte_is() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let touch =
            |seconds| file.as_file().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
        std::fs::write(&file, [1; 100]).unwrap();
        let watched = Watched::new(file.path()).unwrap();
        for at in 0..100 {
            file.as_file().write_all_at(&[2], at).and_then(|()| touch(2 * at)).unwrap();
            assert!(watched.change().unwrap().contains("was overwritten"));
            file.as_file().write_all_at(&[1], at).and_then(|()| touch(2 * at + 1)).unwrap();
            assert_eq!(watched.change(), None);
        }
    }
}
