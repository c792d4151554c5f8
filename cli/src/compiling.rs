//! Compiling an ONNX model, for `compile` and for every command that is handed one.

use crate::{
    arrays::{self, NamedFile},
    failure::{Failure, Result, Status},
    gpus, output,
    progress::Progress,
};
use mxray_compiler::{DebugSource, ImportOptions, Options, Setting, Wording};
use mxray_format::{Array, Draft, Program};
use std::{collections::HashMap, path::Path, sync::Once};

/// What to compile for on a machine without a GPU.
const DEFAULT_TARGETS: [&str; 2] = ["gfx942", "host"];

/// The flags of `compile`, which every command that takes a `FILE` shares.
#[derive(clap::Args, Clone, Default)]
pub struct CompileFlags {
    /// The target to show, or to compile a model for: gfx942, gfx1100, host and so on
    #[arg(long, value_name = "TARGET", value_delimiter = ',')]
    pub arch: Vec<String>,
    /// The value of a symbolic dimension; one that is left unset becomes 1
    #[arg(long, value_name = "NAME=N", value_parser = dimension, help_heading = HEADING)]
    dim: Vec<(String, u64)>,
    /// The shape of an input, such as image=1x3x224x224
    #[arg(long, value_name = "INPUT=DIMS", value_parser = shape, help_heading = HEADING)]
    shape: Vec<(String, Vec<u64>)>,
    /// Bind an input to a constant, from a .npy or .pb file
    #[arg(long = "const", value_name = "INPUT=FILE", help_heading = HEADING)]
    constants: Vec<NamedFile>,
    /// Give each node kernels of its own, and store every tensor
    #[arg(long, help_heading = HEADING)]
    no_fuse: bool,
    /// With 0, store every tensor and turn LLVM's optimiser off, so that a debugger sees it all
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0", "2"], help_heading = HEADING)]
    level: Option<String>,
    /// The listing that DWARF lines point at
    #[arg(long, value_name = "LISTING", value_enum, default_value_t, help_heading = HEADING)]
    debug_source: Listing,
    /// Keep unsupported nodes as opaque instructions; the program can be inspected but not run
    #[arg(long, help_heading = HEADING)]
    allow_unsupported: bool,
    /// What to compile for without `--arch`: the device that the program is about to run on.
    #[arg(skip)]
    pub default_arch: Option<String>,
    /// The inputs that the program is about to run on.
    #[arg(skip)]
    pub samples: Vec<(String, Array)>,
}

const HEADING: &str = "Compiling a model";

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Listing {
    /// The kernels' bodies; only then can dispatches share a kernel
    #[default]
    Kernel,
    /// The optimised program
    Ir,
    /// The model, one node a line
    Onnx,
}

impl CompileFlags {
    pub fn import_options(&self) -> Result<ImportOptions> {
        // `diff` and `info` read several models with the same flags.
        static NOTED: Once = Once::new();
        NOTED.call_once(|| self.note_repeats());
        let mut import = ImportOptions::default();
        import.dims = self.dim.clone();
        import.shapes = self.shape.clone();
        import.constants = arrays::read(&self.constants)?;
        import.samples = self.samples.clone();
        import.allow_unsupported = self.allow_unsupported;
        import.wording = Wording::new(flag);
        Ok(import)
    }

    fn note_repeats(&self) {
        let spell = |dims: &[u64]| dims.iter().map(u64::to_string).collect::<Vec<_>>().join("x");
        note_overridden("--dim", self.dim.iter().map(|(name, extent)| (name, extent.to_string())));
        note_overridden("--shape", self.shape.iter().map(|(name, dims)| (name, spell(dims))));
        note_overridden(
            "--const",
            self.constants.iter().map(|file| (&file.name, file.path.display().to_string())),
        );
    }

    /// Whether `--const` binds this input.
    pub fn binds(&self, input: &str) -> bool {
        self.constants.iter().any(|file| file.name == input)
    }

