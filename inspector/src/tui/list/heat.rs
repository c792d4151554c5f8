//! Times from a profile and errors from a comparison, coloured by their size.

use super::{
    row::{Cell, cell},
    theme::{HOTTEST, Tone},
};
use crate::{query::Deviation, report::comparison, text};

/// Marks a cause, and whatever holds one.
pub const CAUSE: &str = "!";

/// Smaller errors have no colour. Each factor of ten from here is a step hotter.
const COOLEST_ERROR: f64 = 1e-5;

/// What the heat of a row stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    /// In nanoseconds, with the time that it is compared with.
    Time { own: u64, longest: u64 },
    /// `None` where nothing was compared.
    Error(Option<Deviation>),
}

impl Reading {
    /// Orders readings of one kind.
    pub fn rank(self) -> u64 {
        match self {
            Self::Time { own, .. } => own,
            // The bits of floats that are not negative are in their order.
            Self::Error(deviation) => deviation.map_or(0, |deviation| deviation.error.abs().to_bits() + 1),
        }
    }

    pub fn cell(self) -> Cell {
        match self {
            Self::Time { own: 0, .. } => cell("", Tone::Faint).right(7),
            Self::Time { own, longest } => cell(text::duration(own), heat(own, longest)).right(7),
            Self::Error(None) => cell("", Tone::Faint).right(8),
            Self::Error(Some(Deviation { error, has_cause })) => {
                let mark = if has_cause { CAUSE } else { " " };
                cell(format!("{mark}{:>7}", comparison::error(error)), error_heat(error)).right(8)
            }
        }
    }
}

/// Hotter the nearer an amount is to the `largest`: each halving is a step cooler.
pub fn heat(amount: u64, largest: u64) -> Tone {
    let halvings = largest.checked_div(amount).map(|ratio| ratio.max(1).ilog2());
    let heat = halvings.and_then(|halvings| HOTTEST.checked_sub(halvings as u8));
    heat.map_or(Tone::Faint, Tone::Heat)
}

/// An error is relative already, so its scale is fixed, and a run that agrees has nothing red.
fn error_heat(error: f64) -> Tone {
    let decades = (error / COOLEST_ERROR).log10();
    if decades >= 0.0 { Tone::Heat((decades as u8).min(HOTTEST)) } else { Tone::Faint }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_factor_of_ten_in_an_error_is_a_step() {
        let [cold, warm, hot] = [Tone::Heat(0), Tone::Heat(2), Tone::Heat(HOTTEST)];
        let errors = [0.0, 9e-6, 2e-5, 2e-3, 0.2, f64::INFINITY];
        assert_eq!(errors.map(error_heat), [Tone::Faint, Tone::Faint, cold, warm, hot, hot]);
    }
}
