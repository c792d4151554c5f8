//! Taking a program's weights out, and putting them back from another file.

use crate::{
    context::Context,
    error::{Error, Result},
    open::{OpenOptions, Opened},
};
use mxray_compiler::{ImportOptions, Options, open_model};
use mxray_format::{
    Category, Program, Setting, VERSION,
    model::{Blob, BlobId, Builder, Dialect, Facts, InstructionId, Sizes},
};
use mxray_inspector::{
    Inspector,
    text::{bytes, counted, some_of},
};
use std::{collections::HashSet, path::Path};

impl Context {
    /// Says which constants stay.
    pub(crate) fn remove_weights(
        &self,
        opened: &Opened,
        builder: &mut Builder,
        is_compressed: bool,
    ) -> Result<()> {
        let (inspector, program) = (opened.inspector(), opened.program());
        let was_mxr = opened.file().kind != mxray_format::FileKind::Mxray
            && program.facts().dialect == Dialect::Migraphx;
        let version = (!was_mxr).then(|| program.layout().map_or(VERSION, |layout| layout.version));
        self.during("summarising the weights", |_| {
            builder.remove_weights(version, is_compressed, |id| inspector.stand_in(id))
        })?;
        let constants: HashSet<_> =
            builder.instructions().iter().filter_map(|instruction| instruction.data).collect();
        let (absent, kept): (Vec<_>, Vec<_>) =
            constants.into_iter().map(|id| &builder[id]).partition(|it| it.absence().is_some());
        self.notice(format_args!(
            "the values of {} are gone. Those of {} of up to {} elements stay ({}), as do the nodes' attributes, \
             any number in the machine code, and each weight's range, mean and histogram",
            counted(absent.len(), "weight"),
            counted(kept.len(), "constant"),
            Builder::SMALL_CONSTANT,
            bytes(kept.iter().map(|blob| blob.size()).sum()),
        ));
        Ok(())
    }

    /// A program with the weights that it lacks taken from a file, which must have them all.
    pub(crate) fn with_weights(&self, program: Program, path: &Path) -> Result<Program> {
        if program.facts().without_weights.is_none() {
            self.notice(format_args!(
                "the program has its weights, so {} is ignored",
                self.wording.name(Setting::Weights)
            ));
            return Ok(program);
        }
        self.verify_program(&program)?;
        let mut builder = program.to_builder()?;
        let wanted = builder.blobs().iter().filter(|blob| blob.absence().is_some()).count();
        let offered = self.weights_in(path, program.facts()).map_err(|error| error.about(path))?;
        let missing = self.during("finding the weights", |_| builder.restore_weights(offered))?;
        if missing.is_empty() {
            return Ok(Program::build(builder)?);
        }
        let (names, wanted) = (some_of(names(program, &builder, &missing)?, 10), counted(wanted, "weight"));
        let reason = format!(
            "{} lacks {} of its {wanted}, or has other values for them: {names}",
            path.display(),
            missing.len()
        );
        Err(Error::new(Category::Invalid, reason))
    }

    pub(crate) fn takes_no_weights(&self) -> Error {
        let setting = self.wording.name(Setting::Weights);
        Error::new(
            Category::Usage,
            format_args!("{setting} is for a program without its weights, and this is none"),
        )
    }

    /// The constants of a program or, of a model, its own and those that compiling it like `light` makes.
    fn weights_in(&self, path: &Path, light: &Facts) -> Result<Vec<Blob>> {
        mxray_format::inputs::add(path, "the file that holds the weights");
        let mut source = self.identify(path)?;
        self.enter_partition(&mut source, &OpenOptions::default())?;
        if let Some(program) = self.stored(&mut source, &OpenOptions::default())? {
            return Ok((0..program.blob_count())
                .map(|id| program.blob(BlobId(id)))
                .collect::<Result<_, _>>()?);
        }
        let model = open_model(path, source.contents, &self.worded(ImportOptions::default()))?;
        let mut options = Options::default();
        let sizes = Sizes::new(&light.variables);
        for (name, shape) in &light.inputs {
            let least =
                |dim| sizes.range(&dim).and_then(|range| u64::try_from(*range.start()).ok()).unwrap_or(0);
            options.import.shape_range(
                name,
                shape.dims().zip(shape.extents()).map(|(dim, &most)| least(dim)..=most).collect(),
            );
        }
        // Whatever keeps it from compiling shows as weights that it lacks.
        let compiled = Context::new().compile_without_code(path, &options).unwrap_or_default();
        let stored = model.constants.into_iter().map(|(_, array)| Blob::new(array.data));
        Ok(stored.chain(compiled.blobs().iter().cloned()).collect())
    }
}

/// What the user knows these blobs as: the constants that hold them, with their symbols.
fn names(program: Program, builder: &Builder, blobs: &[BlobId]) -> Result<Vec<String>> {
    let (inspector, mut wanted) = (Inspector::new(program), blobs.iter().copied().collect::<HashSet<_>>());
    let holders = builder
        .instructions()
        .iter()
        .enumerate()
        .filter(|(_, it)| it.data.is_some_and(|id| wanted.remove(&id)));
    let name = |(at, _)| {
        let row = inspector.row(InstructionId::at(at))?;
        let own = row.instruction.results.first().map(|result| &result.name).filter(|name| !name.is_empty());
        Ok(match (own.unwrap_or(&row.label), row.symbols.first()) {
            (name, Some(symbol)) if symbol.name != *name => format!("{name} (of {})", symbol.name),
            (name, _) => name.clone(),
        })
    };
    holders.map(name).collect()
}
