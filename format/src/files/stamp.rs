//! Tells when a file that is mapped stops being the one that was opened.

use super::register::identity;
use std::{
    fs::{File, Metadata},
    io::{Read, Seek, SeekFrom},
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
pub struct Stamp {
    path: PathBuf,
    opened: Metadata,
    fingerprint: Option<u128>,
    /// The latest time of modification at which it still had that fingerprint.
    touched: Arc<Mutex<Option<SystemTime>>>,
}

/// What has happened to a file since. A deleted one stays mapped, unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Alteration {
    /// Its name leads to another file. What is mapped is unharmed.
    Replaced,
    /// It is shorter.
    Truncated,
    /// It has other contents.
    Overwritten,
}

impl Alteration {
    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Replaced => "replaced",
            Self::Truncated => "truncated",
            Self::Overwritten => "overwritten",
        }
    }
}

impl Stamp {
    /// The file as it is now. Pipes are read whole, so there is nothing to watch.
    pub fn new(path: &Path) -> Option<Self> {
        let opened = path.metadata().ok().filter(Metadata::is_file)?;
        let touched = Arc::new(Mutex::new(opened.modified().ok()));
        Some(Self {
            path: std::path::absolute(path).ok()?,
            fingerprint: fingerprint(path, opened.len()),
            opened,
            touched,
        })
    }

    /// What has happened to the file, if more than a touch.
    pub fn alteration(&self) -> Option<Alteration> {
        let (now, then) = (self.path.metadata().ok()?, &self.opened);
        if identity(&self.path, &now) != identity(&self.path, then) {
            Some(Alteration::Replaced)
        } else if now.len() < then.len() {
            Some(Alteration::Truncated)
        } else {
            (now.len() > then.len() || !self.is_the_same(&now)).then_some(Alteration::Overwritten)
        }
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
    let (mut file, mut hasher) = (File::open(path).ok()?, Xxh3::new());
    let mut stretch = vec![0; length.div_ceil(STRETCHES).min(STRETCH_SIZE) as usize];
    let last = u128::from(length) - stretch.len() as u128;
    for at in 0..u128::from(STRETCHES) {
        file.seek(SeekFrom::Start((last * at / u128::from(STRETCHES - 1)) as u64)).ok()?;
        file.read_exact(&mut stretch).ok()?;
        hasher.update(&stretch);
    }
    Some(hasher.digest128())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{os::unix::fs::FileExt, time::Duration};

    #[test]
    fn a_touch_is_no_change_but_any_other_byte_is() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let touch =
            |seconds| file.as_file().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
        std::fs::write(&file, [1; 100]).unwrap();
        let stamp = Stamp::new(file.path()).unwrap();
        for at in 0..100 {
            file.as_file().write_all_at(&[2], at).and_then(|()| touch(2 * at)).unwrap();
            assert_eq!(stamp.alteration(), Some(Alteration::Overwritten));
            file.as_file().write_all_at(&[1], at).and_then(|()| touch(2 * at + 1)).unwrap();
            assert_eq!(stamp.alteration(), None);
        }
    }
}
