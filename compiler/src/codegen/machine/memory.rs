//! The memory that a kernel has besides its tensors.

use super::{Index, Machine};
use crate::codegen::llvm_ir::{Register, Type};
use crate::target::Platform;

/// Values of one type in shared or private memory.
#[derive(Clone, Copy)]
pub struct Memory<'f> {
    base: Register<'f>,
    pub ty: Type,
    /// Values between one work-item's part and the next's.
    item_stride: u64,
}

/// A place in the private memory of each work-item.
#[derive(Clone)]
pub struct Slot<'f> {
    pub memory: Memory<'f>,
    pub at: Index,
}

impl<'f> Machine<'f> {
    /// Memory that the workgroup shares: LDS on a GPU.
    pub fn shared(&self, ty: Type, count: u64) -> Memory<'f> {
        let base = match self.platform() {
            Platform::Gpu => self.function.global(ty, count, 3),
            Platform::Host => self.stack(ty, count),
        };
        Memory { base, ty, item_stride: 0 }
    }

    /// Memory of each work-item that lasts across barriers: registers on a GPU.
    pub fn private(&self, ty: Type, count: u64) -> Slot<'f> {
        let memory = match self.platform() {
            Platform::Gpu => Memory { base: self.stack(ty, count), ty, item_stride: 0 },
            Platform::Host => {
                Memory { base: self.stack(ty, count * self.work_items), ty, item_stride: count }
            }
        };
        Slot { memory, at: 0.into() }
    }

    /// A variable that lasts until the end of the [`each_item`](Self::each_item) that sets it.
    pub fn local(&self, first: Register<'f>) -> Local<'f> {
        let local = Local { slot: self.stack(first.ty, 1), ty: first.ty };
        local.set(first);
        local
    }

    pub fn stack(&self, ty: Type, count: u64) -> Register<'f> {
        self.function.slot(ty, count, self.platform().stack_space())
    }

    /// Reads `lanes` values from a multiple of `lanes`.
    pub fn read(&self, memory: Memory<'f>, at: Index, lanes: u64) -> Register<'f> {
        let ty = memory.ty.vector(lanes);
        self.address(memory, &at).load(ty, alignment(ty))
    }

    pub fn write(&self, memory: Memory<'f>, at: Index, value: Register<'f>) {
        self.address(memory, &at).store(value, alignment(value.ty));
    }

    /// Reads a work-item's own values.
    pub fn get(&self, slot: &Slot<'f>, item: &Index, lanes: u64) -> Register<'f> {
        self.read(slot.memory, item.clone() * slot.memory.item_stride + slot.at.clone(), lanes)
    }

    pub fn set(&self, slot: &Slot<'f>, item: &Index, value: Register<'f>) {
        self.write(slot.memory, item.clone() * slot.memory.item_stride + slot.at.clone(), value);
    }

    fn address(&self, memory: Memory<'f>, at: &Index) -> Register<'f> {
        if *at == 0.into() {
            memory.base
        } else {
            self.for_kernel(|| memory.base.offset(memory.ty, self.register(at)))
        }
    }

    /// The address of a tensor's element.
    pub fn element_address(&self, tensor: Register<'f>, ty: Type, position: &Index) -> Register<'f> {
        self.for_kernel(|| match self.platform() {
            // An unsigned 32-bit byte offset lets the base stay in scalar registers, and a number goes in the instruction.
            Platform::Gpu => {
                let (offset, varying) =
                    (position.clone() * ty.bytes(), position.clone() - position.constant.0);
                let is_apart = varying.is_never_negative() && offset.constant.0.fixed().is_some();
                let parts = if is_apart {
                    vec![varying * ty.bytes(), offset.constant.0.into()]
                } else {
                    vec![offset]
                };
                parts.iter().filter(|&part| *part != 0.into()).fold(tensor, |address, part| {
                    address.offset(Type::int(8), self.register(part).resize(Type::int(64), false))
                })
            }
            Platform::Host => tensor.offset(ty, self.register(position)),
        })
    }
}

impl Slot<'_> {
    /// The slot this many values on.
    pub fn after(&self, count: impl Into<Index>) -> Self {
        Self { at: self.at.clone() + count, ..*self }
    }
}

#[derive(Clone, Copy)]
pub struct Local<'f> {
    slot: Register<'f>,
    ty: Type,
}

impl<'f> Local<'f> {
    pub fn get(self) -> Register<'f> {
        self.slot.load(self.ty, self.ty.bytes())
    }

    pub fn set(self, value: Register<'f>) {
        self.slot.store(value.splat(self.ty.lanes()), self.ty.bytes());
    }
}

fn alignment(ty: Type) -> u64 {
    (ty.bytes() << ty.lanes().trailing_zeros()).min(16)
}
