//! From a file to a program: import, passes, kernels.

use crate::imported::Imported;
use crate::onnx::Excerpt;
use crate::passes::{self, Fusion, Pass};
use crate::target::{Capabilities, Destination};
use crate::{DebugSource, Error, Options, Result, codegen, onnx, textual};
use mxray_format::model::{Array, Builder, EntityId};
use mxray_format::{Bytes, FileKind, map_unpacked};
use mxray_llvm::{Llvm, Target};
use std::path::Path;

const DEFAULT_GPU: &str = "gfx942";

/// A compiled program.
#[derive(Debug)]
#[non_exhaustive]
pub struct Built {
    /// The program, ready to be saved. Its weights may still lie in the model's mapping.
    pub builder: Builder,
    /// What the user should know, such as a dimension that was left unset.
    pub notices: Vec<String>,
}

/// Compiles an ONNX model or a program in the text form. `progress` is told how many of how many
/// code objects are done.
///
/// LLVM runs in worker processes, so `main` must call `mxray_llvm::serve_if_worker` first.
pub fn build(path: &Path, options: &Options, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<Built> {
    let recipe = Recipe::new(options)?;
    let unpacked = map_unpacked(path)?;
    let bytes = unpacked.damage.map_or(Ok(unpacked.bytes), |damage| Err(Error::Invalid(damage)))?;
    build_with(&recipe, (path, bytes), progress)
}

/// The same for contents that have been read. `path` names the model, and its external data is looked for beside that.
pub fn build_from(
    model: (&Path, Bytes),
    options: &Options,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<Built> {
    build_with(&Recipe::new(options)?, model, progress)
}

fn build_with(
    recipe: &Recipe,
    (path, bytes): (&Path, Bytes),
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<Built> {
    let options = recipe.options;
    let imported = if FileKind::of(&bytes) == FileKind::Text {
        let builder = textual::parse(path, &bytes)?;
        let ignored = "a text has its shapes and constants, so those that were given are ignored";
        let notices = Vec::from_iter(options.import.binds_an_input().then(|| ignored.into()));
        if recipe.pipeline.is_empty() {
            return Ok(Built { builder, notices });
        }
        Imported { notices, ..textual::import(builder)? }
    } else {
        onnx::import(path, bytes, &options.import)?
    };
    recipe.follow(imported, progress)
}

/// Makes a model of these nodes of the one that `path` holds as `bytes`.
///
/// What they read is found by programs that end where they begin, which `run` is to run on the inputs that the
/// options offer. `widened` gives an array in the type that it will be saved in.
pub fn cut<E: From<Error>>(
    model: (&Path, &Bytes),
    nodes: &[EntityId],
    options: &Options,
    mut run: impl FnMut(Builder) -> Result<Vec<Array>, E>,
    widened: fn(&Array) -> Array,
) -> Result<Excerpt, E> {
    let recipe = Recipe::new(options)?;
    let mut evaluate = |imported| run(recipe.follow(imported, &|_, _| {})?.builder);
    onnx::excerpt(model, nodes, &options.import, &mut evaluate, widened)
}

/// What the options ask for, checked before anything is read.
struct Recipe<'a> {
    options: &'a Options,
    fusion: Fusion,
    targets: Vec<Target>,
    pipeline: Vec<&'static Pass>,
    destinations: Vec<Destination>,
}

impl<'a> Recipe<'a> {
    fn new(options: &'a Options) -> Result<Self> {
        let store_all = options.no_fuse || options.unoptimized;
        let fusion = Fusion { across_nodes: !options.no_fuse, store_all, is_plain: options.plain_kernels };
        let (targets, pipeline) = (targets(options)?, pipeline(options, fusion)?);
        Ok(Self { options, fusion, destinations: destinations(&targets, options)?, targets, pipeline })
    }

    fn follow(&self, imported: Imported, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<Built> {
        let Self { options, fusion, targets, pipeline, destinations } = self;
        targets.iter().try_for_each(|target| Llvm::get()?.check_target(target))?;

        let Imported { mut graph, entities, tensors, mut facts, notices } = imported;
        pipeline.iter().try_for_each(|pass| pass.apply(&mut graph, *fusion))?;
        facts.producer = concat!("mxray ", env!("CARGO_PKG_VERSION")).into();
        facts.targets = targets.iter().map(|target| target.name().into()).collect();
        facts.options.extend(recorded(options));
        let mut builder = Builder::new(facts);
        builder.replace_source(entities, tensors);
        let numbering = graph.export(&mut builder);
        let kernels = codegen::schedule(&graph, &numbering, &mut builder, destinations, options);
        drop(graph);
        if !targets.is_empty() {
            codegen::generate(kernels, &mut builder, options, progress)?;
        }
        Ok(Built { builder, notices })
    }
}

/// The distinct targets, in the order asked for.
fn targets(options: &Options) -> Result<Vec<Target>> {
    let mut targets: Vec<Target> = Vec::new();
    for name in &options.targets {
        let target = Target::parse(name)?;
        if targets.iter().all(|other| other.name() != target.name()) {
            targets.push(target);
        }
    }
    Ok(targets)
}

/// A program without any target has the launches of the default GPU.
fn destinations(targets: &[Target], options: &Options) -> Result<Vec<Destination>> {
    let emulated = options.emulate.as_deref().map(Target::parse).transpose()?;
    if emulated.as_ref().is_some_and(|gpu| gpu.is_host() || !targets.iter().any(Target::is_host)) {
        return Err(Error::Usage(
            "to emulate a GPU's kernels, name that GPU and compile for the host".into(),
        ));
    }
    let destination = |target: &Target| {
        let emulated = emulated.clone().filter(|_| target.is_host());
        let is_plain = options.plain_kernels || options.unoptimized;
        let capabilities = if is_plain {
            Capabilities::PLAIN
        } else {
            Capabilities::of(emulated.as_ref().unwrap_or(target))
        };
        Destination { target: target.clone(), emulated, capabilities }
    };
    let default = [Target::parse(DEFAULT_GPU)?];
    Ok(if targets.is_empty() { &default } else { targets }.iter().map(destination).collect())
}

fn pipeline(options: &Options, fusion: Fusion) -> Result<Vec<&'static Pass>> {
    match &options.passes {
        None => Ok(passes::pipeline(fusion)),
        Some(names) if options.targets.is_empty() => names.iter().map(|name| passes::named(name)).collect(),
        Some(names) => passes::completed(names),
    }
}

/// The options that differ from the defaults, as the file records them.
fn recorded(options: &Options) -> impl Iterator<Item = (String, String)> {
    let set = |is_set: bool| is_set.then(|| "true".into());
    let values = [
        ("no-fuse", set(options.no_fuse)),
        ("plain-kernels", set(options.plain_kernels)),
        ("emulate", options.emulate.clone()),
        ("O0", set(options.unoptimized)),
        (
            "debug-source",
            (options.debug_source != DebugSource::default()).then(|| options.debug_source.name().into()),
        ),
        ("passes", options.passes.as_ref().map(|names| names.join(","))),
    ];
    values.into_iter().filter_map(|(name, value)| Some((name.into(), value?)))
}
