//! The model that a program was compiled from: attaching it, and asking whether it really was.

use crate::{
    context::Context,
    error::{Error, Result},
    open::Opened,
};
use mxray_compiler::{ImportOptions, open_model};
use mxray_format::{
    Bytes, Category, Content, Program, Setting, map_unpacked,
    model::{Dialect, Facts, Sizes, Variable},
};
use mxray_inspector::attach::{Comparison, Source};
use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

/// For how many sets of input shapes a model is kept.
const KEPT_READINGS: usize = 4;

/// An ONNX model, to [compare](Context::compare) any number of programs with.
pub struct Model {
    path: PathBuf,
    bytes: Bytes,
    options: ImportOptions,
    /// The inputs that have a dimension left open.
    open_inputs: Vec<String>,
    /// As it is, and with those inputs at some programs' shapes, the latest first.
    declared: Arc<Source>,
    shaped: Mutex<VecDeque<(Shapes, Arc<Source>)>>,
}

type Shapes = Vec<(String, Vec<u64>)>;

/// A program, and whether it was built from a model.
#[non_exhaustive]
pub struct Compared {
    /// With the model attached, if it is MIGraphX's and not another model's.
    pub opened: Opened,
    /// The answer.
    pub comparison: Comparison,
    /// What attaching had to say.
    pub notices: Vec<String>,
}

impl Context {
    /// A MIGraphX program with this model as its source graph. Nodes that it does not name are inferred.
    pub fn attach(&self, program: &Program, model: impl AsRef<Path>) -> Result<Program> {
        let (path, mut builder) = (model.as_ref(), program.to_builder()?);
        let notices = self.during("attaching the model", |_| {
            let source = self.shaped(&self.read_model(path, false)?, program.facts());
            if program.facts().dialect != Dialect::Migraphx {
                return Err(self.takes_no_model(
                    if program.entity_count() > 0 || program.layout().is_some() {
                        "; this one has its source graph inside"
                    } else {
                        ", and this is none"
                    },
                ));
            }
            Ok(Arc::unwrap_or_clone(source).attach_to(&mut builder)?)
        })?;
        notices.iter().for_each(|notice| self.notice(notice));
        Ok(Program::build(builder)?)
    }

    /// Reads a model, which must have all its weights.
    pub fn model(&self, path: impl AsRef<Path>) -> Result<Model> {
        self.during("reading the model", |_| self.read_model(path.as_ref(), true))
    }

    /// Whether a program of either format was built from a model, by its graph and its weights. `None` for a
    /// model, a text or a code object, which has nothing to compare.
    pub fn compare(&self, opened: &Opened, model: &Model) -> Result<Option<Compared>> {
        let (content, program) = (opened.content(), opened.program());
        if !content.holds_program() || matches!(content, Content::CodeObject | Content::Bundle) {
            return Ok(None);
        }
        let (mut opened, mut builder) = (opened.clone(), program.to_builder()?);
        let (comparison, notices) =
            self.during("comparing", |_| self.shaped(model, program.facts()).compare_with(&mut builder))?;
        if program.facts().dialect == Dialect::Migraphx {
            opened.program = Program::build(builder)?;
        }
        Ok(Some(Compared { opened, comparison, notices }))
    }

    pub(crate) fn takes_no_model(&self, reason: &str) -> Error {
        let setting = self.wording.name(Setting::Model);
        Error::new(Category::Usage, format_args!("{setting} is for MIGraphX's programs{reason}"))
    }

    fn read_model(&self, path: &Path, is_compared: bool) -> Result<Model> {
        let read = || {
            let unpacked = map_unpacked(path)?;
            let bytes =
                unpacked.damage.map_or(Ok(unpacked.bytes), |it| Err(Error::new(Category::Invalid, it)))?;
            let mut options = self.worded(ImportOptions::default());
            options.fold = is_compared;
            let mut model = open_model(path, bytes.clone(), &options)?;
            model.damage.take().filter(|_| is_compared).map_or(Ok(()), Err)?;
            let open = model.facts.inputs.iter().filter(|(_, shape)| shape.spelling().is_some());
            let open_inputs = open.map(|(name, _)| name.clone()).collect();
            Ok(Model {
                path: path.into(),
                bytes,
                options,
                open_inputs,
                declared: source(model).into(),
                shaped: Mutex::default(),
            })
        };
        read().map_err(|error: Error| error.about(path))
    }

    /// A model with the program's extents for the dimensions that it leaves open. A free one is as small as it can be
    /// without being 0.
    fn shaped(&self, model: &Model, program: &Facts) -> Arc<Source> {
        let fixed = program
            .inputs
            .iter()
            .filter(|(name, it)| it.spelling().is_none() && model.open_inputs.contains(name));
        let mut options = model.options.clone();
        let mut sizes = Sizes::default();
        for Variable { name, least, .. } in &program.variables {
            sizes.set(name, *least.max(&1)..=*least.max(&1));
        }
        options.shapes =
            fixed.map(|(name, shape)| (name.clone(), sizes.settle_shape(shape).extents().into())).collect();
        options.shapes.sort();
        let kept = || model.shaped.lock().unwrap_or_else(PoisonError::into_inner);
        if options.shapes.is_empty() {
            return model.declared.clone();
        } else if let Some((_, source)) = kept().iter().find(|(shapes, _)| *shapes == options.shapes) {
            return source.clone();
        }
        let shaped = match open_model(&model.path, model.bytes.clone(), &options) {
            Ok(shaped) => Arc::new(source(shaped).beside(&model.declared)),
            Err(error) => {
                let name = model.path.file_name().unwrap_or_default().display();
                self.notice(format_args!("the model {name} may not fit this program: {error}"));
                model.declared.clone()
            }
        };
        let mut kept = kept();
        kept.push_front((options.shapes, shaped.clone()));
        kept.truncate(KEPT_READINGS);
        shaped
    }
}

fn source(model: mxray_compiler::Model) -> Source {
    Source::new(model.facts, model.entities, model.tensors, model.constants).with_folded(model.folded)
}
