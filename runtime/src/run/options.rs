//! What the caller can ask of a run.

use crate::{References, inputs, recompute::Interpreter, stepper::Interrupt};
use std::{num::NonZeroU64, sync::Arc};

/// How to run a program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How many times to run it.
    pub replays: NonZeroU64,
    /// The names of an output and of the input that it becomes in the next replay, without leaving the device. Each
    /// `*` in the first matches any text, which that in the second then stands for.
    ///
    /// A later run of a [`Loaded`](super::Loaded) program is fed as well, if it is given none of these inputs.
    pub feeds: Vec<(String, String)>,
    /// On a GPU, capture each unbroken run of dispatches into a HIP graph, and replay that while shapes repeat.
    pub graph: bool,
    /// Time each dispatch, outside any graph.
    pub profile: bool,
    /// Stop after a dispatch that makes a NaN or an infinity.
    pub check_finite: bool,
    /// Stop after a dispatch whose node was given an index that is out of range.
    pub check_indices: bool,
    /// At the end, say which tensors `f16` could not hold.
    pub check_f16: bool,
    /// Compare the first replay's tensors with these.
    pub references: Option<References>,
    /// What a comparison lets an [error](super::Difference::error) be. The default suits each tensor's type.
    pub tolerance: Option<f64>,
    /// With one, checks, comparisons and [`Run::read`](super::Run::read) also see the tensors that kernels never store.
    pub interpreter: Option<Arc<dyn Interpreter>>,
    /// It can stop a run between any two steps.
    pub interrupt: Option<Arc<dyn Interrupt>>,
    /// Give each value memory of its own, which [`Run::read`](super::Run::read) needs.
    pub keep_values: bool,
    /// It decides the random numbers of all runs. Each replay, and each later run, draws new ones.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            replays: NonZeroU64::MIN,
            feeds: Vec::new(),
            graph: false,
            profile: false,
            check_finite: false,
            check_indices: false,
            check_f16: false,
            references: None,
            tolerance: None,
            interpreter: None,
            interrupt: None,
            keep_values: false,
            seed: 0,
        }
    }
}

impl Options {
    /// The input that an output of this name would feed.
    pub fn fed_input(&self, output: &str) -> Option<String> {
        self.feeds.iter().find_map(|feed| inputs::fed_input(feed, output))
    }
}
