//! How many work-items share a row of a reduction, and how many elements each takes at once.

use super::{Explanation, MAX_WORK_ITEMS, counted, powers_of_two};
use crate::ir::Extent;
use crate::kernel::Body;
use crate::target::{Capabilities, Style};

/// A shorter row, such as a pooling window, is quicker done by one work-item.
const MIN_SHARED_ROW: u64 = 32;
/// One wave takes a row alone while each lane has at most this many loads of it.
const MAX_WAVE_STEPS: u64 = 8;
/// Eight work-items side by side still read a whole cache line.
const MAX_STRIDED_TEAM: u64 = 32;
/// Bounds a kernel's code: its lines times the elements of a row that a work-item keeps.
const MAX_UNROLLED_LINES: u64 = 2048;
/// On the host a longer row is summed in parts, which loses less to rounding.
const MAX_HOST_STEPS: u64 = 256;

/// Rows, and how they lie in memory.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rows: Extent,
    pub length: Extent,
    /// Whether neighbouring elements belong to one row.
    pub is_contiguous: bool,
    /// The neighbours that a work-item takes at once: of one row if so, and else of as many rows.
    pub lanes: u64,
}

pub struct Seating {
    pub shape: Shape,
    /// The work-items that share a row; a power of two.
    pub team: u64,
    /// How many of them combine their parts within a wave. The rest goes through shared memory.
    pub in_wave: u64,
    pub teams: u64,
    /// Whether a row is loaded once and kept in registers, for all passes over it.
    pub is_unrolled: bool,
    pub style: Style,
}

impl Shape {
    /// The lanes along a row, and across rows.
    pub fn lanes(&self) -> [u64; 2] {
        if self.is_contiguous { [self.lanes, 1] } else { [1, self.lanes] }
    }

    /// The teams that there are in all.
    pub fn seats(&self) -> Extent {
        self.rows.div_ceil(self.lanes()[1])
    }

    /// The loads of one row.
    pub fn runs(&self) -> Extent {
        self.length.div_ceil(self.lanes()[0])
    }
}

impl Seating {
    pub fn of(shape: Shape, body: &Body, target: &Capabilities) -> Self {
        let (seats, runs, wave) =
            (shape.seats().typical().max(1), shape.runs().typical().max(1), target.wave_size);
        let fills = |team: u64, items: u64| seats.saturating_mul(team) / items >= target.compute_units;
        let fitting = runs.div_ceil(4).next_power_of_two().min(MAX_WORK_ITEMS);
        let team = match (target.style, shape.is_contiguous) {
            _ if shape.length.typical() < MIN_SHARED_ROW => 1,
            (Style::Vectors, _) => runs.div_ceil(MAX_HOST_STEPS).next_power_of_two().min(MAX_WORK_ITEMS),
            (Style::Waves, true) if runs <= wave * MAX_WAVE_STEPS => runs.next_power_of_two().min(wave),
            (_, true) => fitting,
            (_, false) => {
                let most = fitting.min(MAX_STRIDED_TEAM.max(MAX_WORK_ITEMS / seats.next_power_of_two()));
                powers_of_two(most).find(|&team| fills(team, MAX_WORK_ITEMS)).unwrap_or(most)
            }
        };
        let is_by_wave = target.style == Style::Waves && shape.is_contiguous;
        let items = match target.style {
            Style::Vectors => team * (MAX_WORK_ITEMS / runs).clamp(1, seats),
            // Smaller workgroups reach more compute units.
            Style::Waves if is_by_wave || team == 1 => {
                let sizes = powers_of_two(MAX_WORK_ITEMS).rev().filter(|&items| items >= wave.max(team));
                sizes.into_iter().find(|&items| fills(team, items)).unwrap_or(wave.max(team))
            }
            _ => (seats.min(MAX_WORK_ITEMS) * team).next_multiple_of(wave).min(MAX_WORK_ITEMS),
        };
        // An element takes a register, and so does each value that a later pass needs of it.
        let most = (target.registers * 2 / 5).min(MAX_UNROLLED_LINES / body.len() as u64);
        let is_short = shape.runs().div_ceil(team).fixed().is_some_and(|steps| steps * shape.lanes <= most);
        Self {
            shape,
            is_unrolled: target.style == Style::Waves && is_short,
            team,
            in_wave: if is_by_wave { team.min(wave) } else { 1 },
            teams: items / team,
            style: target.style,
        }
    }

    pub fn explain(&self, reduces: bool) -> Explanation {
        let Self { shape, team, in_wave, teams, .. } = *self;
        let (lanes, rows) = (counted(shape.lanes, "element"), teams * shape.lanes()[1]);
        if !reduces {
            let reason = "each result needs one element of each operand".into();
            return Explanation {
                name: "elements",
                tile: vec![rows],
                details: format!("{lanes} a work-item"),
                reason,
            };
        }
        let combined = match team {
            1 => "",
            _ if in_wave == team => ", combined within the wave",
            _ if in_wave > 1 => ", combined within each wave and then through LDS",
            _ => ", combined through shared memory",
        };
        let kept = if self.is_unrolled { ", kept in registers" } else { "" };
        let typical = if shape.rows.is_free() || shape.length.is_free() { "typically " } else { "" };
        let (count, length) = (counted(shape.rows.typical(), "row"), shape.length.typical());
        Explanation {
            name: "rows",
            tile: vec![rows, team * shape.lanes()[0]],
            details: format!("{} a row, {lanes} at once{kept}{combined}", counted(team, "work-item")),
            reason: format!(
                "{typical}{count} of {length} terms, which lie {} in memory",
                if shape.is_contiguous { "together" } else { "apart" }
            ),
        }
    }
}
