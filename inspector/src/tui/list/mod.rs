//! What every pane is made of: rows of coloured cells, and a cursor among them.

mod cursor;
mod entries;
mod flow;
mod heat;
mod histograms;
mod row;
mod summary;
mod theme;

pub use cursor::{Cursor, round_from};
pub use entries::{document_rows, entry_row, report_line_row};
pub use flow::{beside, wrapped};
pub use heat::{CAUSE, Reading, heat};
pub use histograms::histogram_rows;
pub use row::{Row, bar, cell, path};
pub use summary::{change_mark, instruction_row, label_width, line_row};
pub use theme::{Tag, Theme, Tone};
