//! Signals during a session at the prompt: Ctrl-C stops the program, and none leaves the terminal raw.
//!
//! The work is done in the handlers. A thread would be too late for a suspended job that is killed:
//! the line editor would first be stopped again, for taking the terminal in the background.

use super::interrupt;
use rustix::{
    process::getpgrp,
    stdio::{stdin, stdout},
    termios::{OptionalActions, Termios, isatty, tcgetattr, tcgetpgrp, tcsetattr},
};
use signal_hook::{
    consts::*,
    low_level::{emulate_default_handler, register},
};
use std::{
    ffi::c_int,
    io,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

/// Those that end or suspend a process, and that come from outside it.
const HANDLED: [c_int; 10] =
    [SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGXCPU];

const MARK_PASTES: &str = "\x1b[?2004h";
const LEAVE_PROMPT: &str = "\x1b[?2004l\n";

/// The terminal's modes as the shell had them.
static ORIGINAL: OnceLock<Termios> = OnceLock::new();
static IN_SESSION: AtomicBool = AtomicBool::new(false);

/// Until this is dropped, the first Ctrl-C during a command only asks it to stop.
pub(super) struct Session(());

impl Session {
    #[allow(unsafe_code)]
    pub fn start() -> io::Result<Self> {
        if ORIGINAL.set(tcgetattr(stdin())?).is_ok() {
            for signal in HANDLED {
                // SAFETY: the handler only makes system calls and uses atomics.
                unsafe { register(signal, move || handle(signal)) }?;
            }
        }
        IN_SESSION.store(true, SeqCst);
        Ok(Self(()))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        IN_SESSION.store(false, SeqCst);
        interrupt::forget();
    }
}

/// Calls on the terminal fail only if it is gone.
fn handle(signal: c_int) {
    if signal == SIGINT && IN_SESSION.load(SeqCst) && interrupt::ask() {
        return;
    }
    let raw = give_back();
    let _ = emulate_default_handler(signal);
    // The process was only suspended, and has been continued.
    if let Some(raw) = raw {
        set_modes(&raw, MARK_PASTES);
    }
}

/// Restores the terminal if the line editor has it, and gives the editor's modes.
fn give_back() -> Option<Termios> {
    let (original, current) = (ORIGINAL.get()?, tcgetattr(stdin()).ok()?);
    let is_in_background = tcgetpgrp(stdin()).is_ok_and(|foreground| foreground != getpgrp());
    (!is_in_background && current.local_modes != original.local_modes).then(|| {
        set_modes(original, LEAVE_PROMPT);
        current
    })
}

fn set_modes(modes: &Termios, sequence: &str) {
    let _ = tcsetattr(stdin(), OptionalActions::Now, modes);
    if isatty(stdout()) {
        let _ = rustix::io::write(stdout(), sequence.as_bytes());
    }
}
