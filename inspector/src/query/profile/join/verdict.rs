//! What a launch turns out to be.

use super::sets::{Set, Sets};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Verdict {
    /// The instruction in this slot.
    At(usize),
    /// One of several.
    Among(Set),
    /// Not of this program.
    Foreign,
    /// Launched to be timed, while the program was being compiled.
    Tuning,
}

impl Verdict {
    pub fn among(set: Set, sets: &Sets) -> Self {
        match *sets.slots(set) {
            [] => Self::Foreign,
            [slot] => Self::At(slot),
            _ => Self::Among(set),
        }
    }

    /// The slots that it may be.
    pub fn slots<'a>(&'a self, sets: &'a Sets) -> &'a [usize] {
        match self {
            Self::At(slot) => std::slice::from_ref(slot),
            Self::Among(set) => sets.slots(*set),
            Self::Foreign | Self::Tuning => &[],
        }
    }
}
