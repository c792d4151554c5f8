//! What every pane is made of: rows of coloured cells, and a cursor among them.

mod cursor;
mod entries;
mod heat;
mod row;
mod summary;
mod theme;

pub use cursor::{Cursor, round_from};
pub use entries::{document_rows, entry_row};
pub use heat::{heat, heat_cell};
pub use row::{Row, cell, path};
pub use summary::{change_mark, instruction_row, label_width, line_row};
pub use theme::{Tag, Theme, Tone};
