//! A program, read one record at a time.

use crate::container::{Container, StoredBlob};
use crate::model::{
    Attachment, Blob, BlobId, BlobSource, Builder, Entity, EntityId, Extension, Facts, Instruction,
    InstructionId, Kernel, KernelId, Module, ModuleId, Rewrite, RewriteId, Sizes, Tensor, TensorId, Variable,
};
use crate::section::Pages;
use crate::tables::{self, Blobs, META, Reader, Summary, Tables};
use crate::{Bytes, Error, Layout, Result, Storage, VERSION, map_file};
use std::sync::{Arc, OnceLock};
use std::{any::Any, fmt, path::Path};

/// A program that can be asked for any record. Cloning one is cheap.
///
/// Opening one reads only the header, the section table and [`Facts`]. Every other byte is checked
/// when it is first used, which is why asking for a record can fail.
#[derive(Clone)]
pub struct Program(Arc<Contents>, Option<Arc<Narrowed>>);

/// What a program says otherwise once the ranges of its variables are narrower.
struct Narrowed {
    facts: Facts,
    sizes: Sizes,
}

struct Contents {
    summary: Summary,
    sizes: Sizes,
    tables: Tables,
    backing: Backing,
    derived: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// The id of a record that [`Program::get`] decodes.
pub trait RecordId: sealed::Decode {}

mod sealed {
    pub trait Decode {
        type Record;

        fn decode(self, program: &super::Program) -> crate::Result<Self::Record>;
    }
}

macro_rules! records {
    ($($id:ident => $record:ident by $method:ident $(settled by $settle:expr)?,)*) => {$(
        impl RecordId for $id {}

        impl sealed::Decode for $id {
            type Record = $record;

            fn decode(self, program: &Program) -> Result<$record> {
                let record = program.reader().$method(self)?;
                $(let record = match &program.1 {
                    Some(narrowed) => $settle(&narrowed.sizes, record),
                    None => record,
                };)?
                Ok(record)
            }
        }
    )*};
}

records! {
    ModuleId => Module by module,
    InstructionId => Instruction by instruction settled by Sizes::settle_instruction,
    KernelId => Kernel by kernel,
    EntityId => Entity by entity,
    TensorId => Tensor by tensor settled by Sizes::settle_tensor,
    RewriteId => Rewrite by rewrite,
}

/// Where all that is not in the tables lies.
enum Backing {
    File(Container),
    Memory { blobs: Vec<Blob>, extensions: Vec<Extension> },
}

impl Program {
    /// Maps and opens a `.mxray` file of any version.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(map_file(path.as_ref())?)
    }

    /// Opens the contents of a `.mxray` file of any version.
    pub fn parse(bytes: Bytes) -> Result<Self> {
        let container = Container::parse(bytes)?;
        let summary = Summary::parse(container.pages(META).all()?, container.layout.version)?;
        let tables = Tables::new(container.layout.version, |name| container.pages(name))?;
        Self::new(summary, tables, Backing::File(container))
    }

    /// The program that a builder holds. Its blobs stay where they are, unread.
    pub fn build(builder: Builder) -> Result<Self> {
        let sections = tables::encode(&builder)?.archive(VERSION)?;
        let tables = Tables::new(VERSION, |name| {
            let section = sections.iter().find(|section| section.0 == name);
            Pages::trusted(name, section.map(|section| section.1.clone()).unwrap_or_default())
        })?;
        Self::new(
            Summary::of(&builder),
            tables,
            Backing::Memory { blobs: builder.blobs, extensions: builder.extensions },
        )
    }

    fn new(summary: Summary, tables: Tables, backing: Backing) -> Result<Self> {
        for (what, claimed, records) in [
            ("instructions", summary.instructions, tables.instructions.count()),
            ("dispatches", summary.dispatches, tables.launches.count()),
            ("nodes", summary.nodes, tables.entities.count()),
        ] {
            if claimed > records {
                return Err(Error::Invalid(format!("it claims {claimed} {what}, but holds {records}")));
            }
        }
        let sizes = Sizes::new(&summary.facts.variables);
        Ok(Self(Arc::new(Contents { summary, sizes, tables, backing, derived: OnceLock::new() }), None))
    }

