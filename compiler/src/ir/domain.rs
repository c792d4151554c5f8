//! What a kernel's work-items run over.

use super::extent::{Extent, volume};

/// Fusion decides it, and a schedule divides it among workgroups.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    /// This many elements, one each.
    Elements(Extent),
    /// The rows of reductions. A reduction's result is used only in its own row.
    Rows(Runs),
    /// Tiles of this many elements in all. A product's result is used only at its own position.
    Tiles(Extent),
    /// The same for the second of two products, whose left factor is a softmax over the first.
    Attention(Extent),
}

impl Domain {
    pub fn is_tiled(&self) -> bool {
        matches!(self, Self::Tiles(_) | Self::Attention(_))
    }
}

/// A shape's axes, told apart only by whether they are reduced or broadcast.
///
/// Extents, outermost first, each marked or not. Neighbours differ in their mark and none is 1, so
/// two shapes have equal runs just when their marked axes pick the same elements.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Runs(Vec<(Extent, bool)>);

impl Runs {
    fn new(axes: impl Iterator<Item = (Extent, bool)>) -> Self {
        let mut runs: Vec<(Extent, bool)> = Vec::new();
        for (extent, marked) in axes.filter(|&(extent, _)| extent != 1) {
            match runs.last_mut() {
                Some(last) if last.1 == marked => last.0 = last.0 * extent,
                _ => runs.push((extent, marked)),
            }
        }
        Self(runs)
    }

    /// Marks the reduced axes.
    pub fn reduction(dims: &[Extent], axes: &[usize]) -> Self {
        Self::new(dims.iter().enumerate().map(|(axis, &dim)| (dim, axes.contains(&axis))))
    }

    /// Marks the axes of `to` along which `from` repeats, unless only a run can tell which those are.
    pub fn broadcast(from: &[Extent], to: &[Extent]) -> Option<Self> {
        let padded = std::iter::repeat_n(&Extent::ONE, to.len() - from.len()).chain(from);
        let axes = to.iter().zip(padded);
        let is_certain = axes.clone().all(|(dim, source)| source == dim || *source == 1);
        is_certain.then(|| Self::new(axes.map(|(&dim, &source)| (dim, source != dim))))
    }

    /// The extents and strides of the marked runs, or of the others.
    pub fn axes(&self, marked: bool) -> (Vec<Extent>, Vec<Extent>) {
        let stride = |at: usize| self.0[at + 1..].iter().map(|run| run.0).product::<Extent>();
        self.0
            .iter()
            .enumerate()
            .filter(|(_, run)| run.1 == marked)
            .map(|(at, run)| (run.0, stride(at)))
            .unzip()
    }

    /// The extents of all runs, and which of them are marked.
    pub fn as_reduction(&self) -> (Vec<Extent>, Vec<usize>) {
        (self.0.iter().map(|run| run.0).collect(), (0..self.0.len()).filter(|&at| self.0[at].1).collect())
    }

    /// The number of results of the reduction.
    pub fn rows(&self) -> Extent {
        self.axes(false).0.iter().product()
    }

    /// The number of elements that go into each.
    pub fn row_length(&self) -> Extent {
        self.axes(true).0.iter().product()
    }

    /// Whether neighbouring elements belong to one row.
    pub fn rows_are_contiguous(&self) -> bool {
        self.0.last().is_some_and(|run| run.1)
    }
}

/// The batches of a `dot` with these lengths, and the rows, the columns and the depth of each. With one right factor for all,
/// the batch is just more rows, and tiles are fuller.
pub fn as_matrices(left: &[Extent], right: &[Extent], result: &[Extent]) -> [Extent; 4] {
    let (batches, rows) = (volume(&result[..result.len() - 2]), left[left.len() - 2]);
    let (columns, depth) = (right[right.len() - 1], left[left.len() - 1]);
    let shares_right = right[..right.len() - 2].iter().all(|&dim| dim == 1);
    if shares_right { [Extent::ONE, batches * rows, columns, depth] } else { [batches, rows, columns, depth] }
}
