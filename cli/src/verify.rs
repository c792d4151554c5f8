//! Checking a file for damage. Nothing is run.

use crate::{
    attach::Model,
    context::Context,
    error::{Error, Result},
    open::{OpenOptions, source_graph},
    source::Source,
};
use mxray_compiler::Options;
use mxray_format::{
    Category, Content, FileKind, Program,
    code::Catalog,
    model::{Array, BlobId, Code, KernelId, TensorId},
};
use mxray_inspector::{
    Inspector,
    attach::Comparison,
    query::{FileInfo, WeightScan},
};
use std::{
    collections::{HashMap, hash_map::Entry},
    fmt,
    path::Path,
};

/// A file in which no damage was found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verified {
    /// What it is.
    pub file: FileInfo,
    /// What it holds.
    pub content: Content,
    /// Whether every byte was checked. If not, only the structure was, and a changed weight goes unseen.
    pub has_checksums: bool,
    /// What it has to do with the model, if one was given and the file holds a program.
    pub comparison: Option<Comparison>,
    weights: Vec<Weights>,
}

/// Those of a file, or of one of its partitions.
#[derive(Clone)]
struct Weights {
    partition: Option<String>,
    program: Program,
    /// A model's, whose program has no instructions.
    tensors: Vec<(TensorId, Array)>,
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Weights").field("partition", &self.partition).finish_non_exhaustive()
    }
}

impl Context {
    /// Checks all that can be checked of a file of any kind. An error names the part that is damaged.
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<Verified> {
        let path = path.as_ref();
        self.verify_source(self.identify(path)?, &OpenOptions::default(), None)
    }

    /// The same for a file that has been [identified](Self::identify). A program is then compared with `model`.
    pub fn verify_source(
        &self,
        source: Source,
        options: &OpenOptions,
        model: Option<&Model>,
    ) -> Result<Verified> {
        let path = source.file.path.clone();
        self.check(source, options, model).map_err(|error| error.about(&path))
    }

    /// Looks for NaNs and infinities in a sound file's weights, in bounded memory.
    pub fn check_finite(&self, verified: &Verified) -> Result<WeightScan> {
        let mut whole = WeightScan::default();
        for Weights { partition, program, tensors } in &verified.weights {
            let inspector = Inspector::new(program.clone());
            let scan =
                self.during("scanning the weights", |progress| inspector.scan_weights(tensors, progress));
            let mut scan = scan.map_err(|error| Error::from(error).about(&verified.file.path))?;
            scan.findings.iter_mut().for_each(|finding| finding.partition = partition.clone());
            whole.bytes = whole.bytes.saturating_add(scan.bytes);
            whole.unscanned += scan.unscanned;
            whole.findings.extend(scan.findings);
        }
        Ok(whole)
    }

    fn check(&self, mut source: Source, options: &OpenOptions, model: Option<&Model>) -> Result<Verified> {
        source.file.notices.first().cloned().map_or(Ok(()), invalid)?;
        self.enter_partition_if_clear(&mut source, options)?;
        let mut weights = Vec::new();
        for partition in self.partitions(&source)? {
            let options = OpenOptions { partition: Some(partition.name().into()), ..options.clone() };
            let inner = self.check(source.clone(), &options, None)?.weights.into_iter();
            weights.extend(inner.map(|it| Weights { partition: options.partition.clone(), ..it }));
        }
        let content = source.content;
        let program = match self.stored(&mut source, options)? {
            Some(program) => program,
            None if source.file.kind == FileKind::Text => self.checked_text(&mut source)?,
            None => {
                let (graph, tensors) = source_graph(self.sound_model(&mut source, &options.compile.import)?);
                weights.push(Weights { partition: None, program: Program::build(graph)?, tensors });
                return Ok(Verified {
                    file: source.file,
                    content,
                    has_checksums: false,
                    comparison: None,
                    weights,
                });
            }
        };
        // What could not be read of these is damage. A print is sound as far as it goes.
        if matches!(content, Content::Bundle | Content::MigraphxDump) {
            source.file.notices.first().cloned().map_or(Ok(()), invalid)?;
        }
        self.verify_program(&program)?;
        let has_checksums = program.layout().is_some();
        if !has_checksums {
            for blob in (0..program.blob_count()).map(BlobId) {
                program.blob(blob)?.batches()?.try_for_each(|batch| batch.map(drop))?;
            }
        }
        check_code(&program)?;
        let opened = self.opened(&source, program);
        let compared = model.map(|model| self.compare(&opened, model)).transpose()?.flatten();
        // With its model attached, a MIGraphX program knows its initializers.
        let program = compared.as_ref().map_or(&opened, |it| &it.opened).program().clone();
        weights.push(Weights { partition: None, program, tensors: Vec::new() });
        Ok(Verified {
            file: source.file,
            content,
            has_checksums,
            comparison: compared.map(|it| it.comparison),
            weights,
        })
    }

    /// Checks every checksum and record.
    pub(crate) fn verify_program(&self, program: &Program) -> Result<()> {
        Ok(self.during("verifying", |progress| program.verify(progress))?)
    }

    /// A text is sound if it compiles as far as machine code. One from a pipe cannot be compiled.
    fn checked_text(&self, source: &mut Source) -> Result<Program> {
        let mut options = Options::default();
        options.import = self.worded(options.import);
        if source.file.path.is_file() {
            mxray_compiler::build(&source.file.path, &options, &|_, _| {})?;
        }
        Ok(Program::build(self.uncompiled(source, &options.import)?)?)
    }
}

fn invalid(reason: String) -> Result<()> {
    Err(Error::new(Category::Invalid, reason))
}

fn check_code(program: &Program) -> Result<()> {
    let mut catalogs = HashMap::new();
    for id in (0..program.kernel_count()).map(KernelId) {
        let kernel = program.get(id)?;
        for Code { target, blob } in &kernel.code {
            let object = program.blob(*blob)?;
            let catalog = match catalogs.entry(*blob) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(Catalog::new(object.bytes()?)),
            };
            if let Err(error) =
                catalog.as_ref().map_err(Clone::clone).and_then(|it| it.function(&kernel.symbol))
            {
                return invalid(format!("kernel {} for {target}: {error}", kernel.symbol));
            }
        }
    }
    Ok(())
}
