//! The one place where a file is mapped.

use crate::{Bytes, Error, Result};
use std::{fs::File, io::Read, path::Path};

/// The contents of a file: mapped where it is a regular file, read where it is a pipe.
pub fn map_file(path: &Path) -> Result<Bytes> {
    map(path).map_err(|source| Error::Read { path: path.to_owned(), source })
}

#[allow(unsafe_code)]
fn map(path: &Path) -> std::io::Result<Bytes> {
    let mut file = File::open(path)?;
    if !file.metadata()?.is_file() {
        let mut contents = Vec::new();
        file.read_to_end(&mut contents)?;
        return Ok(contents.into());
    }
    // SAFETY: the mapping is read-only, and our writers replace files by renaming, never in place.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&file) }?))
}
