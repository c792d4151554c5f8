//! Compiling an ONNX model, or a program in the text form.

use crate::{
    context::Context,
    error::{Error, Result},
};
use mxray_compiler::{ImportOptions, Options};
use mxray_format::model::Builder;
use std::path::Path;

/// What to compile for on a machine without a GPU.
const DEFAULT_TARGETS: [&str; 2] = ["gfx942", "host"];

impl Context {
    /// Compiles a model or a text. Without targets it is for this machine's GPU or, with none, for gfx942 and
    /// the host.
    pub fn compile(&self, path: impl AsRef<Path>, options: &Options) -> Result<Builder> {
        let targets =
            if options.targets.is_empty() { self.default_targets() } else { options.targets.clone() };
        self.compile_for(path.as_ref(), options, targets)
    }

    /// The same as far as the kernels' bodies, which needs no LLVM.
    pub fn compile_without_code(&self, path: impl AsRef<Path>, options: &Options) -> Result<Builder> {
        self.compile_for(path.as_ref(), options, Vec::new())
    }

    fn compile_for(&self, path: &Path, options: &Options, targets: Vec<String>) -> Result<Builder> {
        let mut options = options.clone();
        (options.targets, options.import) = (targets, self.worded(options.import));
        let built = self.during("compiling", |progress| mxray_compiler::build(path, &options, progress));
        let built = built.map_err(|error| Error::from(error).about(path))?;
        built.notices.iter().for_each(|notice| self.notice(notice));
        Ok(built.builder)
    }

    fn default_targets(&self) -> Vec<String> {
        match self.gpus_if_any().first() {
            Some(gpu) => vec![gpu.target().into()],
            None => DEFAULT_TARGETS.map(String::from).into(),
        }
    }

    pub(crate) fn worded(&self, mut options: ImportOptions) -> ImportOptions {
        options.wording = self.compiler_wording;
        options
    }
}
