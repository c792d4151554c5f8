//! Opening a `FILE` of any kind. The kind is told from the content, never the name.

use crate::{
    compiling::{self, CompileFlags},
    failure::Result,
    progress,
};
use mxray_format::Program;
use std::path::{Path, PathBuf};

/// The `FILE` of a reading command, with the flags that say how to open it.
#[derive(clap::Args)]
pub struct Input {
    /// A .mxray program, a MIGraphX .mxr file, or an ONNX model to compile on the spot
    pub file: PathBuf,
    #[command(flatten)]
    pub flags: OpenFlags,
}

/// How to open a `FILE`.
#[derive(clap::Args, Clone, Default)]
pub struct OpenFlags {
    #[command(flatten)]
    pub compile: CompileFlags,
}

impl Input {
    pub fn open(&self) -> Result<Program> {
        self.flags.open(&self.file)
    }
}

impl OpenFlags {
    pub fn open(&self, path: &Path) -> Result<Program> {
        progress::during("compiling", |progress| compiling::compile(path, &self.compile, progress))
    }
}
