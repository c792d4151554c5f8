//! What a compiler says of how it divided a kernel's work.

/// How a kernel's work is divided on one target, and why. It is only for people: running needs none of it.
///
/// It holds no name from the model, since it stays in a stripped program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// `gfx942`, `host` and the like.
    pub target: String,
    /// `matrix tiles`, `rows` and the like.
    pub name: String,
    /// The lengths of the piece that a workgroup takes at a time; empty if there is no tile.
    pub tile: Vec<u64>,
    /// How that piece is divided in turn, or empty.
    pub details: String,
    /// Why it was chosen, or empty.
    pub reason: String,
}

impl Schedule {
    /// A schedule that has nothing but its name so far.
    pub fn new(target: impl Into<String>, name: impl Into<String>) -> Self {
        Self { target: target.into(), name: name.into(), ..Self::default() }
    }

    /// What was chosen, in a line: `matrix tiles 128×128×32, 2×2 waves of 4×4 v_mfma_f32_16x16x16_f16`.
    pub fn summary(&self) -> String {
        let tile = Vec::from_iter(self.tile.iter().map(u64::to_string)).join("×");
        let mut summary = self.name.clone();
        for (separator, part) in [(" ", &tile), (", ", &self.details)] {
            if !part.is_empty() {
                summary.extend([separator, part]);
            }
        }
        summary
    }
}
