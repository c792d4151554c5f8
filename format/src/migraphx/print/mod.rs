//! Programs as MIGraphX prints them, wherever that stands: in a report of `perf`, a compiler's log or a message.
//!
//! A print has a program's operators, shapes, launch sizes and symbols, but neither weights nor code.

mod align;
mod assemble;
mod fields;
mod history;
mod line;
mod lists;
mod log;
mod paste;
mod scan;
mod shape;
mod times;

pub(crate) use scan::{Survey, survey};
pub(super) use shape::parse as parse_shape;
pub use times::{Call, Time, times};

use crate::{Error, Recovered, Result};

/// Reads the program in a text. Of a `MIGRAPHX_TRACE_COMPILE` log that is the last one, with the passes as its
/// history; of a bare summary of `perf`, an instruction for each group.
pub fn read_print(text: &str) -> Result<Recovered> {
    let scan = scan::scan(text);
    let mut notices = Vec::from_iter(scan.explain_unreadable());
    let steps = match scan.has_passes() {
        true => log::steps(scan.blocks, &mut notices),
        false => Vec::from_iter(paste::program(scan.blocks, &mut notices)),
    };
    if steps.is_empty() {
        let none = || Error::Invalid("the text has no instruction as MIGraphX prints them".into());
        return Ok(Recovered { builder: times::summary_as_program(text).ok_or_else(none)?, notices });
    }
    let builder = assemble::assemble(history::History::of(&steps));
    notices.extend(assemble::explain_gaps(&builder));
    Ok(Recovered { builder, notices })
}
