//! The flags for compiling, of `compile` and of every command that is handed a model.

use crate::{
    arrays::{self, NamedFile},
    failure::Result,
    output,
};
use mxray::{CompileOptions, DebugSource, ImportOptions};
use std::{collections::HashMap, sync::Once};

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
    fn import_options(&self) -> Result<ImportOptions> {
        // `diff` and `info` read several models with the same flags.
        static NOTED: Once = Once::new();
        NOTED.call_once(|| self.note_repeats());
        let mut import = ImportOptions::default();
        import.dims = self.dim.clone();
        import.shapes = self.shape.clone();
        arrays::read(&self.constants)?.into_iter().for_each(|(name, array)| import.bind(name, array));
        import.allow_unsupported = self.allow_unsupported;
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

    pub fn options(&self) -> Result<CompileOptions> {
        let mut options = CompileOptions::default();
        options.import = self.import_options()?;
        options.targets = self.arch.clone();
        options.no_fuse = self.no_fuse;
        options.unoptimized = self.level.as_deref() == Some("0");
        options.debug_source = match self.debug_source {
            Listing::Kernel => DebugSource::Kernel,
            Listing::Ir => DebugSource::Ir,
            Listing::Onnx => DebugSource::Onnx,
        };
        Ok(options)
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
