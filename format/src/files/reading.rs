//! The one way to read a file.

use super::{mapping::Mapping, register, watch};
use crate::{Bytes, Error, Result};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The contents of a file: mapped where it is a regular file, read where it is a pipe.
pub fn map_file(path: &Path) -> Result<Bytes> {
    register::record(path, None);
    map(path).map_err(|source| Error::Read { path: path.to_owned(), source })
}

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
    let mapping = Mapping::new(&file, path, opened)?;
    watch::record(&mapping);
    Ok(mapping.bytes())
}
