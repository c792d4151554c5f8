//! The debugger's prompt in a pseudo-terminal, and the signals that reach it.

use crate::{guards::two_dispatches, support::*, terminal::Terminal};
use rustix::process::Signal;
use std::os::unix::process::ExitStatusExt;

const PROMPT: &str = "(mxray) ";

fn debug(arguments: &[String]) -> Terminal {
    let arguments: Vec<_> = ["debug"].into_iter().chain(arguments.iter().map(String::as_str)).collect();
    let mut terminal = Terminal::spawn(&arguments, &[("TERM", "xterm")]);
    terminal.shows(PROMPT);
    terminal
}

/// The arguments that replay a program for as good as ever. It says when it has begun.
fn endless(scratch: &Scratch) -> Vec<String> {
    let mut arguments = two_dispatches("static long calls; if (!calls++) puts(\"begun\")", 256, 1, scratch);
    arguments.push(format!("--repeat={}", u64::MAX));
    arguments
}

#[test]
fn a_signal_at_the_prompt_leaves_the_terminal_restored() {
    let scratch = Scratch::new();
    let arguments = endless(&scratch);
    forbid_core_dumps();
    for signal in [Signal::TERM, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::ALARM] {
        let mut terminal = debug(&arguments);
        assert!(terminal.is_raw());
        assert_eq!(terminal.signal(signal).ends_restored().signal(), Some(signal.as_raw()));
    }
}

#[test]
fn the_terminal_is_lent_back_while_the_debugger_is_suspended() {
    let scratch = Scratch::new();
    let mut terminal = debug(&endless(&scratch));
    assert!(!terminal.signal(Signal::TSTP).stops().is_raw());
    terminal.signal(Signal::CONT).press("info br\t").shows("info breakpoints");
    terminal.press("\r").shows("no breakpoints").prompts();
    assert!(terminal.press("quit\r").ends_restored().success());
}

#[test]
fn ctrl_c_stops_the_program_and_it_can_go_on() {
    let scratch = Scratch::new();
    let mut terminal = debug(&endless(&scratch));
    terminal.press("run\r").shows("begun").press("\x03").shows("Interrupted, replay ").prompts();
    terminal
        .press("never mind")
        .shows("never mind")
        .press("\x03")
        .prompts()
        .press("step\r")
        .shows("Stopped, replay ")
        .prompts();
    assert!(terminal.press("quit\r").ends_restored().success());
}

#[test]
fn ctrl_c_takes_effect_at_the_next_dispatch_and_a_second_ends_the_debugger() {
    let scratch = Scratch::new();
    for (flags, command) in [(None, "run\r"), (Some("--graph"), "run\r"), (None, "step 3\r")] {
        let mut arguments = two_dispatches("if (x[0] == 1) raise(SIGINT)", 256, 1, &scratch);
        arguments.extend(flags.map(String::from));
        let mut terminal = debug(&arguments);
        terminal.press(command).shows("Interrupted: before @3").prompts();
        assert!(terminal.press("c\r").shows("has finished").prompts().press("q\r").ends_restored().success());
    }
    let mut terminal = debug(&two_dispatches("raise(SIGINT), raise(SIGINT)", 256, 1, &scratch));
    assert_eq!(terminal.press("run\r").ends_restored().signal(), Some(Signal::INT.as_raw()));
}
