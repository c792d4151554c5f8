//! The one place where a file is mapped.

use super::register::{self, Change};
use crate::{Bytes, Error};
use memmap2::Mmap;
use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// The mappings that are in use. `Bytes` does not tell where its memory is from.
static MAPPINGS: Mutex<Vec<Weak<Mapping>>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub(super) struct Mapping {
    pages: Mmap,
    pub path: PathBuf,
    opened: Metadata,
    has_lost_pages: AtomicBool,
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

impl Mapping {
    #[allow(unsafe_code)]
    pub fn new(file: &File, path: &Path, opened: Metadata) -> std::io::Result<Arc<Self>> {
        // SAFETY: the mapping is read-only, and our writers replace files by renaming, never in place.
        // What others may do to it is watched by `inputs`.
        let pages = unsafe { Mmap::map(file) }?;
        let mapping = Arc::new(Self { pages, path: path.to_owned(), opened, has_lost_pages: false.into() });
        let mut mappings = MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner);
        mappings.retain(|mapping| mapping.strong_count() > 0);
        mappings.push(Arc::downgrade(&mapping));
        Ok(mapping)
    }

    pub fn bytes(self: Arc<Self>) -> Bytes {
        Bytes::from_owner(Owner(self))
    }

    pub fn has_lost_pages(&self) -> bool {
        self.has_lost_pages.load(SeqCst)
    }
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

/// Puts zeros in place of the page at an address and those after it, and says whether they are a mapped file's.
#[cfg(unix)]
#[allow(unsafe_code)]
pub(super) fn replace_lost_pages(address: usize) -> bool {
    use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, PROT_READ};
    let Some(mapping) = mapping_at(address) else { return false };
    mapping.has_lost_pages.store(true, SeqCst);
    // SAFETY: the range is the end of a mapping that we hold, which stays readable and is unmapped with the rest.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let lost = &mapping.pages[(address - mapping.pages.as_ptr().addr()) / page * page..];
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
        libc::mmap(lost.as_ptr().cast_mut().cast(), lost.len(), PROT_READ, flags, -1, 0) != MAP_FAILED
    }
}
