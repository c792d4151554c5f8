//! The text that `migraphx-driver perf` prints.

use super::records::{Event, Timing, Trace};

/// The timed lines; `None` if the text has none.
pub(super) fn parse(text: &str) -> Option<Trace> {
    let events: Vec<Event> = text.lines().filter_map(event).collect();
    (!events.is_empty()).then_some(Trace { source: "migraphx-driver perf", ordered: false, events })
}

/// `@7 = gpu::code_object[symbol_name=add_kernel,global=8,local=64,](@5,@6) -> …: 0.0123ms, 4%`
fn event(line: &str) -> Option<Event> {
    let (timed, _percent) = line.trim().strip_suffix('%')?.rsplit_once("ms, ")?;
    let (instruction, milliseconds) = timed.rsplit_once(": ")?;
    let (label, operator) = instruction.split_once(" = ")?;
    let operator = operator.split(" -> ").next()?;
    let field = |key: &str| operator.split(['[', ',', ']']).find_map(|field| field.strip_prefix(key));
    let number = |key| field(key)?.parse().ok();
    let name = match field("symbol_name=") {
        Some(symbol) => symbol,
        None if operator.starts_with("@param:") => "@param",
        None => operator.split(['[', '(', '{', ',']).next()?,
    };
    let time = (milliseconds.parse::<f64>().ok()? * 1e6).round() as u64;
    Some(Event {
        name: name.into(),
        launch: number("global=").zip(number("local=")),
        label: Some(label.into()),
        timing: Timing { time, calls: 1 },
    })
}
