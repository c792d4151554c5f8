//! The private folder that host code objects are loaded from.
//!
//! Normally it is gone before the first kernel runs. Under a debugger it stays for the whole run,
//! and also holds the listings that the objects' DWARF names.

use crate::{Error, Result};
use mxray_format::code::Object;
use mxray_format::{
    Program,
    model::{AttachmentKind, BlobId},
};
use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};
use tempfile::TempDir;

const PREFIX: &str = "mxray-run-";

/// Marks a folder that its run has locked. Once the lock is free, that run is over.
const LOCKED: &str = ".locked";

pub(super) struct Folder {
    folder: TempDir,
    /// Held only under a debugger.
    lock: Option<File>,
}

impl Folder {
    pub fn create(program: &Program) -> Result<Self> {
        let failed = |source| Error::Write { path: std::env::temp_dir(), source };
        let mut folder = Self { folder: TempDir::with_prefix(PREFIX).map_err(failed)?, lock: None };
        if is_traced() {
            remove_abandoned();
            let lock = folder.lock.insert(File::open(folder.folder.path()).map_err(failed)?);
            if lock.try_lock().is_ok() {
                folder.add(LOCKED, &[])?;
            }
            folder.add_listings(program)?;
        }
        Ok(folder)
    }

    fn add_listings(&self, program: &Program) -> Result<()> {
        for attachment in program.attachments()? {
            let stays_inside = Path::new(&attachment.name).file_name() == Some(attachment.name.as_ref());
            if attachment.kind == AttachmentKind::Listing && stays_inside {
                self.add(&attachment.name, &program.blob(attachment.blob)?.bytes()?)?;
            }
        }
        Ok(())
    }

    pub fn add_object(&self, id: BlobId, object: &[u8]) -> Result<PathBuf> {
        let moved = self
            .lock
            .as_ref()
            .and_then(|_| Object::parse(object).ok()?.with_source_folder(self.folder.path()));
        self.add(&format!("kernel-{id}.so"), moved.as_deref().unwrap_or(object))
    }

    fn add(&self, name: &str, contents: &[u8]) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        match fs::write(&path, contents) {
            Ok(()) => Ok(path),
            Err(source) => Err(Error::Write { path, source }),
        }
    }

    /// Removes the folder, unless a debugger may still read from it.
    pub fn keep_for_debugger(self) -> Option<Self> {
        self.lock.is_some().then_some(self)
    }
}

fn is_traced() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|tracer| tracer.trim() != "0")
}

/// A debugger ends its run by killing it, which leaves the folder for the next one to remove.
fn remove_abandoned() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let path = entry.path();
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX) && path.join(LOCKED).exists();
        if is_ours && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
            // Another user's folder is not ours to remove, and does no harm.
            let _ = fs::remove_dir_all(path);
        }
    }
}
