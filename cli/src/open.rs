//! Opening a file of any kind. The kind is told from the content, never the name.

use crate::{
    context::Context,
    error::{Error, Result},
};
use mxray_compiler::{ImportOptions, Options, open_model, read_text};
use mxray_format::{
    Bytes, Category, FileKind, Program, Setting, Wording, inputs, map_file, migraphx,
    model::{Builder, Module},
};
use mxray_inspector::{Inspector, query::FileInfo};
use std::path::{Path, PathBuf};

/// How to open a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// For a MIGraphX file: the model that it was compiled from, to resolve or infer its nodes.
    pub model: Option<PathBuf>,
    /// For a model or a text: how to compile it.
    pub compile: Options,
}

/// A file whose kind is known, but which has not been read.
pub struct Source {
    pub(crate) file: FileInfo,
    pub(crate) contents: Bytes,
}

impl Source {
    /// What is known of the file so far.
    pub fn file(&self) -> &FileInfo {
        &self.file
    }

    /// The version that the file states, even if it is damaged further on.
    pub fn stated_version(&self) -> Option<u32> {
        self.file.kind.version(&self.contents)
    }
}

/// A file, and the program that it holds or that was compiled from it.
#[derive(Clone)]
pub struct Opened {
    file: FileInfo,
    program: Program,
    wording: Wording,
}

impl Opened {
    /// Where the file is, and what it is.
    pub fn file(&self) -> &FileInfo {
        &self.file
    }

    /// The program, record by record.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// What answers questions about the program. Keep it for many, since it remembers what it has worked out.
    pub fn inspector(&self) -> Inspector {
        Inspector::new(self.program.clone()).with_wording(self.wording)
    }
}

impl Context {
    /// Opens a program or a MIGraphX file, or compiles a model or a text on the spot.
    pub fn open(&self, path: impl AsRef<Path>, options: &OpenOptions) -> Result<Opened> {
        self.open_source(self.identify(path)?, options)
    }

    /// Finds out what kind a file is. A pipe is read here, once.
    pub fn identify(&self, path: impl AsRef<Path>) -> Result<Source> {
        let path = path.as_ref();
        if path.is_dir() {
            let folder = path.display().to_string();
            let list = self.wording.of(Setting::FolderList, &folder);
            return Err(Error::new(
                Category::Invalid,
                format!("{folder} is a folder; {list} lists the files in it"),
            ));
        }
        let contents = map_file(path)?;
        let file = FileInfo::new(path, &contents);
        inputs::add(path, if file.holds_program() { "the program" } else { "the model" });
        Ok(Source { file, contents })
    }

    /// As [`open`](Self::open), for a file that has been [identified](Self::identify).
    pub fn open_source(&self, mut source: Source, options: &OpenOptions) -> Result<Opened> {
        let path = &source.file.path.clone();
        let program = match self.stored(&mut source, options).map_err(|error| error.about(path))? {
            Some(program) => program,
            None if !path.is_file() => {
                let reason = "only a compiled program can come through a pipe; save a model as a file first";
                return Err(Error::new(Category::Invalid, reason).about(path));
            }
            None => Program::build(self.compile(path, &options.compile)?)?,
        };
        Ok(Opened { file: source.file, program, wording: self.wording })
    }

    /// What a file holds, with nothing compiled: of a model that is the source graph alone. The source
    /// keeps what was learnt of the file, even after a failure.
    pub fn read(&self, source: &mut Source, options: &OpenOptions) -> Result<Opened> {
        let program = match self.stored(source, options)? {
            Some(program) => program,
            None => Program::build(self.uncompiled(source, &options.compile.import)?)?,
        };
        Ok(Opened { file: source.file.clone(), program, wording: self.wording })
    }

    /// The program that a file holds, if it is of a kind that does. Fills in the file's version.
    pub(crate) fn stored(&self, source: &mut Source, options: &OpenOptions) -> Result<Option<Program>> {
        let Source { file, contents } = source;
        let program = match file.kind {
            FileKind::Mxray => {
                let program = Program::parse(contents.clone())?;
                file.version = program.layout().map(|layout| layout.version);
                program
            }
            FileKind::Mxr | FileKind::MxrJson => {
                let opened = self.during("reading", |_| migraphx::read(contents))?;
                for notice in &opened.notices {
                    self.notice(format_args!("{}: {notice}", file.path.display()));
                }
                (file.version, file.notices) = (Some(opened.version), opened.notices);
                Program::build(opened.builder)?
            }
            _ if options.model.is_some() => return Err(self.takes_no_model(", and this is none")),
            _ => return Ok(None),
        };
        match &options.model {
            Some(model) => self.attach(&program, model).map(Some),
            None => Ok(Some(program)),
        }
    }

    /// What a model or a text holds. Fills in what the compiler would refuse.
    pub(crate) fn uncompiled(&self, source: &mut Source, options: &ImportOptions) -> Result<Builder> {
        let Source { file, contents } = source;
        if file.kind == FileKind::Text {
            return Ok(read_text(&file.path, contents)?);
        }
        let model = open_model(&file.path, contents.clone(), &self.worded(options.clone()))?;
        model.damage.map_or(Ok(()), Err)?;
        file.unsupported = model.unsupported;
        let mut builder = Builder::new(model.facts);
        builder.replace_source(model.entities, model.tensors);
        builder.add_module(Module::default());
        Ok(builder)
    }
}
