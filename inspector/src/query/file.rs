//! The file that a program came from.

use std::path::PathBuf;

/// What is known of a file apart from the program in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileInfo {
    /// Where it is.
    pub path: PathBuf,
    /// What it is.
    pub kind: mxray_format::FileKind,
    /// The version of its format, if that has one.
    pub version: Option<u32>,
    /// Its length.
    pub bytes: u64,
}

impl FileInfo {
    /// Whether the file holds the program itself, not a source that it is compiled from.
    pub fn holds_program(&self) -> bool {
        use mxray_format::FileKind::{Mxr, MxrJson, Mxray};
        matches!(self.kind, Mxray | Mxr | MxrJson)
    }
}
