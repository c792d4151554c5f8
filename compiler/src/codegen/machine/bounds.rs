//! Keeps indices inside their extents. A run of neighbours stays one where it can, so that it is still read at once.

use super::{Index, Machine};
use crate::codegen::llvm_ir::Register;
use crate::ir::Extent;

/// Divisions nested deeper than this are computed and forgotten, so that indices stay small.
const MAX_INDEX_DEPTH: u32 = 3;

impl<'f> Machine<'f> {
    /// The same number, which the caller knows to be below `extent` here.
    pub fn assume_below(&self, index: Index, extent: Extent) -> Index {
        let lanes = index.lanes();
        if index.is_below(extent) && index.depth() <= MAX_INDEX_DEPTH {
            index
        } else if let Some((run, runs)) = index.as_whole_run(extent) {
            self.assume_below(run, runs) * lanes + Index::run(lanes)
        } else if let Some(first) = index.start_of_run() {
            self.assume_below(first, extent - (lanes - 1)) + Index::run(lanes)
        } else {
            self.bounded(&index, extent, || (self.register(&index), None)).0
        }
    }

    /// Whether the index is outside `0..extent`, unless it never is. It is a vector only if the lanes may differ in that.
    pub fn is_outside(&self, index: &Index, extent: Extent) -> Option<Register<'f>> {
        if let Some((run, runs)) = index.as_whole_run(extent) {
            return self.is_outside(&run, runs);
        }
        (!index.is_below(extent))
            .then(|| self.for_kernel(|| self.register(index).compare("uge", self.count(extent))))
    }

    /// An index that is safe to read at: 0 where the given one is outside `0..extent`. Reading there
    /// and discarding the value needs no branch, so a wave's loads are all in flight together.
    pub fn clamp(&self, index: Index, extent: Extent) -> (Index, Option<Register<'f>>) {
        if index.is_below(extent) {
            return (index, None);
        } else if let Some((run, runs)) = index.as_whole_run(extent) {
            let (run, outside) = self.clamp(run, runs);
            return (run * index.lanes() + Index::run(index.lanes()), outside);
        }
        self.bounded(&index, extent, || {
            let (register, outside) = (self.register(&index), self.is_outside(&index, extent));
            (outside.map_or(register, |outside| self.for_kernel(|| register.unless(outside, 0))), outside)
        })
    }

    /// One variable for an index within an extent, so that what is read there is read once.
    fn bounded(
        &self,
        index: &Index,
        extent: Extent,
        compute: impl FnOnce() -> (Register<'f>, Option<Register<'f>>),
    ) -> (Index, Option<Register<'f>>) {
        let key = (index.clone(), extent);
        if let Some(known) = self.known.borrow().bounded.get(&key) {
            return known.clone();
        }
        let (register, outside) = compute();
        let bounded = (self.variable(register, extent), outside);
        self.known.borrow_mut().bounded.insert(key, bounded.clone());
        bounded
    }

    /// Runs `body` only where the index is below `extent`, which must be the same in all its lanes.
    pub fn if_below(&self, index: Index, extent: impl Into<Extent>, body: impl FnOnce(Index)) {
        let extent = extent.into();
        match self.is_outside(&index, extent) {
            None => body(index),
            outside => self.unless(outside, || body(self.assume_below(index, extent))),
        }
    }

    /// Runs `body` unless there is a condition and it holds.
    pub fn unless(&self, condition: Option<Register<'f>>, body: impl FnOnce()) {
        match condition {
            Some(condition) => self.function.when(!condition, || self.scope(body)),
            None => body(),
        }
    }

    /// What `filled` gives, or `empty` in a run where `count` is 0 and so there may be nothing to read.
    pub fn unless_empty(
        &self,
        count: Extent,
        empty: impl Fn() -> Register<'f>,
        filled: impl Fn() -> Register<'f>,
    ) -> Register<'f> {
        match self.is_outside(&0.into(), count) {
            _ if count == 0 => empty(),
            Some(is_empty) => self
                .function
                .choose(is_empty, |is_empty| self.scope(|| if is_empty { empty() } else { filled() })),
            None => filled(),
        }
    }
}
