//! Results go to standard output; notices and errors go to standard error.

use crate::failure::Result;
use std::{
    fmt::Display,
    io::{self, BufWriter, StdoutLock, Write},
};

/// Buffered standard output.
pub type Stdout = BufWriter<StdoutLock<'static>>;

/// Lends standard output to `write`, and flushes it whether or not that succeeds.
pub fn print<T>(write: impl FnOnce(&mut Stdout) -> Result<T>) -> Result<T> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = write(&mut out);
    let flushed = out.flush();
    let value = written?;
    flushed?;
    Ok(value)
}

/// Tells the user something that is not a result.
pub fn notice(message: impl Display) {
    say("note", message);
}

/// Tells the user what went wrong.
pub fn error(message: impl Display) {
    say("error", message);
}

fn say(label: &str, message: impl Display) {
    // Messages quote names from models, which may hold terminal control sequences.
    let escape =
        |c: char| if c.is_control() && c != '\n' { c.escape_debug().collect() } else { c.to_string() };
    let text: String = message.to_string().chars().map(escape).collect();
    // If standard error is closed there is nobody left to tell.
    let _ = crate::progress::suspend(|| writeln!(io::stderr(), "{label}: {text}"));
}
