//! An index that stands for several at once, one in each lane of a vector.

use super::index::{Atom, Index, Source};
use crate::ir::Extent;

impl Index {
    /// This many neighbours, from 0.
    pub fn run(lanes: u64) -> Self {
        Self::atom(Source::Lane, lanes.into())
    }

    pub fn lanes(&self) -> u64 {
        self.terms.iter().map(|term| lanes_of(&term.0)).max().unwrap_or(1)
    }

    pub fn in_lane(&self, lane: u64) -> Self {
        self.substitute(&|atom| match atom.source {
            Source::Lane => Some(lane.into()),
            Source::Vector(variable, _) => Some(Self::atom(Source::InVector(variable, lane), atom.max.0 + 1)),
            _ => None,
        })
    }

    /// The least of its lanes and how far each is from that, if the distances are always the same.
    pub fn spacing(&self) -> Option<(Self, Vec<u64>)> {
        let (varying, same) = self.terms.iter().cloned().partition(|term| lanes_of(&term.0) > 1);
        let varying = Self::of_terms(varying);
        let offsets = (0..self.lanes()).map(|lane| varying.in_lane(lane).number());
        let offsets = offsets.collect::<Option<Vec<_>>>()?;
        let least = offsets.iter().copied().min()?;
        let distances = offsets.iter().map(|offset| offset.abs_diff(least)).collect();
        Some((Self { terms: same, constant: self.constant } + least, distances))
    }

    /// Its first lane, if there are several and they are neighbours in order.
    pub fn start_of_run(&self) -> Option<Self> {
        let (first, distances) = Some(self).filter(|it| it.lanes() > 1)?.spacing()?;
        distances.into_iter().eq(0..self.lanes()).then_some(first)
    }

    /// Which run of neighbours it is, and how many there are in `extent`, if none lies across that.
    pub fn as_whole_run(&self, extent: Extent) -> Option<(Self, Extent)> {
        let (runs, rest) = self.start_of_run()?.split(self.lanes().into());
        Some((runs, extent.exact_div(self.lanes().into())?)).filter(|_| rest == 0.into())
    }
}

fn lanes_of(atom: &Atom) -> u64 {
    match &atom.source {
        Source::Lane => atom.max.0.most() + 1,
        Source::Vector(_, lanes) => *lanes,
        source => source.operands().map(Index::lanes).max().unwrap_or(1),
    }
}

/// The greatest power of two up to `most` that always divides `extent`.
pub fn widest_run(extent: Extent, most: u64) -> u64 {
    let widths = (0..=most.max(1).ilog2()).rev().map(|power| 1 << power);
    widths.into_iter().find(|&width: &u64| extent.exact_div(width.into()).is_some()).unwrap_or(1)
}
