//! A program, read one record at a time.

use crate::*;
use std::sync::Arc;

/// A program that can be asked for any record. Cloning one is cheap.
#[derive(Clone, Debug)]
pub struct Program(Arc<Draft>);

fn record<T: Clone>(table: &[T], index: usize, what: &str) -> Result<T> {
    table.get(index).cloned().ok_or_else(|| Error::Invalid(format!("there is no {what} {index}")))
}

impl Program {
    /// The program that a draft describes.
    pub fn from_draft(draft: Draft) -> Result<Self> {
        Ok(Self(Arc::new(draft)))
    }

    /// Every record, decoded. Blobs stay unread.
    pub fn to_draft(&self) -> Result<Draft> {
        Ok((*self.0).clone())
    }

    /// Facts about the whole.
    pub fn meta(&self) -> &Meta {
        &self.0.meta
    }

    /// The number of modules.
    pub fn module_count(&self) -> u32 {
        self.0.modules.len() as u32
    }

    /// The number of instructions in the final program. Retired ones have the ids from here on.
    pub fn instruction_count(&self) -> u32 {
        self.0.modules.iter().map(|module| module.instructions.end).max().unwrap_or(0)
    }

    /// The number of retired instructions.
    pub fn retired_count(&self) -> u32 {
        self.0.instructions.len() as u32 - self.instruction_count()
    }

    /// The number of instructions that launch a kernel.
    pub fn dispatch_count(&self) -> u32 {
        self.0.instructions.iter().filter(|instruction| instruction.launch.is_some()).count() as u32
    }

    /// The number of distinct kernels.
    pub fn kernel_count(&self) -> u32 {
        self.0.kernels.len() as u32
    }

    /// The number of source nodes, which are the first entities.
    pub fn node_count(&self) -> u32 {
        self.0.entities.partition_point(|entity| entity.kind == EntityKind::Node) as u32
    }

    /// The number of source entities.
    pub fn entity_count(&self) -> u32 {
        self.0.entities.len() as u32
    }

    /// The number of source tensors.
    pub fn tensor_count(&self) -> u32 {
        self.0.tensors.len() as u32
    }

    /// The number of rewrites; 0 if the file has no history.
    pub fn rewrite_count(&self) -> u32 {
        self.0.rewrites.len() as u32
    }

    /// A module.
    pub fn module(&self, id: ModuleId) -> Result<Module> {
        record(&self.0.modules, id.index(), "module")
    }

    /// An instruction, final or retired.
    pub fn instruction(&self, id: InstructionId) -> Result<Instruction> {
        record(&self.0.instructions, id.index(), "instruction")
    }

    /// A kernel.
    pub fn kernel(&self, id: KernelId) -> Result<Kernel> {
        record(&self.0.kernels, id.index(), "kernel")
    }

    /// A blob, still unread.
    pub fn blob(&self, id: BlobId) -> Result<Blob> {
        record(&self.0.blobs, id.index(), "blob")
    }

    /// A source entity.
    pub fn entity(&self, id: EntityId) -> Result<Entity> {
        record(&self.0.entities, id.index(), "entity")
    }

    /// An entity's symbol, without decoding the rest of it.
    pub fn symbol(&self, id: EntityId) -> Result<String> {
        Ok(self.entity(id)?.symbol(id).into_owned())
    }

    /// A source tensor.
    pub fn tensor(&self, id: TensorId) -> Result<Tensor> {
        record(&self.0.tensors, id.index(), "tensor")
    }

    /// A rewrite.
    pub fn rewrite(&self, id: RewriteId) -> Result<Rewrite> {
        record(&self.0.rewrites, id.index(), "rewrite")
    }

    /// The files kept inside.
    pub fn attachments(&self) -> Result<Vec<Attachment>> {
        Ok(self.0.attachments.clone())
    }

    /// The entities with exactly this name.
    pub fn entities_named(&self, name: &str) -> Result<Vec<EntityId>> {
        let all = self.0.entities.iter().enumerate();
        Ok(all.filter(|(_, entity)| entity.name == name).map(|(at, _)| EntityId::at(at)).collect())
    }

    /// The tensors with exactly this name.
    pub fn tensors_named(&self, name: &str) -> Result<Vec<TensorId>> {
        let all = self.0.tensors.iter().enumerate();
        Ok(all.filter(|(_, tensor)| tensor.name == name).map(|(at, _)| TensorId::at(at)).collect())
    }

    /// The instructions, final and retired, that have this entity as an origin, by id.
    pub fn instructions_of(&self, entity: EntityId) -> Result<Vec<InstructionId>> {
        let names =
            |instruction: &Instruction| instruction.origins.iter().any(|origin| origin.entity == entity);
        let all = self.0.instructions.iter().enumerate();
        Ok(all.filter(|(_, instruction)| names(instruction)).map(|(at, _)| InstructionId::at(at)).collect())
    }
}
