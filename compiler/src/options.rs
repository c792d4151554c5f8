//! What the user can ask of the compiler.

use mxray_format::model::{Array, Variable};
use std::ops::RangeInclusive;

/// How to read a model's inputs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Values of symbolic dimensions. A name may be a glob of `*` and `?`, over which an exact one wins.
    pub dims: Vec<(String, u64)>,
    /// Shapes of graph inputs.
    pub shapes: Vec<(String, Vec<u64>)>,
    /// The first release's form of [`bind`](Self::bind).
    #[allow(clippy::disallowed_types)]
    pub constants: Vec<(String, mxray_format::Array)>,
    /// The first release's form of [`offer`](Self::offer).
    #[allow(clippy::disallowed_types)]
    pub samples: Vec<(String, mxray_format::Array)>,
    /// Whether to keep unsupported nodes as opaque instructions.
    pub allow_unsupported: bool,
    /// When a model is only read: also work out [what follows from its constants](crate::Model::folded).
    pub fold: bool,
    /// How messages name these options.
    pub wording: Wording,
    /// Whether the program is for other values than those [offered](Self::offer) too. It then computes each shape that
    /// they decide when it runs, as it does once a dimension is free.
    pub inputs_vary: bool,
    /// Whether the program is wanted for running, so that one with opaque instructions is not suggested.
    pub is_to_run: bool,
    /// Whether a dimension that nothing sets is free from 0 on. Otherwise it is 1, with a notice. A model that
    /// needs more to be known while compiling then gives [`Error::Usage`](crate::Error::Usage).
    pub frees_unset: bool,
    pub(crate) literals: Vec<(String, String)>,
    pub(crate) dim_ranges: Vec<Variable>,
    pub(crate) shape_ranges: Vec<(String, Vec<RangeInclusive<u64>>)>,
    pub(crate) bound: Vec<(String, Array)>,
    pub(crate) offered: Vec<(String, Array)>,
}

impl ImportOptions {
    /// Leaves a dimension for each run to decide, unless the range has one value. It ends at [`Variable::LIMIT`] at
    /// the latest. This counts as coming after all of [`dims`](Self::dims).
    pub fn dim_range(&mut self, name: impl Into<String>, range: RangeInclusive<u64>) {
        self.dim_ranges.push(Variable::new(name, *range.start(), *range.end()));
    }

    /// The same for each axis of an input, named or not.
    pub fn shape_range(&mut self, input: impl Into<String>, axes: Vec<RangeInclusive<u64>>) {
        self.shape_ranges.push((input.into(), axes));
    }

    pub(crate) fn dim_settings(&self) -> Vec<Variable> {
        let fixed = self.dims.iter().map(|(name, extent)| Variable::new(name, *extent, *extent));
        fixed.chain(self.dim_ranges.iter().cloned()).collect()
    }

    pub(crate) fn shape_settings(&self) -> Vec<(String, Vec<RangeInclusive<u64>>)> {
        let fixed =
            |(input, dims): &(String, Vec<u64>)| (input.clone(), dims.iter().map(|&dim| dim..=dim).collect());
        self.shapes.iter().map(fixed).chain(self.shape_ranges.iter().cloned()).collect()
    }

    /// Binds a graph input as a constant.
    pub fn bind(&mut self, input: impl Into<String>, value: Array) {
        self.bound.push((input.into(), value));
    }

    /// Gives an input that the program is about to run on. It sets the lengths that are not free, and is bound as a
    /// constant only where its value decides a shape or an axis.
    pub fn offer(&mut self, input: impl Into<String>, value: Array) {
        self.offered.push((input.into(), value));
    }

    /// Binds an input to a value in words, such as `true` or `1,3,224`, which takes the input's type and shape.
    pub fn bind_literal(&mut self, input: impl Into<String>, value: impl Into<String>) {
        self.literals.push((input.into(), value.into()));
    }

    pub(crate) fn constants(&self) -> Vec<(String, Array)> {
        both_forms(&self.constants, &self.bound)
    }

