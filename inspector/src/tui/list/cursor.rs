//! The selected row of a list, and the rows around it that are in view.

use crate::tui::keymap::{Direction, Motion};
use std::ops::Range;

/// Rows kept in view beyond the cursor.
const MARGIN: usize = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub row: usize,
    top: usize,
    is_placed: bool,
}

impl Cursor {
    /// The row that a motion leads to, in a list of `length` rows of which `height` are in view.
    pub fn after(self, motion: Motion, length: usize, height: usize) -> usize {
        let (direction, distance) = match motion {
            Motion::Row(direction) => (direction, 1),
            Motion::Page(direction) => (direction, height.saturating_sub(1).max(1)),
            Motion::End(direction) => (direction, length),
        };
        match direction {
            Direction::Backward => self.row.saturating_sub(distance),
            Direction::Forward => (self.row + distance).min(length.saturating_sub(1)),
        }
    }

    /// Goes to a row without moving on the screen, for when the rows around it have changed.
    pub fn shift(&mut self, row: usize) {
        (self.top, self.row) = (row.saturating_sub(self.row.saturating_sub(self.top)), row);
    }

    /// Scrolls just enough to show the cursor, or, after a long jump, puts it near the top.
    pub fn settle(&mut self, length: usize, height: usize) {
        (self.row, self.is_placed) = (self.row.min(length.saturating_sub(1)), true);
        if height == 0 {
            return;
        }
        if self.row + height < self.top || self.row > self.top + 2 * height {
            self.top = self.row.saturating_sub(height / 4);
        }
        let margin = MARGIN.min((height - 1) / 2);
        let lowest = (self.row + margin + 1).saturating_sub(height);
        self.top = self.top.clamp(lowest, self.row.saturating_sub(margin)).min(length.saturating_sub(height));
    }

    /// Goes to a row and, if that is at the edge of the view or beyond, puts it in the middle.
    pub fn jump(&mut self, row: usize, height: usize) {
        if std::mem::replace(&mut self.row, row) != row {
            self.reveal(row.saturating_sub(MARGIN)..row + MARGIN + 1, height);
        }
    }

    /// Goes to a row and, unless that is well in view, scrolls to show what follows it.
    pub fn lead_with(&mut self, row: usize, height: usize) {
        if row != self.row && !(self.top..self.top + height * 2 / 3).contains(&row) {
            self.top = row.saturating_sub(MARGIN);
        }
        (self.row, self.is_placed) = (row, true);
    }

    /// Scrolls so that these rows are in view, or as many of the first as fit.
    pub fn reveal(&mut self, rows: Range<usize>, height: usize) {
        if rows.start < self.top || rows.end > self.top + height {
            self.top = rows.start.saturating_sub(height.saturating_sub(rows.len()) / 2);
        }
    }

    /// Whether it has yet to be put on a row of its list.
    pub fn is_new(self) -> bool {
        !self.is_placed
    }

    /// `4/20`.
    pub fn among(self, length: usize) -> String {
        format!("{}/{length}", (self.row + 1).min(length))
    }

    pub fn visible(self, length: usize, height: usize) -> Range<usize> {
        self.top.min(length)..(self.top + height).min(length)
    }
}

/// Every row of a list once, going round from `start`.
pub fn round_from(start: usize, direction: Direction, length: usize) -> impl Iterator<Item = usize> {
    (0..length).map(move |step| match direction {
        Direction::Forward => (start + step) % length,
        Direction::Backward => (start + length - step) % length,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_is_always_in_a_full_view() {
        for (length, height) in [(1, 1), (3, 10), (50, 1), (50, 2), (50, 7)] {
            let mut cursor = Cursor::default();
            for row in [0, 1, 49, 20, 21, 99, 5] {
                cursor.row = row;
                cursor.settle(length, height);
                let visible = cursor.visible(length, height);
                assert!(visible.contains(&row.min(length - 1)), "{cursor:?} of {length} in {height}");
                assert_eq!(visible.len(), length.min(height));
            }
        }
    }
}
