//! The one place where a file is mapped.

use super::register::{self, Change};
use crate::{Bytes, Error, Result};
use memmap2::Mmap;
use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// The mappings that are in use. `Bytes` does not tell where its memory is from.
static MAPPINGS: Mutex<Vec<Weak<Mapping>>> = Mutex::new(Vec::new());

struct Mapping {
    pages: Mmap,
    path: PathBuf,
    opened: Metadata,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        register::close(&self.path, &self.opened);
    }
}

struct Owner(Arc<Mapping>);

impl AsRef<[u8]> for Owner {
    fn as_ref(&self) -> &[u8] {
        &self.0.pages
    }
}

/// The contents of a file: mapped where it is a regular file, read where it is a pipe.
pub fn map_file(path: &Path) -> Result<Bytes> {
    register::record(path, None);
    map(path).map_err(|source| Error::Read { path: path.to_owned(), source })
}

#[allow(unsafe_code)]
fn map(path: &Path) -> std::io::Result<Bytes> {
    let mut file = File::open(path)?;
    let opened = file.metadata()?;
    let kind = opened.file_type();
    // A device such as /dev/zero would be read until memory ran out.
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_char_device(&kind) {
        return Err(std::io::Error::other("it is a device, not a file"));
    }
    if !kind.is_file() {
        let mut contents = Vec::new();
        file.read_to_end(&mut contents)?;
        return Ok(contents.into());
    }
    // SAFETY: the mapping is read-only, and our writers replace files by renaming, never in place.
    // What others may do to it is watched by `inputs`.
    let pages = unsafe { Mmap::map(&file) }?;
    let mapping = Arc::new(Mapping { pages, path: path.to_owned(), opened });
    let mut mappings = MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner);
    mappings.retain(|mapping| mapping.strong_count() > 0);
    mappings.push(Arc::downgrade(&mapping));
    Ok(Bytes::from_owner(Owner(mapping)))
}

fn mappings() -> Vec<Arc<Mapping>> {
    MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).collect()
}

fn mapping_at(address: usize) -> Option<Arc<Mapping>> {
    mappings()
        .into_iter()
        .find(|mapping| address.wrapping_sub(mapping.pages.as_ptr().addr()) < mapping.pages.len())
}

/// What has happened to the files that are mapped.
pub(super) fn changes() -> impl Iterator<Item = (PathBuf, Change)> {
    mappings()
        .into_iter()
        .filter_map(|file| Some((file.path.clone(), register::change(&file.path, &file.opened)?)))
}

/// Why the page at an address could not be read. A file that is copied over may have its length back by now.
#[cfg(unix)]
pub(super) fn explain_fault(address: usize) -> Error {
    let lost =
        |path| Error::Read { path, source: std::io::Error::other("it was open, but can no longer be read") };
    match mapping_at(address) {
        Some(file) if register::change(&file.path, &file.opened).is_some() => {
            Error::Truncated { path: file.path.clone() }
        }
        Some(file) => lost(file.path.clone()),
        None => lost("a library".into()),
    }
}

/// Lets go of the pages behind some bytes, if they are part of a mapped file; they come back when read.
/// The system may map 2 MiB for each byte that is touched, which adds up in a pass over a large file.
#[allow(unsafe_code)]
pub(crate) fn release(bytes: &[u8]) {
    #[cfg(unix)]
    if !bytes.is_empty()
        && let Some(Mapping { pages, .. }) = mapping_at(bytes.as_ptr().addr()).as_deref()
    {
        let offset = bytes.as_ptr().addr() - pages.as_ptr().addr();
        // SAFETY: the range lies in a shared, read-only mapping of a file, whose contents this leaves as
        // they are. If it fails, the pages just stay.
        let _ =
            unsafe { pages.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, bytes.len()) };
    }
}