    pub(crate) fn samples(&self) -> Vec<(String, Array)> {
        both_forms(&self.samples, &self.offered)
    }

    /// Whether a dimension, a shape or a constant has been given.
    pub fn binds_an_input(&self) -> bool {
        !(self.dim_settings().is_empty()
            && self.shape_settings().is_empty()
            && self.constants().is_empty()
            && self.literals.is_empty())
    }

    pub(crate) fn names_an_input(&self) -> bool {
        self.binds_an_input() || !self.samples().is_empty()
    }
}

fn both_forms(
    first: &[(String, impl Clone + Into<Array>)],
    current: &[(String, Array)],
) -> Vec<(String, Array)> {
    first
        .iter()
        .map(|(name, array)| (name.clone(), array.clone().into()))
        .chain(current.iter().cloned())
        .collect()
}

/// An option that a message may ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// [`ImportOptions::dims`]. A value reads `batch=4`.
    Dim,
    /// [`ImportOptions::shapes`]. A value reads `pixels=1x3x224x224`.
    Shape,
    /// [`ImportOptions::bind`]. A value is the input's name.
    Constant,
    /// [`ImportOptions::offer`].
    Sample,
    /// [`ImportOptions::allow_unsupported`].
    AllowUnsupported,
}

impl From<Setting> for mxray_format::Setting {
    fn from(setting: Setting) -> Self {
        match setting {
            Setting::Dim => Self::Dim,
            Setting::Shape => Self::Shape,
            Setting::Constant => Self::Constant,
            Setting::Sample => Self::Sample,
            Setting::AllowUnsupported => Self::AllowUnsupported,
        }
    }
}

/// How the caller's users give an option, be that a flag or a keyword. The default names the Rust items.
#[derive(Clone, Copy, Debug)]
pub struct Wording(fn(Setting, Option<&str>) -> String);

impl Wording {
    /// `spell` gives a setting's name or, with a value, what sets it to that.
    pub fn new(spell: fn(Setting, Option<&str>) -> String) -> Self {
        Self(spell)
    }

    pub(crate) fn name(self, setting: Setting) -> String {
        self.0(setting, None)
    }

    pub(crate) fn of(self, setting: Setting, value: &str) -> String {
        self.0(setting, Some(value))
    }
}

impl Default for Wording {
    fn default() -> Self {
        Self(|setting, value| {
            let name = match setting {
                Setting::Dim => "dims",
                Setting::Shape => "shapes",
                Setting::Constant => "bind",
                Setting::Sample => "offer",
                Setting::AllowUnsupported => "allow_unsupported",
            };
            value.map_or_else(|| format!("`{name}`"), |value| format!("`{name}` ({value})"))
        })
    }
}

/// How to compile.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How to read the model's inputs.
    pub import: ImportOptions,
    /// `gfx942`, `host` and the like. With none, LLVM is not needed and kernels get no code.
    pub targets: Vec<String>,
    /// Whether to give each node kernels of its own, and store every tensor.
    pub no_fuse: bool,
    /// Whether to store every tensor and turn LLVM's optimiser off. A kernel may still do the work
    /// of several nodes, so that a debugger can step through them.
    pub unoptimized: bool,
    /// Whether to use only the simplest kernels, the same on every target: no matrix instructions, no steps across the lanes of
    /// a wave, no fused attention and no split sums.
    pub plain_kernels: bool,
    /// A GPU whose schedules the host's code is to follow, with each lane's part in them. It is slow, and serves to check them.
    pub emulate: Option<String>,
    /// What DWARF lines point at.
    pub debug_source: DebugSource,
    /// The passes to run in place of the usual ones. With targets, `fuse` and `memory` follow.
    pub passes: Option<Vec<String>>,
}

/// A listing for DWARF lines to point at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DebugSource {
    /// The kernels' bodies. Only at this level can dispatches share a kernel.
    #[default]
    Kernel,
    /// The optimised program.
    Ir,
    /// The model, one node a line.
    Onnx,
}

impl DebugSource {
    /// The word for it on the command line and in a listing's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Ir => "ir",
            Self::Onnx => "onnx",
        }
    }
}