    /// The program as it is where these of its variables keep to narrower ranges, for showing: each length
    /// and grid that can then have one value is that number. It costs nothing, and does not run.
    pub fn narrowed(&self, variables: &[Variable]) -> Self {
        let (mut facts, mut sizes) = (self.facts().clone(), self.sizes().clone());
        variables.iter().for_each(|it| sizes.set(&it.name, it.least..=it.greatest));
        for variable in &mut facts.variables {
            (variable.least, variable.greatest) =
                sizes.get(&variable.name).map_or((0, 0), |it| it.into_inner());
        }
        facts
            .inputs
            .iter_mut()
            .chain(&mut facts.outputs)
            .for_each(|(_, shape)| *shape = sizes.settle_shape(shape));
        Self(self.0.clone(), Some(Arc::new(Narrowed { facts, sizes })))
    }

    /// Every record, decoded. Blobs stay unread.
    pub fn to_builder(&self) -> Result<Builder> {
        fn all<T>(count: u32, decode: impl Fn(u32) -> Result<T>) -> Result<Vec<T>> {
            (0..count).map(decode).collect()
        }
        let reader = self.reader();
        Ok(Builder {
            facts: self.facts().clone(),
            modules: all(self.module_count(), |id| reader.module(ModuleId(id)))?,
            instructions: all(self.tables().instructions.count(), |id| self.get(InstructionId(id)))?,
            kernels: all(self.kernel_count(), |id| reader.kernel(KernelId(id)))?,
            blobs: all(self.blob_count(), |id| self.blob(BlobId(id)))?,
            entities: all(self.entity_count(), |id| reader.entity(EntityId(id)))?,
            tensors: all(self.tensor_count(), |id| self.get(TensorId(id)))?,
            rewrites: all(self.rewrite_count(), |id| reader.rewrite(RewriteId(id)))?,
            attachments: reader.attachments()?,
            extensions: match &self.0.backing {
                Backing::File(container) => container.extensions()?,
                Backing::Memory { extensions, .. } => extensions.clone(),
            },
        })
    }

    /// Facts about the whole.
    pub fn facts(&self) -> &Facts {
        self.1.as_ref().map_or(&self.0.summary.facts, |narrowed| &narrowed.facts)
    }

    /// The ranges of its variables.
    pub fn sizes(&self) -> &Sizes {
        self.1.as_ref().map_or(&self.0.sizes, |narrowed| &narrowed.sizes)
    }

    /// The version and sections of its `.mxray` file; `None` for a program made in memory.
    pub fn layout(&self) -> Option<&Layout> {
        self.container().map(|container| &container.layout)
    }

    /// The number of modules.
    pub fn module_count(&self) -> u32 {
        self.tables().modules.count()
    }

    /// The number of instructions in the final program. Retired ones have the ids from here on.
    pub fn instruction_count(&self) -> u32 {
        self.0.summary.instructions
    }

    /// The number of retired instructions.
    pub fn retired_count(&self) -> u32 {
        self.tables().instructions.count() - self.instruction_count()
    }

    /// The number of instructions that launch a kernel.
    pub fn dispatch_count(&self) -> u32 {
        self.0.summary.dispatches
    }

    /// The number of distinct kernels.
    pub fn kernel_count(&self) -> u32 {
        self.tables().kernels.count()
    }

    /// The number of blobs.
    pub fn blob_count(&self) -> u32 {
        match &self.0.backing {
            Backing::File(_) => self.tables().blobs.count(),
            Backing::Memory { blobs, .. } => blobs.len() as u32,
        }
    }

    /// The number of source nodes, which are the first entities.
    pub fn node_count(&self) -> u32 {
        self.0.summary.nodes
    }

    /// The number of source entities.
    pub fn entity_count(&self) -> u32 {
        self.tables().entities.count()
    }

    /// The number of source tensors.
    pub fn tensor_count(&self) -> u32 {
        self.tables().tensors.count()
    }

    /// The number of rewrites; 0 if the file has no history.
    pub fn rewrite_count(&self) -> u32 {
        self.tables().rewrites.count()
    }

