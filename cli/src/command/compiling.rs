//! The flags for compiling, of `compile` and of every command that is handed a model.

use crate::command::{arrays::NamedFile, failure::Result, output};
use mxray::{CompileOptions, DebugSource, ImportOptions, model::Variable};
use std::{collections::HashMap, ops::RangeInclusive, sync::Once};

/// The flags of `compile`, which every command that takes a `FILE` shares.
#[derive(clap::Args, Clone, Default)]
pub struct CompileFlags {
    /// The target to show, or to compile a model for: gfx942, gfx1100, host and so on
    #[arg(long, value_name = "TARGET", value_delimiter = ',')]
    pub arch: Vec<String>,
    /// A symbolic dimension, or a glob of them: N fixes it, and MIN..MAX or MIN.. leaves it free. One that is
    /// not set becomes 1. For a compiled program: the size to show a free one at
    #[arg(long, value_name = "NAME=N|MIN..[MAX]", value_parser = dimension, help_heading = HEADING)]
    pub dim: Vec<Variable>,
    /// The shape of an input, such as image=1x3x224x224 or image=1..8x3x224x224
    #[arg(long, value_name = "INPUT=DIMS", value_parser = shape, help_heading = HEADING)]
    shape: Vec<(String, Vec<RangeInclusive<u64>>)>,
    /// Bind an input to a constant, from a .npy or .pb file or a literal such as true or 1,3,224
    #[arg(long = "const", value_name = "INPUT=FILE|VALUE", help_heading = HEADING)]
    constants: Vec<NamedFile>,
    /// Give each node kernels of its own, and store every tensor
    #[arg(long, help_heading = HEADING)]
    no_fuse: bool,
    /// With 0, store every tensor and turn LLVM's optimiser off, so that a debugger sees it all
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0", "2"], help_heading = HEADING)]
    level: Option<String>,
    /// Use the simplest kernels: no matrix cores, steps across lanes, fused attention or split sums
    #[arg(long, help_heading = HEADING)]
    plain_kernels: bool,
    /// Have the host's code follow this GPU's schedules, lane by lane, to check them without one
    #[arg(long, value_name = "GPU", conflicts_with = "plain_kernels", help_heading = HEADING)]
    emulate: Option<String>,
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
        self.dim.iter().for_each(|dim| import.dim_range(&dim.name, dim.least..=dim.greatest));
        self.shape.iter().for_each(|(input, axes)| import.shape_range(input, axes.clone()));
        let last: HashMap<_, _> = self.constants.iter().map(|file| (&file.name, file)).collect();
        for file in self.constants.iter().filter(|&file| std::ptr::eq(last[&file.name], file)) {
            match file.literal() {
                Some(literal) => import.bind_literal(&file.name, literal),
                None => import.bind(&file.name, mxray::read_array_named(&file.path, &file.name)?),
            }
        }
        import.allow_unsupported = self.allow_unsupported;
        Ok(import)
    }

    fn note_repeats(&self) {
        let axis =
            |range: &RangeInclusive<u64>| Variable::new("", *range.start(), *range.end()).spell_range();
        let spell = |axes: &[_]| axes.iter().map(axis).collect::<Vec<_>>().join("x");
        note_overridden("--dim", self.dim.iter().map(|dim| (&dim.name, dim.spell_range())));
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
        let picks_kernels = self.no_fuse || self.plain_kernels || self.emulate.is_some();
        binds_inputs || picks_kernels || self.level.is_some() || !matches!(self.debug_source, Listing::Kernel)
    }

    pub fn options(&self) -> Result<CompileOptions> {
        let mut options = CompileOptions::default();
        options.import = self.import_options()?;
        options.targets = self.arch.clone();
        options.no_fuse = self.no_fuse;
        options.plain_kernels = self.plain_kernels;
        options.emulate = self.emulate.clone();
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

fn dimension(text: &str) -> std::result::Result<Variable, &'static str> {
    let (name, value) = text.rsplit_once('=').ok_or("expected NAME=N or NAME=MIN..MAX")?;
    let range = range(value)
        .ok_or("the value must be a whole number, 0 or more, or a range such as 1..512 or 1..")?;
    Ok(Variable::new(name, *range.start(), *range.end()))
}

fn shape(text: &str) -> std::result::Result<(String, Vec<RangeInclusive<u64>>), &'static str> {
    let (name, dims) = text.rsplit_once('=').ok_or("expected INPUT=1x3x224x224")?;
    let axes = dims.split(['x', 'X', ',']).filter(|_| !dims.is_empty()).map(range);
    Ok((
        name.into(),
        axes.collect::<Option<_>>().ok_or("expected whole numbers or ranges, as in 1..8x3x224x224")?,
    ))
}

fn range(text: &str) -> Option<RangeInclusive<u64>> {
    let (least, greatest) = text.split_once("..").unwrap_or((text, text));
    let greatest = if greatest.trim().is_empty() { Variable::LIMIT } else { greatest.trim().parse().ok()? };
    Some(least.trim().parse().ok()?..=greatest)
}
