//! Writing a program file.

use crate::{context::Context, error::Result};
use mxray_format::{
    Program, VERSION, WriteOptions,
    model::{BlobId, Builder},
};
use std::path::Path;

impl Context {
    /// Writes a program, whole or not at all, and gives the file's length. Compressed weights cannot be mapped.
    pub fn save(&self, program: &Builder, path: impl AsRef<Path>, compress: bool) -> Result<u64> {
        self.save_in_version(VERSION, program, path.as_ref(), compress)
    }

    pub(crate) fn save_in_version(
        &self,
        version: u32,
        program: &Builder,
        path: &Path,
        compress: bool,
    ) -> Result<u64> {
        Ok(self.during("writing", |progress| {
            program.save_in_version(version, path, &WriteOptions { compress, progress: Some(progress) })
        })?)
    }
}

/// Whether a program's file was written with its weights compressed.
pub(crate) fn is_compressed(program: &Program) -> Result<bool> {
    for blob in (0..program.blob_count()).map(BlobId) {
        if program.blob_storage(blob)?.is_some_and(|storage| storage.compressed) {
            return Ok(true);
        }
    }
    Ok(false)
}
