//! Files in gzip, which may unpack to more than memory holds.

use super::{batches::read_through, reading::map_file};
use crate::{Bytes, Error, Result};
use flate2::bufread::MultiGzDecoder;
use std::io::{Read, Write};
use std::path::Path;
use tempfile::NamedTempFile;

/// What a file in gzip holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unpacked {
    /// All of it, or as much as could be unpacked.
    pub bytes: Bytes,
    /// Why that is not all.
    pub damage: Option<String>,
}

/// What a file holds, be it in gzip or not.
pub fn map_unpacked(path: &Path) -> Result<Unpacked> {
    let bytes = map_file(path)?;
    Ok(gunzip(&bytes)?.unwrap_or(Unpacked { bytes, damage: None }))
}

/// Unpacks into a mapped temporary file; `None` if the contents are not in gzip.
pub fn gunzip(contents: &[u8]) -> Result<Option<Unpacked>> {
    if !contents.starts_with(&[0x1f, 0x8b]) {
        return Ok(None);
    }
    let failed = |source| Error::Write { path: std::env::temp_dir(), source };
    let (mut file, mut decoder) = (NamedTempFile::new().map_err(failed)?, MultiGzDecoder::new(contents));
    let mut buffer = vec![0; 1 << 18];
    let damage = read_through(contents, || {
        loop {
            match decoder.read(&mut buffer) {
                Ok(0) => return Ok(None),
                Ok(length) => file.write_all(&buffer[..length])?,
                Err(error) => return Ok(Some(format!("its gzip could not be unpacked to the end: {error}"))),
            }
        }
    });
    Ok(Some(Unpacked { damage: damage.map_err(failed)?, bytes: map_file(file.path())? }))
}
