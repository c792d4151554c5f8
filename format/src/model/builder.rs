//! A whole program in memory.

use super::attachment::{Attachment, Extension};
use super::blob::Blob;
use super::code::{Instruction, Kernel, Launch, Module};
use super::facts::Facts;
use super::history::Rewrite;
use super::ids::{BlobId, EntityId, InstructionId, KernelId, ModuleId, RewriteId, TensorId};
use super::source::{Entity, Tensor};
use super::tensor::TensorType;
use std::ops::{Index, IndexMut};

/// A whole program in memory, free to edit. Adding a record gives its id, by which it is indexed.
#[derive(Clone, Debug, Default)]
pub struct Builder {
    pub(crate) facts: Facts,
    pub(crate) modules: Vec<Module>,
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) blobs: Vec<Blob>,
    pub(crate) entities: Vec<Entity>,
    pub(crate) tensors: Vec<Tensor>,
    pub(crate) rewrites: Vec<Rewrite>,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) extensions: Vec<Extension>,
}

macro_rules! lists {
    ($($(#[$doc:meta])* $list:ident, $edit:ident, $add:ident: $record:ident by $id:ident;)*) => {$(
        impl Builder {
            $(#[$doc])*
            pub fn $list(&self) -> &[$record] {
                &self.$list
            }

            #[doc = concat!("The [`", stringify!($list), "`](Self::", stringify!($list), "), to change.")]
            pub fn $edit(&mut self) -> &mut [$record] {
                &mut self.$list
            }

            #[doc = concat!("Appends to the [`", stringify!($list), "`](Self::", stringify!($list), ").")]
            pub fn $add(&mut self, record: $record) -> $id {
                self.$list.push(record);
                $id::at(self.$list.len() - 1)
            }
        }

        impl Index<$id> for Builder {
            type Output = $record;

            fn index(&self, id: $id) -> &$record {
                &self.$list[id.index()]
            }
        }

        impl IndexMut<$id> for Builder {
            fn index_mut(&mut self, id: $id) -> &mut $record {
                &mut self.$list[id.index()]
            }
        }
    )*};
}

lists! {
    /// The modules, the main one first.
    modules, modules_mut, add_module: Module by ModuleId;
    /// The instructions of the final program, module by module in execution order; then the retired ones.
    instructions, instructions_mut, add_instruction: Instruction by InstructionId;
    /// The distinct kernels.
    kernels, kernels_mut, add_kernel: Kernel by KernelId;
    /// Weights, code objects and attachments. Equal ones are written once.
    blobs, blobs_mut, add_blob: Blob by BlobId;
    /// The source graph: all nodes, then initializers, inputs and outputs.
    entities, entities_mut, add_entity: Entity by EntityId;
    /// The source graph's tensors.
    tensors, tensors_mut, add_tensor: Tensor by TensorId;
    /// Every rewrite, in order; the first is the import. Empty where history is not known.
    rewrites, rewrites_mut, add_rewrite: Rewrite by RewriteId;
}

impl Builder {
    /// A constant of up to this many elements is written out in listings, and may be a part of machine code.
    pub const SMALL_CONSTANT: u64 = 16;

    /// A program with these facts and nothing else.
    pub fn new(facts: Facts) -> Self {
        Self { facts, ..Self::default() }
    }

    /// Who made the program, from what and how.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// The [`facts`](Self::facts), to change.
    pub fn facts_mut(&mut self) -> &mut Facts {
        &mut self.facts
    }

    /// Puts another source graph in the place of the present one, which it gives. Origins are left as they are.
    pub fn replace_source(
        &mut self,
        entities: Vec<Entity>,
        tensors: Vec<Tensor>,
    ) -> (Vec<Entity>, Vec<Tensor>) {
        (std::mem::replace(&mut self.entities, entities), std::mem::replace(&mut self.tensors, tensors))
    }

    /// Makes room for this many more instructions.
    pub fn reserve_instructions(&mut self, count: usize) {
        self.instructions.reserve_exact(count);
    }

    /// The files kept inside the program.
    pub fn attachments(&self) -> &[Attachment] {
        &self.attachments
    }

    /// Keeps a file inside the program.
    pub fn attach(&mut self, attachment: Attachment) {
        self.attachments.push(attachment);
    }

    /// The optional sections that this version does not know, to be written back as they are.
    pub fn extensions(&self) -> &[Extension] {
        &self.extensions
    }

    /// Adds an optional section.
    pub fn add_extension(&mut self, extension: Extension) {
        self.extensions.push(extension);
    }

    /// Every shape in the program and its source graph.
    pub(crate) fn shapes(&self) -> impl Iterator<Item = &TensorType> {
        let results = self.instructions.iter().flat_map(|it| &it.results).map(|result| &result.shape);
        let interface = self.facts.inputs.iter().chain(&self.facts.outputs).map(|(_, shape)| shape);
        results.chain(interface).chain(self.tensors.iter().filter_map(|tensor| tensor.shape.as_ref()))
    }

    /// The launches of all instructions, in order.
    pub(crate) fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.instructions.iter().filter_map(|instruction| instruction.launch.as_ref())
    }

    pub(crate) fn has_schedules(&self) -> bool {
        self.kernels.iter().any(|kernel| !kernel.schedules.is_empty())
    }

    /// The first thing that it holds of those that came with version 3 of the format, and that a run needs.
    pub(crate) fn needs_version_3(&self) -> Option<&'static str> {
        let lacks_some = self.blobs.iter().any(|blob| blob.absence().is_some());
        let needs = [
            (lacks_some || self.facts.without_weights.is_some(), "absent weights"),
            (!self.facts.variables.is_empty() || !self.shapes().all(TensorType::is_fixed), "variables"),
            (!self.launches().all(Launch::is_plain), "scalars or launch sizes"),
            (self.shapes().any(|shape| shape.element.is_narrow()), "narrow element types"),
        ];
        needs.into_iter().find_map(|(holds, what)| holds.then_some(what))
    }

    /// The number of instructions in the final program.
    pub(crate) fn instruction_count(&self) -> usize {
        self.modules.iter().map(|module| module.instructions.end as usize).max().unwrap_or(0)
    }
}
