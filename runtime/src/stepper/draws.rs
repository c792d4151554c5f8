//! The keys from which kernels make their random numbers.

use std::collections::HashMap;

#[derive(Default)]
pub(crate) struct Draws {
    seed: u64,
    /// How often each step has drawn.
    counts: HashMap<usize, u64>,
}

impl Draws {
    pub fn new(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    pub(super) fn next(&mut self, step: usize, stream: u64) -> u64 {
        let count = self.counts.entry(step).or_default();
        *count += 1;
        [self.seed, stream, *count - 1].into_iter().fold(0, |key, part| split_mix(key ^ part))
    }
}

/// The first output of SplitMix64 from this state.
fn split_mix(state: u64) -> u64 {
    let state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}
