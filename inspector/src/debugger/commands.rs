//! The one table of commands, from which lines are carried out, explained and completed.

use super::{
    Debugger,
    words::{first_word, number},
};
use crate::{Error, Result};
use std::io::Write;

/// Either ends a line. Both together leave an empty one between them.
pub(super) const LINE_ENDS: [u8; 2] = *b"\r\n";

pub(super) struct Command {
    pub name: &'static str,
    alias: &'static str,
    pub takes: Takes,
    /// Its argument, as `help` shows it.
    usage: &'static str,
    help: &'static str,
    run: fn(&mut Debugger, &str, &mut dyn Write) -> Result<()>,
}

/// What follows a command's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    Nothing,
    Numbers,
    Place,
    Tensor,
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    Command { name: "break", alias: "b", takes: Takes::Place, usage: "WHERE", run: Debugger::set_breakpoint,
        help: "stop before a node, a glob of nodes, a kernel or @instruction" },
    Command { name: "delete", alias: "d", takes: Takes::Numbers, usage: "[N…]", run: Debugger::delete_breakpoints,
        help: "remove these breakpoints, or all" },
    Command { name: "run", alias: "r", takes: Takes::Nothing, usage: "", run: |debugger, _, out| debugger.run(out),
        help: "start from the beginning" },
    Command { name: "continue", alias: "c", takes: Takes::Nothing, usage: "", run: |debugger, _, out| debugger.resume(false, out),
        help: "go on to the next breakpoint" },
    Command { name: "step", alias: "s", takes: Takes::Numbers, usage: "[N]", run: step,
        help: "run one dispatch, or N" },
    Command { name: "print", alias: "p", takes: Takes::Tensor, usage: "TENSOR", run: Debugger::print,
        help: "summarise a tensor, or show a slice such as x[0, 2:5]" },
    Command { name: "save", alias: "", takes: Takes::Tensor, usage: "TENSOR FILE", run: Debugger::save,
        help: "write a tensor, or a slice, as a .npy file" },
    Command { name: "backtrace", alias: "bt", takes: Takes::Nothing, usage: "", run: |debugger, _, out| debugger.backtrace(out),
        help: "show the kernel, instruction, nodes and source lines" },
    Command { name: "list", alias: "l", takes: Takes::Place, usage: "[WHERE]", run: Debugger::list,
        help: "show the dispatches nearby, and the kernel's body" },
    Command { name: "info args", alias: "", takes: Takes::Nothing, usage: "", run: |debugger, _, out| debugger.show_arguments(out),
        help: "summarise the kernel's arguments" },
    Command { name: "info breakpoints", alias: "", takes: Takes::Nothing, usage: "", run: |debugger, _, out| debugger.show_breakpoints(out),
        help: "show the breakpoints and their hits" },
    Command { name: "info dispatches", alias: "", takes: Takes::Nothing, usage: "", run: |debugger, _, out| debugger.show_dispatch(out),
        help: "show the active dispatch" },
    Command { name: "info sizes", alias: "", takes: Takes::Nothing, usage: "", run: |debugger, _, out| debugger.show_sizes(out),
        help: "show the values of the free dimensions" },
    Command { name: "help", alias: "h", takes: Takes::Nothing, usage: "", run: |_, _, out| help(out),
        help: "show this list" },
    Command { name: "quit", alias: "q", takes: Takes::Nothing, usage: "", run: quit,
        help: "leave the debugger" },
];

impl Debugger {
    /// Carries out each line of a text, up to the first that fails or a `quit`.
    pub(super) fn execute(&mut self, text: &str, out: &mut dyn Write) -> Result<()> {
        text.split(LINE_ENDS.map(char::from)).try_for_each(|line| self.execute_line(line.trim(), out))
    }

    /// An empty line, or a `#` comment, does nothing.
    fn execute_line(&mut self, line: &str, out: &mut dyn Write) -> Result<()> {
        if self.has_quit || line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let (command, argument) = parse(line)?;
        if !command.accepts(argument) {
            return Err(Error::Malformed(format!("usage: {}", command.synopsis())));
        }
        (command.run)(self, argument, out)?;
        Ok(out.flush()?)
    }
}

impl Command {
    /// An argument may be left out where the usage has it in brackets.
    fn accepts(&self, argument: &str) -> bool {
        match self.takes {
            Takes::Nothing => argument.is_empty(),
            _ => !argument.is_empty() || self.usage.starts_with('['),
        }
    }

    fn synopsis(&self) -> String {
        format!("{} {}", self.name, self.usage).trim_end().to_owned()
    }

    /// What follows the command's name in a line that starts with it, each word perhaps cut short.
    fn argument_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        self.name.split(' ').try_fold(line, |rest, word| {
            let (typed, rest) = first_word(rest);
            (!typed.is_empty() && word.starts_with(typed)).then_some(rest)
        })
    }
}

/// The command that a line starts with, and the rest of the line.
pub(super) fn parse(line: &str) -> Result<(&'static Command, &str)> {
    let (word, rest) = first_word(line);
    if let Some(command) = COMMANDS.iter().find(|command| !word.is_empty() && command.alias == word) {
        return Ok((command, rest));
    }
    let fitting: Vec<_> =
        COMMANDS.iter().filter_map(|command| Some((command, command.argument_in(line)?))).collect();
    if let [only] = fitting[..] {
        return Ok(only);
    }
    let near: Vec<_> =
        COMMANDS.iter().map(|command| command.name).filter(|name| name.starts_with(word)).collect();
    let hint = if near.is_empty() { "`help` lists them".into() } else { format!("try {}", near.join(", ")) };
    Err(Error::Malformed(format!("`{line}` is not a command; {hint}")))
}

fn step(debugger: &mut Debugger, count: &str, out: &mut dyn Write) -> Result<()> {
    debugger.step(if count.is_empty() { 1 } else { number(count)? }, out)
}

fn help(out: &mut dyn Write) -> Result<()> {
    for command in COMMANDS {
        writeln!(out, "{:18}{:4}{}", command.synopsis(), command.alias, command.help)?;
    }
    Ok(())
}

fn quit(debugger: &mut Debugger, _: &str, _: &mut dyn Write) -> Result<()> {
    debugger.has_quit = true;
    Ok(())
}
