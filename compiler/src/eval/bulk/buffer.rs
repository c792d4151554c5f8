//! Memory that can be seen as elements of any type, and how it is shared out among threads.

use crate::eval::packing::pack;
use crate::ir::{Array, Layout};
use mxray_format::Bytes;
use rayon::prelude::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// How many elements a loop takes at a time, so that its operands stay in the cache.
pub const BLOCK: usize = 2048;
/// The fewest steps that pay for waking a thread.
const TASK: usize = 1 << 16;

pub trait Plain: 'static + Copy + Default + Send + Sync + FromBytes + IntoBytes + Immutable {}
impl<T: 'static + Copy + Default + Send + Sync + FromBytes + IntoBytes + Immutable> Plain for T {}

/// Bytes that are aligned for every type. An element of fewer than 8 bits has one to itself.
#[derive(Default)]
pub struct Buffer {
    words: Vec<u64>,
    len: usize,
}

impl Buffer {
    pub fn zeroed(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(8)], len }
    }

    pub fn holding(layout: &Layout) -> Self {
        Self::zeroed((layout.span() * layout.dtype.size()) as usize)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.words.as_mut_bytes()[..self.len]
    }

    /// Room for this many bytes, whatever they hold.
    pub fn room(&mut self, len: usize) -> &mut [u8] {
        if self.len < len {
            *self = Self::zeroed(len);
        }
        &mut self.bytes()[..len]
    }

    pub fn into_array(self, shape: Layout) -> Array {
        let is_shared = shape.dtype.bits() < 8;
        let data =
            if is_shared { pack(shape.dtype, self.as_ref().to_vec()) } else { Bytes::from_owner(self) };
        Array { shape, data }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.words.as_bytes()[..self.len]
    }
}

pub fn typed<T: Plain>(bytes: &[u8]) -> &[T] {
    <[T]>::ref_from_bytes(bytes).expect("blocks are whole, aligned elements")
}

pub fn typed_mut<T: Plain>(bytes: &mut [u8]) -> &mut [T] {
    <[T]>::mut_from_bytes(bytes).expect("blocks are whole, aligned elements")
}

/// How many pieces of work, of this many steps each, a thread takes at least.
pub fn per_task(steps: usize) -> usize {
    TASK.div_ceil(steps.max(1))
}

/// Memory that a thread keeps from piece to piece: enough for each operand of a `select`.
pub type Scratch = [Buffer; 3];

/// Fills the piece that starts at an item.
pub type Fill<'a> = dyn Fn(usize, &mut [u8], &mut Scratch) + Sync + 'a;

/// Fills `out`, which has items of `size` bytes that take `steps` each, in pieces of `count` items.
pub fn in_pieces(out: &mut [u8], size: usize, count: usize, steps: usize, fill: &Fill) {
    let pieces = out.par_chunks_mut(count * size).enumerate();
    pieces
        .with_min_len(per_task(count.saturating_mul(steps)))
        .for_each_init(Scratch::default, |scratch, (piece, out)| fill(piece * count, out, scratch));
}

/// Evaluates `$then` with `$type` as the Rust type of a `DType` from the list, or gives `None`.
macro_rules! with_type {
    ($dtype:expr, integers, $type:ident => $then:expr) => {
        with_type!($dtype, [I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64], $type => $then)
    };
    ($dtype:expr, floats, $type:ident => $then:expr) => {
        with_type!($dtype, [F32 f32, F64 f64], $type => $then)
    };
    ($dtype:expr, numbers, $type:ident => $then:expr) => {
        with_type!($dtype, integers, $type => $then).or_else(|| with_type!($dtype, floats, $type => $then))
    };
    ($dtype:expr, [$($variant:ident $rust:ty),*], $type:ident => $then:expr) => {
        match $dtype {
            $(crate::ir::DType::$variant => {
                type $type = $rust;
                Some($then)
            })*
            _ => None,
        }
    };
}
pub(super) use with_type;
