//! Results go to standard output; notices and errors go to standard error.

use crate::command::failure::{Failure, Result, Status};
use mxray_format::{STANDARD_OUTPUT, inputs};
use mxray_inspector::{
    Inspector,
    report::{Printer, Style},
    text,
};
use std::{
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Write},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

static NOTICES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Whether standard output carries a file, so that results go to standard error.
static IS_CEDED: AtomicBool = AtomicBool::new(false);

/// Buffered standard output.
pub type Stdout = BufWriter<Box<dyn Write>>;

/// The flag that chooses between text and JSON.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Format {
    /// Print JSON, one object a line
    #[arg(long)]
    pub json: bool,
}

/// The flag that bounds a report's lists.
#[derive(clap::Args, Clone, Copy)]
pub struct Top {
    /// The most rows in each list, or 0 for all. JSON always has all
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,
}

impl Top {
    pub fn rows(self) -> usize {
        if self.top == 0 { usize::MAX } else { self.top }
    }
}

impl Format {
    /// Lends `write` a printer of reports that suits standard output.
    pub fn print<T>(self, write: impl FnOnce(&mut Printer) -> mxray_inspector::Result<T>) -> Result<T> {
        let style = match (self.json, io::stdout().is_terminal()) {
            (true, _) => Style::Json,
            (false, false) => Style::Piped,
            (false, true) => terminal(),
        };
        print(|out| Ok(write(&mut Printer::new(out, style))?))
    }
}

fn terminal() -> Style {
    let no_color = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let columns = terminal_size::terminal_size().map_or(usize::MAX, |(width, _)| width.0.into());
    Style::Terminal { emphasis: !no_color && !is_dumb, columns }
}

/// Lends standard output to `write`, and flushes it whether or not that succeeds.
pub fn print<T>(write: impl FnOnce(&mut Stdout) -> Result<T>) -> Result<T> {
    // As in `mxray dump FILE >> FILE`.
    inputs::check_output(STANDARD_OUTPUT.as_ref())?;
    let stream: Box<dyn Write> =
        if IS_CEDED.load(Ordering::Relaxed) { Box::new(io::stderr()) } else { Box::new(io::stdout().lock()) };
    let mut out = BufWriter::with_capacity(1 << 16, stream);
    let written = write(&mut out);
    let flushed = out.flush();
    let value = written?;
    flushed?;
    Ok(value)
}

/// Leaves standard output to a file that is written there: [`print()`] turns to standard error.
pub fn cede() {
    IS_CEDED.store(true, Ordering::Relaxed);
}

/// Tells the user something that is not a result.
pub fn notice(message: impl Display) {
    NOTICES.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_string());
    say("note", message);
}

/// Says how far these programs' symbols can be trusted, once for all of them. It follows a report,
/// where it does not scroll away.
pub fn symbol_caveat<'a>(inspectors: impl IntoIterator<Item = &'a Inspector>) -> Result {
    let mut caveats = inspectors.into_iter().filter_map(|inspector| inspector.symbol_caveat().transpose());
    caveats.next().transpose()?.into_iter().for_each(notice);
    Ok(())
}

/// The notices so far, for a command that is about to cover them with a screen of its own.
pub fn notices() -> Vec<String> {
    NOTICES.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Prints a failure's message, if it has one, and gives its status.
pub fn report(failure: Failure) -> Status {
    failure.error.into_iter().for_each(error);
    failure.status
}

/// Reports a failure and ends the process, from a thread that cannot return.
pub fn exit(failure: Failure) -> ! {
    std::process::exit(report(failure) as i32)
}

/// Tells the user what went wrong.
pub fn error(message: impl Display) {
    say("error", message);
}

fn say(label: &str, message: impl Display) {
    // Messages quote names from models, which may hold terminal control sequences.
    let text = message.to_string().split('\n').map(text::safe).collect::<Vec<_>>().join("\n");
    // If standard error is closed there is nobody left to tell.
    let _ = crate::command::progress::suspend(|| writeln!(io::stderr(), "{label}: {text}"));
}
