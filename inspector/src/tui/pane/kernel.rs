//! What the panes that show the inside of a kernel have in common.

use super::Pane;
use crate::tui::{list::Cursor, state::State};

/// Where the cursor goes for a selection that was made in another pane.
///
/// Parameters and the prologue come first, but a row that `computes` is of more interest.
pub fn row_for_selection(
    pane: &impl Pane,
    state: &State,
    cursor: Cursor,
    has_focus: bool,
    computes: impl Fn(usize) -> bool,
) -> Option<usize> {
    let (rows, is_linked) = (0..pane.length(state), |&row: &usize| pane.is_linked(state, row));
    let stays = Some(cursor.row).filter(|row| is_linked(row) && (*row > 0 || has_focus));
    let first_linked = || rows.clone().filter(is_linked).min_by_key(|&row| !computes(row));
    let first_working = || rows.clone().find(|&row| computes(row)).filter(|_| cursor.is_new());
    stays.or_else(first_linked).or_else(first_working)
}
