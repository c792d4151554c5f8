//! Answers as text, tables and links, before it is known whether they are printed or browsed.
//!
//! A [`Document`] is a page, which a printer writes and the interface shows on a screen of its own. A [`Story`] is all
//! that there is to say about a node or an instruction, by topic: it makes a page, or fills the pane of details.

mod line;
mod page;
pub mod story;
mod table;

pub use line::{Emphasis, Line, Link};
pub use page::Document;
pub use story::Story;
pub use table::Table;
