//! The file that a program came from.

use mxray_format::FileKind;
use std::path::{Path, PathBuf};

/// What is known of a file apart from the program in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileInfo {
    /// Where it is.
    pub path: PathBuf,
    /// What it is.
    pub kind: FileKind,
    /// The version of its format, if that has one.
    pub version: Option<u32>,
    /// Its length.
    pub bytes: u64,
    /// What its reader had to say: damage that was read through, or a version that is not known.
    pub notices: Vec<String>,
    /// For a model, what the compiler would refuse.
    pub unsupported: Vec<String>,
}

impl FileInfo {
    /// What a glance at a file's contents tells.
    pub fn new(path: &Path, contents: &[u8]) -> Self {
        let (kind, bytes) = (FileKind::of(contents), contents.len() as u64);
        Self { path: path.into(), kind, version: None, bytes, notices: Vec::new(), unsupported: Vec::new() }
    }

    /// Whether the file holds the program itself, not a source that it is compiled from.
    pub fn holds_program(&self) -> bool {
        matches!(self.kind, FileKind::Mxray | FileKind::Mxr | FileKind::MxrJson)
    }
}
