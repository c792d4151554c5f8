//! Compiling an ONNX model, or a program in the text form.

use crate::{
    context::Context,
    error::{Error, Result},
    source::Source,
};
use mxray_compiler::{Built, ImportOptions, Options, build, build_from};
use mxray_format::{Category, model::Builder};
use std::path::Path;

/// What to compile for on a machine without a GPU.
const DEFAULT_TARGETS: [&str; 2] = ["gfx942", "host"];

impl Context {
    /// Compiles a model or a text. Without targets it is for this machine's GPU or, with none, for gfx942 and
    /// the host.
    pub fn compile(&self, path: impl AsRef<Path>, options: &Options) -> Result<Builder> {
        let path = path.as_ref();
        self.compile_with(path, &self.targeted(options), |options, progress| build(path, options, progress))
    }

    /// The same for one that has been [identified](Self::identify).
    pub fn compile_source(&self, source: &Source, options: &Options) -> Result<Builder> {
        let path = &source.file.path;
        if let Some(damage) = &source.damage {
            return Err(Error::new(Category::Invalid, damage).about(path));
        }
        let model = (path.as_path(), source.contents.clone());
        self.compile_with(path, &self.targeted(options), |options, progress| {
            build_from(model, options, progress)
        })
    }

    /// The same as far as the kernels' bodies, which needs no LLVM.
    pub fn compile_without_code(&self, path: impl AsRef<Path>, options: &Options) -> Result<Builder> {
        let (path, mut options) = (path.as_ref(), options.clone());
        options.targets.clear();
        self.compile_with(path, &options, |options, progress| build(path, options, progress))
    }

    fn compile_with(
        &self,
        path: &Path,
        options: &Options,
        build: impl FnOnce(&Options, &(dyn Fn(u64, u64) + Sync)) -> mxray_compiler::Result<Built>,
    ) -> Result<Builder> {
        let mut options = options.clone();
        options.import = self.worded(options.import);
        let built = self.during("compiling", |progress| build(&options, progress));
        let built = built.map_err(|error| Error::from(error).about(path))?;
        built.notices.iter().for_each(|notice| self.notice(notice));
        Ok(built.builder)
    }

    fn targeted(&self, options: &Options) -> Options {
        let mut options = options.clone();
        if options.targets.is_empty() {
            options.targets = match self.gpus_if_any().first() {
                Some(gpu) => vec![gpu.target().into()],
                None => DEFAULT_TARGETS.map(String::from).into(),
            };
        }
        options
    }

    pub(crate) fn worded(&self, mut options: ImportOptions) -> ImportOptions {
        options.wording = self.compiler_wording;
        options
    }
}
