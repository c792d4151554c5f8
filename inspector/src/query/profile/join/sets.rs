//! Sets of slots, each kept once. A million launches have only a few hundred between them.

use crate::evidence::Numbered;

/// Positions in a schedule's slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Set(u32);

impl Set {
    pub const EMPTY: Self = Self(0);
}

#[derive(Clone, Debug)]
pub(crate) struct Sets(Numbered<Box<[usize]>>);

impl Default for Sets {
    fn default() -> Self {
        let mut sets = Self(Numbered::default());
        sets.of([]);
        sets
    }
}

impl Sets {
    pub fn of(&mut self, slots: impl IntoIterator<Item = usize>) -> Set {
        let mut slots = Vec::from_iter(slots);
        slots.sort_unstable();
        slots.dedup();
        Set(self.0.number(slots.into()))
    }

    /// In order.
    pub fn slots(&self, set: Set) -> &[usize] {
        self.0.at(set.0)
    }

    pub fn holds(&self, set: Set, slot: usize) -> bool {
        self.slots(set).binary_search(&slot).is_ok()
    }

    pub fn filtered(&mut self, set: Set, keep: impl Fn(usize) -> bool) -> Set {
        let kept: Vec<_> = self.slots(set).iter().copied().filter(|&slot| keep(slot)).collect();
        self.of(kept)
    }
}
