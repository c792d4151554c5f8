//! Opening a `FILE` of any kind. The kind is told from the content, never the name.

use crate::{
    attaching,
    compiling::{self, CompileFlags},
    failure::{Failure, Result, Status},
    output, progress,
};
use mxray_compiler::{read_model, read_text};
use mxray_format::{Bytes, Draft, FileKind, Module, Program, inputs, map_file, mxr};
use mxray_inspector::{Inspector, query::FileInfo};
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
    /// For a MIGraphX file: the model that it was compiled from, to resolve or infer its nodes
    #[arg(long, value_name = "MODEL")]
    pub onnx: Option<PathBuf>,
    #[command(flatten)]
    pub compile: CompileFlags,
}

/// A file, and its program for the target that `--arch` chose.
pub struct Opened {
    pub file: FileInfo,
    pub inspector: Inspector,
}

/// A file whose kind is known, but which has not been read.
pub struct Mapped {
    pub file: FileInfo,
    pub contents: Bytes,
}

impl Input {
    pub fn open(&self) -> Result<Opened> {
        self.flags.open(&self.file)
    }

    /// Opens the file and lends it to `read`. Damage that is found late is blamed on the file too.
    pub fn read(&self, read: impl FnOnce(&Opened) -> Result) -> Result {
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
        if failure.status == Status::Invalid { failure.about(&self.file) } else { failure }
    }
}

impl OpenFlags {
    pub fn open(&self, path: &Path) -> Result<Opened> {
        self.open_mapped(Mapped::open(path)?)
    }

    pub fn open_mapped(&self, mapped: Mapped) -> Result<Opened> {
        let (file, program) = self.load_mapped(mapped)?;
        let inspector = match self.compile.arch.first() {
            Some(target) => Inspector::new(program)
                .with_target(target)
                .map_err(|error| Failure::from(error).about(&file.path))?,
            None => Inspector::new(program),
        };
        Ok(Opened { file, inspector })
    }

    /// The program in a file or, if the file holds none, the one that is compiled from it.
    pub fn load(&self, path: &Path) -> Result<(FileInfo, Program)> {
        self.load_mapped(Mapped::open(path)?)
    }

    fn load_mapped(&self, mut mapped: Mapped) -> Result<(FileInfo, Program)> {
        let path = &mapped.file.path.clone();
        let program = match self.stored_program(&mut mapped).map_err(|failure| failure.about(path))? {
            Some(program) => {
                if self.compile.changes_the_program() {
                    output::notice(format_args!(
                        "{} is compiled already, so the flags for compiling are ignored",
                        path.display()
                    ));
                }
                program
            }
            None if !path.is_file() => {
                let message = "only a compiled program can come through a pipe; save a model as a file first";
                return Err(Failure::new(Status::Invalid, message).about(path));
            }
            None => {
                progress::during("compiling", |progress| compiling::compile(path, &self.compile, progress))?
            }
        };
        Ok((mapped.file, program))
    }

    /// The program that a file holds, if it is of a kind that does. Fills in the file's version.
    pub fn stored_program(&self, mapped: &mut Mapped) -> Result<Option<Program>> {
        match (mapped.program()?, &self.onnx) {
            (Some(program), Some(model)) => attaching::attach(&program, model).map(Some),
            (None, Some(_)) => {
                Err(Failure::new(Status::Usage, "--onnx is for MIGraphX's programs, and this is none"))
            }
            (program, None) => Ok(program),
        }
    }
}

impl Mapped {
    fn program(&mut self) -> Result<Option<Program>> {
        let Self { file, contents } = self;
        match file.kind {
            FileKind::Mxray => {
                let program = Program::parse(contents.clone())?;
                file.version = program.layout().map(|layout| layout.version);
                Ok(Some(program))
            }
            FileKind::Mxr | FileKind::MxrJson => {
                let opened = progress::during("reading", |_| mxr::read(contents))?;
                for notice in &opened.notices {
                    output::notice(format_args!("{}: {notice}", file.path.display()));
                }
                (file.version, file.notices) = (Some(opened.version), opened.notices);
                Ok(Some(Program::from_draft(opened.draft)?))
            }
            FileKind::Text | FileKind::Onnx | FileKind::Other => Ok(None),
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            let hint =
                format_args!("{0} is a folder; `mxray info {0}` lists the files in it", path.display());
            return Err(Failure::new(Status::Invalid, hint));
        }
        let contents = map_file(path)?;
        let file = FileInfo::new(path, &contents);
        inputs::add(path, if file.holds_program() { "the program" } else { "the model" });
        Ok(Self { file, contents })
    }

    /// What a model or a text holds, without compiling it. Fills in what the compiler would refuse.
    pub fn uncompiled(&mut self, flags: &CompileFlags) -> Result<Program> {
        let path = &self.file.path;
        let draft = if self.file.kind == FileKind::Text {
            read_text(path, &self.contents)?.into()
        } else {
            let model = read_model(path, self.contents.clone(), &flags.import_options()?)?;
            model.damage.map_or(Ok(()), Err)?;
            self.file.unsupported = model.unsupported;
            Draft {
                meta: model.meta,
                entities: model.entities,
                tensors: model.tensors,
                modules: vec![Module::default()],
                ..Draft::default()
            }
        };
        Ok(Program::from_draft(draft)?)
    }
}
