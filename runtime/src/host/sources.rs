//! Puts host code objects, and the listings that their DWARF names, where a debugger finds them.

use crate::{Error, Result};
use mxray_format::{BlobId, Program};
use std::path::PathBuf;
use tempfile::TempDir;

pub(super) struct Folder(TempDir);

impl Folder {
    pub fn create(_program: &Program) -> Result<Self> {
        TempDir::with_prefix("mxray-run-")
            .map(Self)
            .map_err(|source| Error::Write { path: std::env::temp_dir(), source })
    }

    pub fn add_object(&self, id: BlobId, object: &[u8]) -> Result<PathBuf> {
        let path = self.0.path().join(format!("{id}.so"));
        std::fs::write(&path, object).map_err(|source| Error::Write { path: path.clone(), source })?;
        Ok(path)
    }

    pub fn keep_for_debugger(self) -> Option<Self> {
        Some(self)
    }
}