    /// Whether a flag was given that means nothing for a program that is compiled already.
    pub fn changes_the_program(&self) -> bool {
        let binds_inputs = !(self.dim.is_empty() && self.shape.is_empty() && self.constants.is_empty());
        binds_inputs || self.no_fuse || self.level.is_some() || !matches!(self.debug_source, Listing::Kernel)
    }

    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        options.import = self.import_options()?;
        options.targets = self.targets();
        options.no_fuse = self.no_fuse;
        options.unoptimized = self.level.as_deref() == Some("0");
        options.debug_source = match self.debug_source {
            Listing::Kernel => DebugSource::Kernel,
            Listing::Ir => DebugSource::Ir,
            Listing::Onnx => DebugSource::Onnx,
        };
        Ok(options)
    }

    fn targets(&self) -> Vec<String> {
        if !self.arch.is_empty() {
            return self.arch.clone();
        }
        let installed = || gpus::if_any().first().map(|gpu| gpu.target().to_string());
        match self.default_arch.clone().or_else(installed) {
            Some(target) => vec![target],
            None => DEFAULT_TARGETS.map(String::from).into(),
        }
    }
}

/// The last value for a name wins, so that a script can override its own defaults.
fn note_overridden<'a>(flag: &str, settings: impl Iterator<Item = (&'a String, String)>) {
    let mut values = HashMap::new();
    for (name, value) in settings {
        if let Some(earlier) = values.insert(name, value.clone()).filter(|earlier| *earlier != value) {
            output::notice(format_args!(
                "{flag} {name} is given twice: {name}={value} overrides {name}={earlier}"
            ));
        }
    }
}

/// Compiles the model at `path` into a program in memory.
pub fn compile(path: &Path, flags: &CompileFlags, progress: &Progress) -> Result<Program> {
    Ok(Program::from_draft(draft(path, &flags.options()?, progress)?)?)
}

/// Compiles a model or a text, and passes the compiler's notices on.
pub fn draft(path: &Path, options: &Options, progress: &Progress) -> Result<Draft> {
    let compiled = mxray_compiler::compile(path, options, &|done, total| progress.advance(done, total));
    let compiled = compiled.map_err(|error| Failure::from(error).about(path))?;
    compiled.notices.iter().for_each(output::notice);
    Ok(compiled.draft)
}

impl From<mxray_compiler::Error> for Failure {
    fn from(error: mxray_compiler::Error) -> Self {
        use mxray_compiler::Error;
        let status = match error {
            Error::Format(error) => return error.into(),
            Error::Invalid(_) => Status::Invalid,
            Error::Unsupported(_) => Status::Unsupported,
            Error::Llvm(ref error) if error.is_unsupported() => Status::Unsupported,
            Error::Usage(_) => Status::Usage,
            _ => Status::Other,
        };
        Self::new(status, error)
    }
}

fn dimension(text: &str) -> std::result::Result<(String, u64), &'static str> {
    let (name, value) = text.rsplit_once('=').ok_or("expected NAME=N")?;
    Ok((name.into(), value.trim().parse().map_err(|_| "the value must be a whole number, 0 or more")?))
}

fn shape(text: &str) -> std::result::Result<(String, Vec<u64>), &'static str> {
    let (name, dims) = text.rsplit_once('=').ok_or("expected INPUT=1x3x224x224")?;
    let extents = dims.split(['x', 'X', ',']).filter(|_| !dims.is_empty()).map(|dim| dim.trim().parse());
    let dims = extents
        .collect::<std::result::Result<_, _>>()
        .map_err(|_| "expected whole numbers, as in 1x3x224x224")?;
    Ok((name.into(), dims))
}

/// The flag that gives one of the compiler's settings.
fn flag(setting: Setting, value: Option<&str>) -> String {
    let (name, placeholder) = match setting {
        Setting::Dim => ("--dim", ""),
        Setting::Shape => ("--shape", ""),
        Setting::Constant => ("--const", "=FILE.npy"),
        Setting::Sample => ("--input", "=FILE.npy"),
        Setting::AllowUnsupported => ("--allow-unsupported", ""),
        _ => ("an option", ""),
    };
    value.map_or_else(|| name.into(), |value| format!("{name} {value}{placeholder}"))
}
