//! The text that `migraphx-driver perf` prints.

use super::records::{Kernel, Launch, Process, Timing};

/// The timed instructions or, without any, the summary; `None` if the text has neither.
pub(super) fn read(text: &str) -> Option<Process> {
    let timed_lines = || text.lines().filter_map(timed);
    let instructions = timed_lines().filter_map(|(subject, time)| instruction(subject, time));
    let groups = timed_lines().filter_map(|(subject, time)| group(subject, time));
    process("migraphx-driver perf", instructions)
        .or_else(|| process("migraphx-driver perf's summary", groups))
}

fn process(source: &'static str, timings: impl Iterator<Item = (Kernel, Timing)>) -> Option<Process> {
    let mut process = Process::new(source);
    for (kernel, timing) in timings {
        let kernel = process.kernels.number(kernel);
        process.launches.push(Launch { kernel, timing, ..Launch::default() });
    }
    process.streams.number(Default::default());
    (!process.is_empty()).then_some(process)
}

/// What stands before and after the colon of `…: 0.0123ms, 4%`, which may be quoted in a message.
fn timed(line: &str) -> Option<(&str, &str)> {
    let (timed, _percent) = line.trim().strip_suffix('%')?.rsplit_once("ms, ")?;
    timed.trim_start_matches(['>', ' ']).rsplit_once(": ")
}

fn nanoseconds(milliseconds: &str) -> Option<u64> {
    Some((milliseconds.parse::<f64>().ok()? * 1e6).round() as u64)
}

fn instruction(subject: &str, time: &str) -> Option<(Kernel, Timing)> {
    Some((printed_kernel(subject)?, Timing::once(nanoseconds(time)?)))
}

/// `@7 = gpu::code_object[symbol_name=add_kernel,global=8,local=64,](@5,@6) -> …`
pub(super) fn printed_kernel(subject: &str) -> Option<Kernel> {
    let (label, operator) = subject.split_once(" = ")?;
    let operator = operator.split(" -> ").next()?;
    let field = |key: &str| operator.split(['[', ',', ']']).find_map(|field| field.strip_prefix(key));
    let number = |key| field(key)?.parse().ok();
    let name = match field("symbol_name=") {
        Some(symbol) => symbol,
        None if operator.starts_with("@param:") => "@param",
        None => operator.split(['[', '(', '{', ',']).next()?,
    };
    let size = number("global=").zip(number("local="));
    Some(Kernel { size, label: Some(label.into()), ..Kernel::named(name) })
}

/// `gpu::code_object::add_kernel` with `0.5ms / 4 = 0.125`, or in old releases with `0.5`.
fn group(subject: &str, time: &str) -> Option<(Kernel, Timing)> {
    let name = Some(subject).filter(|subject| !subject.contains(' '))?;
    let (time, calls) = match time.split_once("ms / ") {
        Some((total, rest)) => (total, rest.split(' ').next()?.parse().ok()?),
        None => (time, 1),
    };
    let kernel = Kernel::named(name.strip_prefix("gpu::code_object::").unwrap_or(name));
    Some((kernel, Timing { time: nanoseconds(time)?, calls }))
}
