//! The `FILE` of a command, and the flags that say how to open it.

use crate::command::{
    compiling::CompileFlags,
    failure::{Failure, Result},
    library::context,
    output,
};
use mxray::{OpenOptions, Opened, Source, View, model::Facts};
use std::path::{Path, PathBuf};

/// The `FILE` of a reading command, with the flags that say how to open it.
#[derive(clap::Args)]
pub struct Input {
    /// A .mxray program, a MIGraphX .mxr file or print, a code object, or an ONNX model to compile on the spot
    pub file: PathBuf,
    #[command(flatten)]
    pub flags: OpenFlags,
}

/// How to open a `FILE`.
#[derive(clap::Args, Clone, Default)]
pub struct OpenFlags {
    /// For a MIGraphX file: the model that it was compiled from, to resolve or infer its nodes
    #[arg(long, value_name = "MODEL")]
    pub onnx: Option<PathBuf>,
    /// For a program without its weights: a program or a model that holds them
    #[arg(long, value_name = "SOURCE")]
    pub weights: Option<PathBuf>,
    /// For a model with several EPContext nodes: the one whose program to open
    #[arg(long, value_name = "NODE")]
    pub partition: Option<String>,
    #[command(flatten)]
    pub compile: CompileFlags,
}

impl Input {
    pub fn open(&self) -> Result<View> {
        self.flags.open(&self.file)
    }

    /// Opens the file and lends it to `read`. Damage that is found late is blamed on the file too.
    pub fn read(&self, read: impl FnOnce(&View) -> Result) -> Result {
        read(&self.open()?).map_err(|failure| self.blame(failure))
    }

    /// For a command that shows the code of one target.
    pub fn note_other_targets(&self) {
        if let [first, others @ ..] = &self.flags.compile.arch[..]
            && others.iter().any(|other| other != first)
        {
            output::notice(format_args!("one target is shown at a time, so of --arch only {first} is"));
        }
    }

    /// Names the file in a failure that its contents caused.
    pub fn blame(&self, failure: Failure) -> Failure {
        failure.blame(&self.file)
    }
}

impl OpenFlags {
    pub fn open(&self, path: &Path) -> Result<View> {
        self.open_source(context().identify(path)?)
    }

    pub fn open_source(&self, source: Source) -> Result<View> {
        let mut options = self.options(&source)?;
        options.compile.import.allow_unsupported = true;
        let opened = self.narrow(context().open_source(source, &options)?)?;
        Ok(context().view(opened, &self.compile.arch)?)
    }

    /// The program in a file or, if the file holds none, the one that is compiled from it.
    pub fn load(&self, path: &Path) -> Result<Opened> {
        let source = context().identify(path)?;
        let options = self.options(&source)?;
        let opened = context().open_source(source, &options)?;
        self.note_ignored(&opened);
        Ok(opened)
    }

    /// A file's inputs and outputs, with nothing compiled.
    pub fn facts(&self, source: &Source) -> Result<Facts> {
        let mut options = OpenOptions::default();
        options.partition = self.partition.clone();
        Ok(context().declared(source, &options)?)
    }

    /// The program at the sizes that `--dim` asks for, unless that has shaped it already.
    pub fn narrow(&self, opened: Opened) -> Result<Opened> {
        if !opened.takes_sizes() {
            self.note_ignored(&opened);
            return Ok(opened);
        }
        let mut others = self.clone();
        let narrowed = opened.narrowed(&std::mem::take(&mut others.compile.dim))?;
        others.note_ignored(&narrowed);
        Ok(narrowed)
    }

    /// The flags for compiling name files, which are read only if there is something to compile.
    pub fn options(&self, source: &Source) -> Result<OpenOptions> {
        let mut options = OpenOptions::default();
        options.model = self.onnx.clone();
        options.weights = self.weights.clone();
        options.partition = self.partition.clone();
        if !source.content().holds_program() && self.onnx.is_none() {
            options.compile = self.compile.options()?;
        }
        Ok(options)
    }

    pub fn note_ignored(&self, opened: &Opened) {
        if opened.content().holds_program() && self.compile.changes_the_program() {
            let path = opened.file().path.display();
            output::notice(format_args!(
                "{path} is compiled already, so the flags for compiling are ignored"
            ));
        }
    }
}
