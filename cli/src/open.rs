//! Opening a file of any kind.

use crate::{
    context::Context,
    error::{Error, Result},
    source::Source,
};
use mxray_compiler::{ImportOptions, Model, Options, open_model, read_text};
use mxray_format::{
    Bytes, Category, Content, FileKind, Program, Recovered, Setting, Wording, code, decode_text, migraphx,
    model::{Array, Builder, Module, TensorId, Variable, WithoutWeights},
};
use mxray_inspector::{
    Inspector,
    query::{FileInfo, Trace},
};
use std::path::{Path, PathBuf};

/// An error lists no more dimensions than this.
const MAX_LISTED: usize = 12;

/// How to open a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// For a MIGraphX file: the model that it was compiled from, to resolve or infer its nodes.
    pub model: Option<PathBuf>,
    /// For a program without its weights: a file that holds them.
    pub weights: Option<PathBuf>,
    /// For a model with several EPContext nodes: the name of the one whose program to open.
    pub partition: Option<String>,
    /// For a model or a text: how to compile it.
    pub compile: Options,
}

/// A file, and the program that it holds or that was compiled from it.
#[derive(Clone)]
pub struct Opened {
    file: FileInfo,
    content: Content,
    is_in_gzip: bool,
    partition: Option<String>,
    pub(crate) restored: Option<WithoutWeights>,
    /// The text that MIGraphX printed, which may have times.
    print: Option<Bytes>,
    pub(crate) program: Program,
    wording: Wording,
}

impl Opened {
    /// Where the file is, and what it is.
    pub fn file(&self) -> &FileInfo {
        &self.file
    }

    /// What the file holds.
    pub fn content(&self) -> Content {
        self.content
    }

    /// The EPContext node whose program this is, if the file is a model with such nodes.
    pub fn partition(&self) -> Option<&str> {
        self.partition.as_deref()
    }

    /// The times that the file brings with it, as a report of `migraphx-driver perf` does.
    pub fn own_times(&self) -> Result<Option<Trace>> {
        let timed = self.print.as_ref().filter(|print| !migraphx::times(&decode_text(print).text).is_empty());
        timed
            .map(|print| Trace::parse(print).map_err(|error| Error::from(error).about(&self.file.path)))
            .transpose()
    }

    /// Refuses to write a changed copy of what is no whole program, or to put one in the place of what held it.
    pub fn check_rewritable(&self, is_replaced: bool) -> Result<()> {
        let (category, reason) = match self.content {
            Content::File(_) if is_replaced && self.is_in_gzip => {
                (Category::Usage, "a file in gzip is not replaced; name another output".into())
            }
            Content::File(_) if is_replaced && self.partition.is_some() => {
                (Category::Usage, "a model is not replaced by its partition; name another output".into())
            }
            Content::File(_) => return Ok(()),
            other => (Category::Unsupported, not_whole(other, "written as a program file")),
        };
        Err(Error::new(category, reason).about(&self.file.path))
    }

    /// The program, record by record.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Whether it has free dimensions and was compiled before it was opened, so that sizes can only [narrow](Self::narrowed) it.
    pub fn takes_sizes(&self) -> bool {
        self.content != Content::File(FileKind::Onnx) && !self.program.facts().variables.is_empty()
    }

    /// The same with its free dimensions at these sizes, or in these narrower ranges, for showing. A name may be a
    /// glob, over which an exact one wins.
    pub fn narrowed(&self, dims: &[Variable]) -> Result<Self> {
        let variables = &self.program.facts().variables;
        let refuse = |reason| Err(Error::new(Category::Usage, reason).about(&self.file.path));
        let spell = |dim: &Variable| format!("{}={}", dim.name, dim.spell_range());
        if let Some(dim) =
            dims.iter().find(|dim| !variables.iter().any(|it| dim.name == it.name || dim.matches(&it.name)))
        {
            let free = variables.iter().take(MAX_LISTED).map(spell).collect::<Vec<_>>().join(", ");
            let more = if variables.len() > MAX_LISTED { " and more" } else { "" };
            return refuse(format!(
                "the program has no free dimension {}; it has {}{more}",
                dim.name,
                if free.is_empty() { "none" } else { &free }
            ));
        }
        let mut chosen = Vec::new();
        for (variable, dim) in variables.iter().filter_map(|it| Some((it, Variable::chosen(dims, &it.name)?)))
        {
            let (least, greatest) = (dim.least.max(variable.least), dim.greatest.min(variable.greatest));
            if least > greatest {
                return refuse(format!(
                    "{} is outside what the program was compiled for, {}",
                    self.wording.of(Setting::Dim, &spell(dim)),
                    spell(variable)
                ));
            }
            chosen.push(Variable::new(&variable.name, least, greatest));
        }
        let program = if chosen.is_empty() { self.program.clone() } else { self.program.narrowed(&chosen) };
        Ok(Self { program, ..self.clone() })
    }

    /// What answers questions about the program. Keep it for many, since it remembers what it has worked out.
    pub fn inspector(&self) -> Inspector {
        Inspector::new(self.program.clone()).with_wording(self.wording)
    }
}

/// Why something cannot be done with a print or a code object.
pub(crate) fn not_whole(content: Content, what: &str) -> String {
    format!("this is no whole program ({}), so it can be read but not {what}", content.describe(None))
}