    /// The module, instruction, kernel, source entity, source tensor or rewrite that an id names.
    /// An instruction may be final or retired.
    pub fn get<I: RecordId>(&self, id: I) -> Result<I::Record> {
        id.decode(self)
    }

    /// Shows `visit` what each instruction of the final program refers to: its operands, the kernel
    /// that it launches and its data. That takes a small part of the time of decoding them all.
    pub fn visit_references(
        &self,
        visit: impl FnMut(InstructionId, &[InstructionId], Option<KernelId>, Option<BlobId>),
    ) -> Result<()> {
        self.reader().visit_references(visit)
    }

    /// A blob, still unread.
    pub fn blob(&self, id: BlobId) -> Result<Blob> {
        let blob = match &self.0.backing {
            Backing::File(_) => match self.stored_blob(id)? {
                Some(blob) if blob.is_absent() => {
                    Some(Blob::absent(blob.size(), blob.hash(), self.reader().statistics(id)?))
                }
                blob => blob.map(StoredBlob::into_blob),
            },
            Backing::Memory { blobs, .. } => blobs.get(id.index()).cloned(),
        };
        blob.ok_or_else(|| Error::Invalid(format!("there is no blob {id}")))
    }

    /// Where and how a blob is stored; `None` for a program made in memory.
    pub fn blob_storage(&self, id: BlobId) -> Result<Option<Storage>> {
        Ok(self.stored_blob(id)?.map(|blob| blob.storage()))
    }

    /// The XXH3-128 hash of a blob's bytes. A file has it on record; otherwise the blob is read.
    pub fn blob_hash(&self, id: BlobId) -> Result<u128> {
        self.blob(id)?.hash()
    }

    /// An entity's symbol, without decoding the rest of it.
    pub fn symbol(&self, id: EntityId) -> Result<String> {
        let entity = self.reader().entity_heading(id)?;
        Ok(if entity.name.is_empty() { entity.symbol(id).into_owned() } else { entity.name })
    }

    /// The files kept inside.
    pub fn attachments(&self) -> Result<Vec<Attachment>> {
        self.reader().attachments()
    }

    /// The entities with exactly this name.
    pub fn entities_named(&self, name: &str) -> Result<Vec<EntityId>> {
        let Tables { entity_index, entities, .. } = self.tables();
        let ids = self.reader().named(entity_index, name, |id| Ok(entities.get(id)?.name))?;
        Ok(ids.into_iter().map(EntityId).collect())
    }

    /// The tensors with exactly this name.
    pub fn tensors_named(&self, name: &str) -> Result<Vec<TensorId>> {
        let Tables { tensor_index, tensors, .. } = self.tables();
        let ids = self.reader().named(tensor_index, name, |id| Ok(tensors.get(id)?.name))?;
        Ok(ids.into_iter().map(TensorId).collect())
    }

    /// The instructions, final and retired, that have this entity as an origin, by id.
    pub fn instructions_of(&self, entity: EntityId) -> Result<Vec<InstructionId>> {
        self.reader().uses(entity)
    }

    /// Room for one value that a later module derives from the program, and lends out as long as that lives.
    pub(crate) fn derived(&self) -> &OnceLock<Box<dyn Any + Send + Sync>> {
        &self.0.derived
    }

    pub(crate) fn tables(&self) -> &Tables {
        &self.0.tables
    }

    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader::new(self.tables(), &self.0.summary, self)
    }

    pub(crate) fn container(&self) -> Option<&Container> {
        if let Backing::File(container) = &self.0.backing { Some(container) } else { None }
    }

    pub(crate) fn stored_blob(&self, id: BlobId) -> Result<Option<StoredBlob>> {
        self.container().map(|container| container.blob(id, self.tables().blobs.get(id.0)?)).transpose()
    }
}

impl Blobs for Program {
    fn count(&self) -> u32 {
        self.blob_count()
    }

    fn size(&self, id: BlobId) -> Result<u64> {
        self.stored_blob(id)?.map_or_else(|| Ok(self.blob(id)?.size()), |blob| Ok(blob.size()))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({} instructions, {} nodes)", self.instruction_count(), self.node_count())
    }
}
