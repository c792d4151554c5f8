//! The one place where a file is mapped.

use crate::{Bytes, Error, Result, batches::BATCH_SIZE};
use memmap2::Mmap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{fs::File, io::Read, path::Path};

/// The mappings that [`release`] may apply to. `Bytes` does not tell where its memory is from.
static MAPPINGS: Mutex<Vec<Weak<Mmap>>> = Mutex::new(Vec::new());

struct Mapping(Arc<Mmap>);

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// The contents of a file: mapped where it is a regular file, read where it is a pipe.
pub fn map_file(path: &Path) -> Result<Bytes> {
    map(path).map_err(|source| Error::Read { path: path.to_owned(), source })
}

#[allow(unsafe_code)]
fn map(path: &Path) -> std::io::Result<Bytes> {
    let mut file = File::open(path)?;
    let kind = file.metadata()?.file_type();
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
    let mapping = Arc::new(unsafe { Mmap::map(&file) }?);
    let mut mappings = MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner);
    mappings.retain(|mapping| mapping.strong_count() > 0);
    mappings.push(Arc::downgrade(&mapping));
    Ok(Bytes::from_owner(Mapping(mapping)))
}

/// Visits some bytes a stretch at a time, so that a pass over a mapped file keeps little of it resident.
pub fn scan(bytes: &[u8], mut visit: impl FnMut(&[u8])) {
    for stretch in bytes.chunks(BATCH_SIZE) {
        visit(stretch);
        release(stretch);
    }
}

/// Lets go of the pages behind some bytes, if they are part of a mapped file; they come back when read.
/// The system may map 2 MiB for each byte that is touched, which adds up in a pass over a large file.
#[allow(unsafe_code)]
pub(crate) fn release(bytes: &[u8]) {
    let holds = |mapping: &Arc<Mmap>| mapping.as_ptr_range().contains(&bytes.as_ptr());
    let found =
        MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).find(holds);
    #[cfg(unix)]
    if let Some(mapping) = found.filter(|_| !bytes.is_empty()) {
        let offset = bytes.as_ptr().addr() - mapping.as_ptr().addr();
        // SAFETY: the range lies in a shared, read-only mapping of a file, whose contents this leaves as
        // they are. If it fails, the pages just stay.
        let _ = unsafe {
            mapping.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, bytes.len())
        };
    }
}
