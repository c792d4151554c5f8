//! What a model's inputs and outputs hold, where a program has only tensors.

use mxray_format::model::Array;

/// The value of an input or an output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Item {
    /// One tensor.
    Tensor(Array),
    /// A sequence's.
    Sequence(Vec<Array>),
    /// That of an empty optional.
    Nothing,
}

impl Item {
    /// The tensors of some inputs as a program names them: those of a sequence `s` are `s.0`, `s.1` and so on.
    pub fn tensors(items: Vec<(String, Self)>) -> Vec<(String, Array)> {
        let mut tensors = Vec::with_capacity(items.len());
        for (name, item) in items {
            match item {
                Self::Tensor(array) => tensors.push((name, array)),
                Self::Sequence(parts) => tensors.extend(part_names(&name).zip(parts)),
                Self::Nothing => {}
            }
        }
        tensors
    }
}

pub(super) fn part_names(sequence: &str) -> impl Iterator<Item = String> {
    (0..).map(move |at: usize| format!("{sequence}.{at}"))
}
