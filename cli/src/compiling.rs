//! Compiling an ONNX model, for `compile` and for every command that is handed one.

use crate::{
    failure::{Failure, Result, Status},
    progress::Progress,
};
use mxray_format::Program;
use std::path::Path;

/// The flags of `compile`, which every command that takes a `FILE` shares.
#[derive(clap::Args, Clone, Default)]
pub struct CompileFlags {
    /// The target to show, or to compile a model for: gfx942, gfx1100, host and so on
    #[arg(long, value_name = "TARGET")]
    pub arch: Vec<String>,
    /// What to compile for without `--arch`: the device that the program is about to run on.
    #[arg(skip)]
    pub default_arch: Option<String>,
    /// The inputs that the program is about to run on.
    #[arg(skip)]
    pub samples: Vec<(String, mxray_format::Array)>,
}

/// Compiles the model at `path` into a program in memory.
pub fn compile(path: &Path, _flags: &CompileFlags, _progress: &Progress) -> Result<Program> {
    Err(Failure::new(Status::Unsupported, "this build cannot compile models").about(path))
}
