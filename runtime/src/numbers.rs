//! Reads the elements of large arrays as `f64`, a block at a time and on all cores.

use half::{bf16, f16, slice::HalfFloatSliceExt};
use multiversion::multiversion;
use mxray_format::model::{Array, Element};
use rayon::prelude::*;
use std::ops::Range;

pub(crate) const BLOCK: usize = 1024;
/// A thread takes at least this many blocks.
const LEAST_BLOCKS: usize = 8;
/// The partial results of a fold, which the compiler keeps in vectors.
const LANES: usize = 16;

/// The elements of a packed array.
#[derive(Clone, Copy)]
pub(crate) struct Numbers<'a> {
    pub element: Element,
    pub count: usize,
    data: &'a [u8],
}

impl<'a> Numbers<'a> {
    /// Those that an array stores, which are all of them, in order, if it is packed.
    pub fn of(array: &'a Array) -> Self {
        let element = array.shape.element();
        let count = (crate::arrays::span(&array.shape) as usize)
            .min(array.data.len() * 8 / element.bits().max(1) as usize);
        Self { element, count, data: &array.data }
    }

    pub fn get(&self, at: usize) -> f64 {
        let bit = at * self.element.bits() as usize;
        match bit % 8 {
            0 => self.element.read(&self.data[bit / 8..]),
            shift => self.element.read(&[self.data[bit / 8] >> shift]),
        }
        .unwrap_or(f64::NAN)
    }

    fn read(&self, range: Range<usize>, into: &mut [f64]) {
        match self.element {
            Element::F32 => mapped(&self.data.as_chunks().0[range], into, |it| f32::from_le_bytes(it).into()),
            Element::F16 => {
                let (mut halves, stored) = ([f16::ZERO; BLOCK], &self.data.as_chunks().0[range]);
                halves.iter_mut().zip(stored).for_each(|(half, &bytes)| *half = f16::from_le_bytes(bytes));
                let singles = &mut [0.0; BLOCK][..into.len()];
                halves[..into.len()].convert_to_f32_slice(singles);
                mapped(singles, into, f64::from);
            }
            Element::BF16 => {
                mapped(&self.data.as_chunks().0[range], into, |it| bf16::from_le_bytes(it).to_f32().into())
            }
            _ => into.iter_mut().zip(range).for_each(|(number, at)| *number = self.get(at)),
        }
    }
}

/// Sums up arrays of one length. `measure` gets the position of a block and its elements in each. Blocks are joined in order.
pub(crate) fn summed<const N: usize, T: Send>(
    arrays: [Numbers; N],
    measure: impl Fn(usize, [&[f64]; N]) -> T + Sync,
    join: impl Fn(T, T) -> T,
) -> Option<T> {
    let count = arrays.iter().map(|array| array.count).min().unwrap_or(0);
    let of_block = |blocks: &mut [[f64; BLOCK]; N], block: usize| {
        let range = block * BLOCK..count.min((block + 1) * BLOCK);
        arrays
            .iter()
            .zip(&mut *blocks)
            .for_each(|(array, block)| array.read(range.clone(), &mut block[..range.len()]));
        measure(range.start, blocks.each_ref().map(|block| &block[..range.len()]))
    };
    let blocks = (0..count.div_ceil(BLOCK)).into_par_iter().with_min_len(LEAST_BLOCKS);
    blocks.map_init(|| [[0.0; BLOCK]; N], of_block).collect::<Vec<_>>().into_iter().reduce(join)
}

/// The greatest of `least` and what `each` makes of a block's elements, NaNs aside.
pub(crate) fn greatest(block: &[f64], least: f64, each: impl Fn(f64) -> f64) -> f64 {
    folded(block, least, each, |a, b| if b > a { b } else { a })
}

/// The sum of what `each` makes of them.
pub(crate) fn total(block: &[f64], each: impl Fn(f64) -> f64) -> f64 {
    folded(block, 0.0, each, |a, b| a + b)
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn mapped<T: Copy>(from: &[T], into: &mut [f64], each: impl Fn(T) -> f64) {
    into.iter_mut().zip(from).for_each(|(number, &it)| *number = each(it));
}

/// What `each` makes of two blocks' corresponding elements.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(crate) fn zipped(a: &[f64], b: &[f64], into: &mut [f64], each: impl Fn(f64, f64) -> f64) {
    into.iter_mut().zip(a.iter().zip(b)).for_each(|(number, (&a, &b))| *number = each(a, b));
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn folded(block: &[f64], start: f64, each: impl Fn(f64) -> f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let (mut lanes, (chunks, rest)) = ([start; LANES], block.as_chunks::<LANES>());
    for chunk in chunks {
        lanes.iter_mut().zip(chunk).for_each(|(lane, &number)| *lane = join(*lane, each(number)));
    }
    lanes.into_iter().chain(rest.iter().map(|&number| each(number))).fold(start, &join)
}

/// How many elements pass a test, and where the first is.
pub(crate) fn counted(numbers: Numbers, test: impl Fn(f64) -> bool + Sync) -> Option<(u64, usize)> {
    let measure = |start: usize, [block]: [&[f64]; 1]| {
        let count = block.iter().filter(|&&number| test(number)).count() as u64;
        Some(block)
            .filter(|_| count > 0)?
            .iter()
            .position(|&number| test(number))
            .map(|at| (count, start + at))
    };
    summed([numbers], measure, |a, b| a.zip(b).map(|(a, b)| (a.0 + b.0, a.1)).or(a).or(b))?
}

/// The least finite number of a float type.
pub(crate) fn lowest(element: Element) -> f64 {
    match element {
        Element::F16 => f16::MIN.into(),
        Element::BF16 => bf16::MIN.into(),
        Element::F32 => f32::MIN.into(),
        _ => f64::MIN,
    }
}
