//! Times from a profile, coloured by how they compare.

use super::{
    row::{Cell, cell},
    theme::{HOTTEST, Tone},
};
use crate::text;

/// A time, hotter the nearer it is to `longest`: each halving is a step cooler.
pub fn heat_cell(nanoseconds: u64, longest: u64) -> Cell {
    let time = if nanoseconds == 0 { String::new() } else { text::duration(nanoseconds) };
    cell(time, heat(nanoseconds, longest)).right(7)
}

pub fn heat(nanoseconds: u64, longest: u64) -> Tone {
    let halvings = longest.checked_div(nanoseconds).map(|ratio| ratio.max(1).ilog2());
    let heat = halvings.and_then(|halvings| HOTTEST.checked_sub(halvings as u8));
    heat.map_or(Tone::Faint, Tone::Heat)
}
