//! The product of two matrices, on one thread.

use super::buffer::Plain;
use std::ops::Range;

/// With more rows than this, rearranging the right factor pays.
pub const THIN: usize = 2;
const LANES: usize = 16;

/// It is not empty.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    pub data: &'a [T],
    pub dims: [usize; 2],
    pub strides: [usize; 2],
}

impl<T: Copy> Matrix<'_, T> {
    /// Some of the rows, if `axis` is 0, or of the columns.
    pub fn part(mut self, axis: usize, range: Range<usize>) -> Self {
        self.data = &self.data[range.start * self.strides[axis]..];
        self.dims[axis] = range.len();
        self
    }

    fn at(&self, row: usize, column: usize) -> T {
        self.data[row * self.strides[0] + column * self.strides[1]]
    }

    fn is_inside_its_data(&self) -> bool {
        let reach = |axis: usize| self.dims[axis].checked_sub(1)?.checked_mul(self.strides[axis]);
        reach(0).zip(reach(1)).is_some_and(|(down, across)| down.saturating_add(across) < self.data.len())
    }
}

/// The signature of `matrixmultiply`'s functions.
type Gemm<T> = unsafe fn(
    usize,
    usize,
    usize,
    T,
    *const T,
    isize,
    isize,
    *const T,
    isize,
    isize,
    T,
    *mut T,
    isize,
    isize,
);

/// A type in which products are summed.
pub trait Factor: Plain + From<u8> {
    const GEMM: Option<Gemm<Self>>;

    fn plus_product(self, a: Self, b: Self) -> Self;
}

impl Factor for f32 {
    const GEMM: Option<Gemm<Self>> = Some(matrixmultiply::sgemm);

    #[inline]
    fn plus_product(self, a: Self, b: Self) -> Self {
        self + a * b
    }
}

impl Factor for f64 {
    const GEMM: Option<Gemm<Self>> = Some(matrixmultiply::dgemm);

    #[inline]
    fn plus_product(self, a: Self, b: Self) -> Self {
        self + a * b
    }
}

impl Factor for i64 {
    const GEMM: Option<Gemm<Self>> = None;

    #[inline]
    fn plus_product(self, a: Self, b: Self) -> Self {
        self.wrapping_add(a.wrapping_mul(b))
    }
}

/// Writes `a × b`, packed, over the zeros of `out`.
pub fn multiply<T: Factor>(a: Matrix<T>, b: Matrix<T>, out: &mut [T]) {
    let ([rows, depth], columns) = (a.dims, b.dims[1]);
    let (has_rows, has_columns) = (b.strides[1] == 1, a.strides[1] == 1 && b.strides[0] == 1);
    if let Some(gemm) = T::GEMM.filter(|_| rows > THIN || !(has_rows || has_columns)) {
        return call(gemm, a, b, out);
    }
    for (row, out) in out.chunks_mut(columns).enumerate() {
        if has_rows {
            for k in 0..depth {
                let (a, b) = (a.at(row, k), &b.data[k * b.strides[0]..]);
                out.iter_mut().zip(b).for_each(|(sum, &b)| *sum = sum.plus_product(a, b));
            }
            continue;
        }
        for (column, out) in out.iter_mut().enumerate() {
            *out = if has_columns {
                inner(&a.data[row * a.strides[0]..][..depth], &b.data[column * b.strides[1]..][..depth])
            } else {
                (0..depth).fold(*out, |sum, k| sum.plus_product(a.at(row, k), b.at(k, column)))
            };
        }
    }
}

fn inner<T: Factor>(a: &[T], b: &[T]) -> T {
    let mut sums = [T::default(); LANES];
    let mut add = |a: &[T], b: &[T]| {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, &a), &b)| *sum = sum.plus_product(a, b));
    };
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    a.iter().zip(b).for_each(|(a, b)| add(a, b));
    add(a_rest, b_rest);
    sums.into_iter().fold(T::default(), |total, sum| total.plus_product(sum, 1.into()))
}

#[expect(unsafe_code, reason = "`matrixmultiply` takes pointers")]
fn call<T: Factor>(gemm: Gemm<T>, a: Matrix<T>, b: Matrix<T>, out: &mut [T]) {
    let ([m, k], [depth, n]) = (a.dims, b.dims);
    assert!(
        a.is_inside_its_data() && b.is_inside_its_data() && k == depth && m.checked_mul(n) == Some(out.len())
    );
    let [[a_down, a_across], [b_down, b_across]] =
        [a.strides, b.strides].map(|both| both.map(|it| it as isize));
    let (a, b, out) = (a.data.as_ptr(), b.data.as_ptr(), out.as_mut_ptr());
    // SAFETY: As asserted, each element of `a` and `b` is inside its slice, and `out` is a packed m × n matrix.
    // It is borrowed mutably, so it overlaps neither.
    unsafe { gemm(m, k, n, 1.into(), a, a_down, a_across, b, b_down, b_across, 0.into(), out, n as isize, 1) }
}
