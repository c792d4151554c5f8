//! Borrows the terminal, and gives it back however the process ends.

use crossterm::{
    cursor::{Hide, Show},
    event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste},
    execute,
    style::{Print, ResetColor},
    terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode},
};
use mxray_format::inputs;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP},
    iterator::Signals,
    low_level::{emulate_default_handler, raise},
};
use std::{
    io::{self, StdoutLock},
    panic,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

/// Asks for clicks and the wheel. crossterm would also ask for every movement, which floods a slow link.
const REPORT_CLICKS: &str = "\x1b[?1000h\x1b[?1006h";

static IS_BORROWED: AtomicBool = AtomicBool::new(false);

/// Why a thread cannot go on.
pub enum Fault {
    Panic,
    /// It read a page that a mapped file no longer has.
    LostPage,
}

/// The terminal in raw mode on its alternate screen, until this is dropped.
pub struct Borrowed(());

impl Borrowed {
    /// Takes the terminal. If a thread cannot go on, the terminal is given back and `end` is called,
    /// on any thread, to end the process.
    pub fn new(end: impl Fn(Fault) + Clone + Send + Sync + 'static) -> io::Result<Self> {
        let (report, after_panic) = (panic::take_hook(), end.clone());
        panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
            after_panic(Fault::Panic);
        }));
        inputs::on_lost_page(move |_| {
            give_back();
            end(Fault::LostPage);
        })?;
        watch_signals()?;
        let borrowed = Self(());
        take()?;
        Ok(borrowed)
    }

    /// Returns to the shell until it continues us.
    pub fn suspend(&self) -> io::Result<()> {
        give_back();
        raise(SIGTSTP)?;
        take()
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        give_back();
    }
}

/// Locks standard output for drawing, unless another thread has given the terminal back.
pub fn lock() -> Option<StdoutLock<'static>> {
    let out = io::stdout().lock();
    IS_BORROWED.load(Ordering::SeqCst).then_some(out)
}

fn take() -> io::Result<()> {
    enable_raw_mode()?;
    IS_BORROWED.store(true, Ordering::SeqCst);
    execute!(io::stdout(), EnterAlternateScreen, Print(REPORT_CLICKS), EnableBracketedPaste, Hide)
}

fn give_back() {
    if IS_BORROWED.swap(false, Ordering::SeqCst) {
        // These fail only if the terminal is gone.
        let _ = execute!(
            io::stdout(),
            ResetColor,
            DisableBracketedPaste,
            DisableMouseCapture,
            LeaveAlternateScreen,
            Show
        );
        let _ = disable_raw_mode();
    }
}

fn watch_signals() -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    thread::spawn(move || {
        for signal in &mut signals {
            give_back();
            let _ = emulate_default_handler(signal);
        }
    });
    Ok(())
}
