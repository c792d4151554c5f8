//! One step's part of a factor, in shared memory.
//!
//! It is cut into *chunks* of neighbours along one axis. For matrix instructions each is as long as one read. The chunks at one place on that axis lie
//! side by side, so that eight lanes which read eight neighbouring chunks use each of 32 banks once. A *swizzle* reorders
//! each eight of them, so that the lanes which write a slab do the same, whichever way the factor lies in memory.

use crate::codegen::llvm_ir::Register;
use crate::codegen::machine::{Index, Machine, Memory};
use crate::codegen::pointwise::memory_type;
use crate::ir::DType;

/// The axes of a slab: the rows of a left factor or the columns of a right one, and the depth.
pub const ACROSS: usize = 0;
pub const DEEP: usize = 1;
/// The chunks that fill all banks.
pub const BANK_CHUNKS: u64 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Slab {
    pub dtype: DType,
    pub size: [u64; 2],
    /// The axis that a chunk lies along, and its length.
    pub along: usize,
    pub chunk: u64,
    pub swizzle: Option<Swizzle>,
}

/// A chunk's place among its eight is XORed with two numbers.
#[derive(Clone, Copy, Debug)]
pub struct Swizzle {
    /// The first is this many times its number along its axis.
    pub by_chunk: u64,
    /// The second is this many times the number of whole spans before it on the other axis.
    pub by_span: u64,
    pub span: u64,
}

/// A slab with its memory.
pub struct Placed<'f> {
    pub slab: Slab,
    memory: Memory<'f>,
}

impl Slab {
    pub fn bytes(&self) -> u64 {
        self.size[ACROSS] * self.size[DEEP] * self.dtype.size()
    }

    pub fn place<'f>(self, machine: &Machine<'f>) -> Placed<'f> {
        Placed {
            slab: self,
            memory: machine.shared(memory_type(self.dtype), self.size[ACROSS] * self.size[DEEP]),
        }
    }

    pub fn offset(&self, at: &[Index; 2]) -> Index {
        let ((chunk, within), mut other) = (at[self.along].divide(self.chunk), at[1 - self.along].clone());
        if let Some(Swizzle { by_chunk, by_span, span }) = self.swizzle {
            let masks = [chunk.clone() * by_chunk, other.divide(span).0 * by_span];
            let (eights, place) = other.divide(BANK_CHUNKS);
            let swizzled = |place: Index, mask: &Index| place.xor(&mask.divide(BANK_CHUNKS).1, BANK_CHUNKS);
            other = eights * BANK_CHUNKS + masks.iter().fold(place, swizzled);
        }
        (chunk * self.size[1 - self.along] + other) * self.chunk + within
    }
}

impl<'f> Placed<'f> {
    /// Reads neighbours along a chunk, from a multiple of their number.
    pub fn read(&self, machine: &Machine<'f>, at: &[Index; 2], lanes: u64) -> Register<'f> {
        machine.read(self.memory, self.slab.offset(at), lanes)
    }

    /// Writes the same, in as many chunks as they take.
    pub fn write(&self, machine: &Machine<'f>, at: &[Index; 2], value: Register<'f>) {
        let length = value.lanes().min(self.slab.chunk);
        for first in (0..value.lanes()).step_by(length as usize) {
            let offset = self.slab.offset(&moved(at, self.slab.along, first));
            machine.write(self.memory, offset, value.pick(first..first + length));
        }
    }
}

/// A place further along an axis.
pub fn moved(at: &[Index; 2], axis: usize, distance: impl Into<Index>) -> [Index; 2] {
    let mut at = at.clone();
    at[axis] = at[axis].clone() + distance;
    at
}
