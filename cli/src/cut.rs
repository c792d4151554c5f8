//! Cutting some nodes out of a model, with their weights and the values that a run gives them.

use crate::{
    context::Context,
    devices::DeviceKind,
    error::{Error, Result},
    open::source_graph,
    source::Source,
};
use mxray_compiler::{ImportOptions, Options, open_model};
use mxray_format::{
    Bytes, Category, Content, FileKind, Program, inputs,
    model::{Array, Builder, Facts},
    read_through, write_file,
};
use mxray_inspector::{Inspector, query::CutOutline};
use mxray_runtime::{
    Device,
    arrays::widened,
    npz,
    run::{self, Run},
};
use std::{
    io::Write,
    path::{Path, PathBuf},
};

/// What to cut, and the run to take its inputs from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CutOptions {
    /// Each is a name, an `OpType#id`, a tensor's name or a glob.
    pub nodes: Vec<String>,
    /// The whole model's. Those that the nodes do not depend on may be left out.
    pub inputs: Vec<(String, Array)>,
    /// Where to run what comes before the nodes.
    pub device: DeviceKind,
    /// How to compile that. Its target is the device's.
    pub compile: Options,
    /// It decides the values of random operators.
    pub seed: u64,
}

/// A model to take any number of cuts from.
pub struct Cutter {
    context: Context,
    source: Source,
    inspector: Inspector,
}

/// Some nodes as a model of their own, with its inputs. Nothing is written yet.
#[derive(Debug)]
pub struct Cut {
    model: Vec<Bytes>,
    inputs: Vec<(String, Array)>,
    outline: CutOutline,
}

impl Context {
    /// Reads an ONNX model to [cut](Cutter::cut). It may have nodes that cannot be compiled, or are invalid.
    pub fn cutter(&self, path: impl AsRef<Path>) -> Result<Cutter> {
        let path = path.as_ref();
        let source = self.identify(path)?;
        if source.content.holds_program() || source.content == Content::File(FileKind::Text) {
            let reason = format!(
                "only an ONNX model can be cut, and this is none ({})",
                source.content.describe(None)
            );
            return Err(Error::new(Category::Usage, reason).about(path));
        }
        let model = open_model(path, source.contents.clone(), &self.worded(ImportOptions::default()));
        let (builder, _) = source_graph(model.map_err(|error| Error::from(error).about(path))?);
        let inspector = self.opened(&source, Program::build(builder)?).inspector();
        Ok(Cutter { context: self.clone(), source, inspector })
    }
}

impl Cutter {
    /// The whole model's inputs and outputs.
    pub fn facts(&self) -> &Facts {
        self.inspector.program().facts()
    }

    /// Runs the model as far as the nodes, which themselves do not run.
    pub fn cut(&self, options: &CutOptions) -> Result<Cut> {
        let (context, path) = (&self.context, &self.source.file.path);
        let mut nodes = Vec::new();
        for query in &options.nodes {
            nodes.extend(self.inspector.find_nodes(query)?);
        }
        let devices = context.devices(options.device, None)?;
        let device =
            devices.first().ok_or_else(|| Error::new(Category::Usage, "there is no device to run on"))?;
        let mut compile = options.compile.clone();
        (compile.targets, compile.import) = (vec![device.target().into()], context.worded(compile.import));
        options.inputs.iter().for_each(|(name, array)| compile.import.offer(name, array.clone()));
        let excerpt = context.during("running the model as far as the cut", |_| {
            let run = |builder| self.outputs_of(builder, device, options);
            mxray_compiler::cut((path, &self.source.contents), &nodes, &compile, run, widened)
        });
        let excerpt = excerpt.map_err(|error| error.about(path))?;
        excerpt.notices.iter().for_each(|notice| context.notice(notice));

        let mut outline = CutOutline::default();
        let symbols = excerpt.nodes.iter().map(|&id| self.inspector.program().symbol(id));
        outline.nodes = symbols.collect::<Result<_, _>>()?;
        outline.inputs =
            excerpt.inputs.iter().map(|(name, array)| (name.clone(), array.shape.clone())).collect();
        (outline.weights, outline.outputs) = (excerpt.weights, excerpt.outputs);
        Ok(Cut { model: excerpt.model, inputs: excerpt.inputs, outline })
    }

    fn outputs_of(&self, builder: Builder, device: &Device, options: &CutOptions) -> Result<Vec<Array>> {
        let program = Program::build(builder)?;
        let is_taken = |name: &str| program.facts().inputs.iter().any(|input| input.0 == name);
        let inputs: Vec<_> = options.inputs.iter().filter(|input| is_taken(&input.0)).cloned().collect();
        let mut settings = run::Options::default();
        settings.seed = options.seed;
        let outputs = Run::load(&program, device, &inputs, settings).and_then(|mut run| run.outputs());
        outputs.map_err(|error| Error::of_run(error, self.context.wording))
    }
}

impl Cut {
    /// Its nodes and tensors, by name.
    pub fn outline(&self) -> &CutOutline {
        &self.outline
    }

    /// Its inputs as they were in the run.
    pub fn inputs(&self) -> &[(String, Array)] {
        &self.inputs
    }

    /// Writes `model.onnx` and `inputs.npz` into a folder, which is made if it is missing. Gives each one's path and length.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<[(PathBuf, u64); 2]> {
        let folder = folder.as_ref();
        let [model, arrays] = ["model.onnx", "inputs.npz"].map(|name| folder.join(name));
        inputs::check_output(&model).and(inputs::check_output(&arrays))?;
        std::fs::create_dir_all(folder).map_err(|error| {
            Error::new(Category::Output, format_args!("cannot create {}: {error}", folder.display()))
        })?;
        write_file(&model, |out| {
            Ok(self.model.iter().try_for_each(|piece| read_through(piece, || out.write_all(piece)))?)
        })?;
        npz::write(&self.inputs, &arrays)?;
        Ok([model, arrays].map(|path| {
            let length = path.metadata().map_or(0, |file| file.len());
            (path, length)
        }))
    }
}
