//! The prompt, with history and completion.

use super::{
    Debugger,
    commands::{self, COMMANDS, LINE_ENDS, Takes},
    interrupt,
    signals::Session,
};
use crate::{Error, Result, text::safe};

use rustyline::{
    CompletionType, Config, Context, Editor, Helper, completion::Completer, error::ReadlineError,
    highlight::Highlighter, hint::Hinter, history::MemHistory, validate::Validator,
};
use std::io::{self, IsTerminal, Read, Write};

const PROMPT: &str = "(mxray) ";

impl Debugger {
    /// Carries out commands from standard input until `quit` or its end, with a prompt if it is a
    /// terminal. A command that fails is handed to `complain`, and the next is read.
    ///
    /// With a prompt, Ctrl-C stops a running program. The signal handlers for that stay for good, and
    /// afterwards do what the signals do by default.
    pub fn interact(&mut self, out: &mut dyn Write, mut complain: impl FnMut(Error)) -> Result<()> {
        let mut editor = io::stdin().is_terminal().then(|| self.editor()).transpose()?;
        let _session = editor.is_some().then(Session::start).transpose()?;
        if editor.is_some() {
            writeln!(out, "`help` lists the commands. Tab completes names; an empty line repeats a step.")?;
            out.flush()?;
        }
        let mut repeated = String::new();
        while !self.has_quit {
            let typed = match &mut editor {
                Some(editor) => prompt(editor)?,
                None => piped_line()?,
            };
            let Some(mut line) = typed else { break };
            if editor.is_some() && line.trim().is_empty() {
                line = repeated;
            }
            interrupt::forget();
            match self.execute(&line, out) {
                Err(Error::Write(error)) => return Err(error.into()),
                Err(error) => complain(error),
                Ok(()) => {}
            }
            let moves = commands::parse(line.trim())
                .is_ok_and(|(command, _)| matches!(command.name, "step" | "continue"));
            repeated = if moves { line } else { String::new() };
        }
        Ok(())
    }

    fn editor(&self) -> Result<Editor<Names, MemHistory>> {
        let program = self.inspector.program();
        let nodes = self.inspector.node_ids().map(|id| program.symbol(id));
        let places = [nodes.collect::<Result<_, _>>()?, self.inspector.kernel_symbols()?].concat();
        let names = Names { places, tensors: self.inspector.tensor_names()? };
        let config = Config::builder().auto_add_history(true).completion_type(CompletionType::List).build();
        let mut editor = Editor::with_history(config, MemHistory::new()).map_err(io::Error::other)?;
        editor.set_helper(Some(names));
        Ok(editor)
    }
}

/// The next line, or nothing at the end of input. Ctrl-C drops the line that is being typed.
fn prompt(editor: &mut Editor<Names, MemHistory>) -> io::Result<Option<String>> {
    loop {
        match editor.readline(PROMPT) {
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => return Ok(None),
            line => return line.map(Some).map_err(io::Error::other),
        }
    }
}

/// The next line of a script, or nothing at its end.
fn piped_line() -> io::Result<Option<String>> {
    let mut bytes = io::stdin().lock().bytes().peekable();
    if bytes.peek().is_none() {
        return Ok(None);
    }
    let line = bytes.take_while(|byte| !byte.as_ref().is_ok_and(|byte| LINE_ENDS.contains(byte)));
    Ok(Some(String::from_utf8_lossy(&line.collect::<io::Result<Vec<_>>>()?).into_owned()))
}

/// What arguments are completed from.
struct Names {
    places: Vec<String>,
    tensors: Vec<String>,
}

impl Names {
    /// Where the part to replace starts in a line, and what it could become.
    fn completions(&self, line: &str) -> (usize, Vec<String>) {
        let (typed, candidates): (_, Vec<&str>) = match commands::parse(line.trim_start()) {
            Ok((command, argument)) if command.takes != Takes::Nothing && line.trim_start().contains(' ') => {
                let names = match command.takes {
                    Takes::Place => &self.places[..],
                    Takes::Tensor => &self.tensors,
                    _ => &[],
                };
                (argument, names.iter().map(String::as_str).collect())
            }
            _ => (line.trim_start(), COMMANDS.iter().map(|command| command.name).collect()),
        };
        // A name with control characters must not reach the terminal, nor could it be typed.
        let fits = |name: &&str| name.starts_with(typed) && safe(name) == *name;
        let mut found: Vec<_> = candidates.into_iter().filter(fits).map(String::from).collect();
        found.sort();
        found.dedup();
        (line.len() - typed.len(), found)
    }
}

impl Completer for Names {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.completions(&line[..cursor]))
    }
}

impl Hinter for Names {
    type Hint = String;
}

impl Highlighter for Names {}
impl Validator for Names {}
impl Helper for Names {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_and_their_arguments_are_completed() {
        let list = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>();
        let names = Names {
            places: list(&["/a/Mul", "/a/Add", "/a/\x1b[2J", "add_exp"]),
            tensors: list(&["x y", "z"]),
        };
        for (line, start, expected) in [
            ("b", 0, &["backtrace", "break"][..]),
            ("info ", 0, &["info args", "info breakpoints", "info dispatches", "info sizes"]),
            ("info d", 0, &["info dispatches"]),
            ("break /a", 6, &["/a/Add", "/a/Mul"]),
            (" p  x ", 4, &["x y"]),
            ("print ", 6, &["x y", "z"]),
            ("step ", 5, &[]),
        ] {
            assert_eq!(names.completions(line), (start, list(expected)), "{line}");
        }
    }
}
