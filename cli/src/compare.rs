//! Compares two builds of a model, or one with tensors that were saved.

use crate::{
    context::Context,
    devices::DeviceKind,
    error::{Error, Result},
    load::Runnable,
    open::OpenOptions,
    source::Source,
};
use mxray_format::{Category, map_file, model::Array};
use mxray_inspector::Inspector;
use mxray_runtime::{
    References, arrays, npz,
    run::{Comparison, Options, Stop},
};
use std::{collections::HashSet, num::NonZeroUsize, path::Path};

/// How to compare.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompareOptions {
    /// How to open or compile the reference. Where any device will do, it runs on the host if it can.
    pub reference: Side,
    /// The same for the candidate, which runs on a GPU if it can.
    pub candidate: Side,
    /// What an [error](mxray_runtime::run::Difference::error) may be. The default suits each tensor's type.
    pub tolerance: Option<f64>,
    /// The candidate's nodes to leave out, by their names, their tensors' or globs. What they get wrong is still not blamed on
    /// others.
    pub ignore: Vec<String>,
    /// How many threads run kernels on the host; by default one for each core.
    pub threads: Option<NonZeroUsize>,
    /// It decides the random numbers of both.
    pub seed: u64,
}

/// One side of a comparison.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Side {
    /// How to open or compile it.
    pub open: OpenOptions,
    /// Where to run it.
    pub device: DeviceKind,
}

/// What a candidate is held against.
#[derive(Clone)]
#[non_exhaustive]
pub enum Reference {
    /// A model or a program, which runs beside it.
    Source(Source),
    /// What another runtime computed.
    Tensors(References),
}

impl Context {
    /// Runs a candidate beside its reference, each a model or a program, and compares all their tensors. The reference may also
    /// be [`References`]. Each side takes the inputs that it has, with floats rounded to its types. The inspector is the
    /// candidate's.
    ///
    /// **This executes the machine code in both files.**
    pub fn compare_runs(
        &self,
        reference: impl AsRef<Path>,
        candidate: impl AsRef<Path>,
        inputs: &[(String, Array)],
        options: &CompareOptions,
    ) -> Result<(Inspector, Comparison)> {
        let (reference, candidate) = (reference.as_ref(), candidate.as_ref());
        if holds_tensors(candidate) {
            return Err(Error::new(
                Category::Usage,
                "only the reference, which comes first, can be saved tensors",
            )
            .about(candidate));
        }
        let candidate = self.identify(candidate).map_err(|error| error.about(candidate))?;
        self.compare_sources(self.reference(reference)?, candidate, inputs, options)
    }

    /// The reference that a file or a folder holds.
    pub fn reference(&self, path: impl AsRef<Path>) -> Result<Reference> {
        let path = path.as_ref();
        Ok(match holds_tensors(path) {
            true => Reference::Tensors(References::open(path, None)?),
            false => Reference::Source(self.identify(path).map_err(|error| error.about(path))?),
        })
    }

    /// As [`compare_runs`](Self::compare_runs), for sides that have been identified.
    pub fn compare_sources(
        &self,
        reference: Reference,
        candidate: Source,
        inputs: &[(String, Array)],
        options: &CompareOptions,
    ) -> Result<(Inspector, Comparison)> {
        let mut run = Options::default();
        (run.seed, run.tolerance) = (options.seed, options.tolerance);
        let mut unused = HashSet::from_iter(inputs.iter().map(|input| input.0.clone()));
        let mut prepare = |source: Source, side: &Side, is_reference: bool| {
            let path = source.file.path.clone();
            self.prepare_side(source, side, is_reference, options.threads, inputs, &mut unused)
                .map_err(|error| error.about(&path))
        };
        let ours = prepare(candidate, &options.candidate, false)?;
        let theirs = match reference {
            Reference::Source(source) => Some(prepare(source, &options.reference, true)?),
            Reference::Tensors(tensors) => {
                run.references = Some(tensors);
                None
            }
        };
        if let Some((name, _)) = inputs.iter().find(|input| unused.contains(&input.0)) {
            return Err(Error::new(Category::Usage, format!("neither side has an input {name}")));
        }
        let inspector = ours.opened().inspector();
        let ignored =
            options.ignore.iter().map(|glob| inspector.find_nodes(glob)).collect::<Result<Vec<_>, _>>()?;
        if let Some(theirs) = &theirs {
            self.status(match [theirs.device(), ours.device()].map(ToString::to_string) {
                [theirs, ours] if theirs == ours => format!("both sides run on {ours}"),
                [theirs, ours] => format!("the reference runs on {theirs}, and the candidate on {ours}"),
            });
        }
        let start = |side: &Runnable| {
            side.start(run.clone()).map_err(|error| error.about(&side.opened().file().path))
        };
        let (theirs, mut run) = (theirs.as_ref().map(start).transpose()?, start(&ours)?);
        theirs.into_iter().try_for_each(|theirs| run.compare_with(theirs))?;
        let Stop::Compared(mut comparison) = self.during("comparing", |_| run.resume(|_| false))? else {
            unreachable!("a run without other checks stops at its comparison")
        };
        let ignored = HashSet::<_>::from_iter(ignored.into_iter().flatten());
        // An output's name means the output, and not the node that makes it.
        let program = inspector.program();
        let outputs = ignored.iter().filter(|entity| entity.0 >= program.node_count());
        let outputs = outputs.map(|&it| Ok(program.get(it)?.name)).collect::<Result<HashSet<_>>>()?;
        let is_ignored = |tensor| {
            inspector.maker(tensor).is_ok_and(|(_, node)| node.is_some_and(|it| ignored.contains(&it)))
                || program.get(tensor).is_ok_and(|it| outputs.contains(&it.name))
        };
        comparison.tensors.retain(|it| !is_ignored(it.tensor));
        Ok((inspector.with_target(run.target()).unwrap_or(inspector), comparison))
    }

    /// Takes the names of its inputs from `unused`.
    fn prepare_side(
        &self,
        source: Source,
        side: &Side,
        is_reference: bool,
        threads: Option<NonZeroUsize>,
        inputs: &[(String, Array)],
        unused: &mut HashSet<String>,
    ) -> Result<Runnable> {
        let mut devices = self.devices(side.device, threads)?;
        devices.rotate_right(usize::from(is_reference && side.device == DeviceKind::Any));
        let mut taken = Vec::new();
        let declared = self.declared(&source, &side.open)?.inputs;
        for (name, array) in inputs {
            // A model lists a sequence as a whole.
            let is_it = |known: &str| {
                known == name
                    || name.rsplit_once('.').is_some_and(|it| it.0 == known && it.1.parse::<usize>().is_ok())
            };
            if let Some((_, shape)) = declared.iter().find(|(known, _)| is_it(known)) {
                unused.remove(name);
                taken.push((name.clone(), arrays::rounded(array, shape.element())?));
            }
        }
        let mut options = side.open.clone();
        options.compile.import.is_to_run = true;
        self.prepare(source, &options, &devices, taken)
    }
}

/// Whether a path is that of [`References`].
pub fn holds_tensors(path: &Path) -> bool {
    path.is_dir() || (path.is_file() && map_file(path).is_ok_and(|bytes| npz::is_npz(&bytes)))
}