impl Context {
    /// Opens a program, a MIGraphX file or print or a code object, or compiles a model or a text on the spot.
    pub fn open(&self, path: impl AsRef<Path>, options: &OpenOptions) -> Result<Opened> {
        self.open_source(self.identify(path)?, options)
    }

    /// As [`open`](Self::open), for a file that has been [identified](Self::identify).
    pub fn open_source(&self, mut source: Source, options: &OpenOptions) -> Result<Opened> {
        let path = &source.file.path.clone();
        self.enter_partition(&mut source, options).map_err(|error| error.about(path))?;
        let program = match self.stored(&mut source, options).map_err(|error| error.about(path))? {
            Some(program) => program,
            None if source.is_pipe => {
                let reason = "only a compiled program can come through a pipe; save a model as a file first";
                return Err(Error::new(Category::Invalid, reason).about(path));
            }
            None => Program::build(self.compile_source(&source, &options.compile)?)?,
        };
        Ok(self.opened(&source, program))
    }

    /// What a file holds, with nothing compiled: of a model that is the source graph alone, unless it has just
    /// one partition or one is named. The source keeps what was learnt of the file, even after a failure.
    pub fn read(&self, source: &mut Source, options: &OpenOptions) -> Result<Opened> {
        // Its constants stay as they are written, even if their file is gone.
        if source.content == Content::MigraphxDump && options.model.is_none() {
            return Ok(self.opened(source, Program::build(dump(&source.file, &source.contents)?)?));
        }
        self.enter_partition_if_clear(source, options)?;
        let program = match self.stored(source, options)? {
            Some(program) => program,
            None => Program::build(self.uncompiled(source, &options.compile.import)?)?,
        };
        Ok(self.opened(source, program))
    }

    pub(crate) fn opened(&self, source: &Source, program: Program) -> Opened {
        let Source { file, content, is_in_gzip, partition, restored, .. } = source.clone();
        let print = content.is_printed().then(|| source.contents.clone());
        Opened { file, content, is_in_gzip, partition, restored, print, program, wording: self.wording }
    }

    fn recovered(
        &self,
        file: &mut FileInfo,
        Recovered { builder, notices, .. }: Recovered,
    ) -> Result<Program> {
        self.note(file, notices);
        Ok(Program::build(builder)?)
    }

    /// The program that a file holds, if it is of a kind that does. Fills in the file's version.
    pub(crate) fn stored(&self, source: &mut Source, options: &OpenOptions) -> Result<Option<Program>> {
        let Source { file, content, contents, restored, .. } = source;
        let program = match *content {
            Content::File(FileKind::Mxray) => {
                let program = Program::parse(contents.clone())?;
                file.version = program.layout().map(|layout| layout.version);
                program
            }
            Content::File(FileKind::Mxr | FileKind::MxrJson) => {
                let opened = self.during("reading", |_| migraphx::read(contents))?;
                file.version = Some(opened.version);
                let misnamed =
                    migraphx::CacheName::of(&file.path).and_then(|name| name.against(opened.builder.facts()));
                self.note(file, opened.notices.into_iter().chain(misnamed));
                Program::build(opened.builder)?
            }
            Content::MigraphxDump => {
                let builder = dump(file, contents)?;
                self.recovered(file, migraphx::without_lost_data(builder))?
            }
            Content::CodeObject | Content::Bundle => self.recovered(file, code::read(contents)?)?,
            printed if printed.is_printed() => {
                let read = self.during("reading", |_| migraphx::read_print(&decode_text(contents).text))?;
                self.recovered(file, read)?
            }
            _ if options.model.is_some() => return Err(self.takes_no_model(", and this is none")),
            _ if options.weights.is_some() => return Err(self.takes_no_weights()),
            _ => return Ok(None),
        };
        let program = match &options.weights {
            Some(weights) => {
                *restored = program.facts().without_weights;
                self.with_weights(program, weights)?
            }
            None => program,
        };
        match &options.model {
            Some(model) => self.attach(&program, model).map(Some),
            None => Ok(Some(program)),
        }
    }

    /// What a model or a text holds. Fills in what the compiler would refuse.
    pub(crate) fn uncompiled(&self, source: &mut Source, options: &ImportOptions) -> Result<Builder> {
        if source.file.kind == FileKind::Text {
            return Ok(read_text(&source.file.path, &source.contents)?);
        }
        Ok(source_graph(self.sound_model(source, options)?).0)
    }

    /// The same for a model, as the compiler reads it.
    pub(crate) fn sound_model(&self, source: &mut Source, options: &ImportOptions) -> Result<Model> {
        let Source { file, contents, .. } = source;
        let mut model = open_model(&file.path, contents.clone(), &self.worded(options.clone()))?;
        model.damage.take().map_or(Ok(()), Err)?;
        file.unsupported = std::mem::take(&mut model.unsupported);
        Ok(model)
    }
}

/// A program that has a model's nodes but no instructions, and the model's constants.
pub(crate) fn source_graph(model: Model) -> (Builder, Vec<(TensorId, Array)>) {
    let mut builder = Builder::new(model.facts);
    builder.replace_source(model.entities, model.tensors);
    builder.add_module(Module::default());
    (builder, model.constants)
}

fn dump(file: &FileInfo, contents: &[u8]) -> Result<Builder> {
    Ok(migraphx::complete_dump(read_text(&file.path, contents)?)?)
}
