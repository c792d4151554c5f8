//! Borrows the terminal, and gives it back however the process ends.

use crossterm::{
    cursor::{Hide, Show},
    event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste},
    execute,
    style::{Print, ResetColor},
    terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode},
};
use mxray_format::inputs;
use parking_lot::{ReentrantMutex, ReentrantMutexGuard};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP},
    iterator::Signals,
    low_level::{emulate_default_handler, raise},
};
use std::{cell::Cell, ffi::c_int, io, mem, panic, thread};

/// Asks for clicks and the wheel. crossterm would also ask for every movement, which floods a slow link.
const REPORT_CLICKS: &str = "\x1b[?1000h\x1b[?1006h";

const ENDING_SIGNALS: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Held while the terminal changes hands or is drawn on, so that no other thread ends the process halfway through. A thread that
/// ends it holds this to the last. One that panics may hold it already.
static IS_BORROWED: ReentrantMutex<Cell<bool>> = ReentrantMutex::new(Cell::new(false));

pub type Turn = ReentrantMutexGuard<'static, Cell<bool>>;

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
            let _turn = give_back();
            report(panic);
            after_panic(Fault::Panic);
        }));
        inputs::on_lost_page(move |_| {
            let _turn = give_back();
            end(Fault::LostPage);
        })?;
        watch_signals()?;
        let borrowed = Self(());
        take()?;
        Ok(borrowed)
    }

    /// Returns to the shell until it continues us.
    pub fn suspend(&self) -> io::Result<()> {
        drop(give_back());
        with_default_actions(|| raise(SIGTSTP))?;
        take()
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        drop(give_back());
    }
}

/// Locks the terminal for drawing, unless another thread has given it back.
pub fn lock() -> Option<Turn> {
    Some(IS_BORROWED.lock()).filter(|is_borrowed| is_borrowed.get())
}

fn take() -> io::Result<()> {
    let is_borrowed = IS_BORROWED.lock();
    enable_raw_mode()?;
    is_borrowed.set(true);
    execute!(io::stdout(), EnterAlternateScreen, Print(REPORT_CLICKS), EnableBracketedPaste, Hide)
}

fn give_back() -> Turn {
    let is_borrowed = IS_BORROWED.lock();
    if is_borrowed.replace(false) {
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
    is_borrowed
}

fn watch_signals() -> io::Result<()> {
    let mut signals = Signals::new(ENDING_SIGNALS)?;
    thread::spawn(move || {
        for signal in &mut signals {
            let _turn = give_back();
            let _ = emulate_default_handler(signal);
        }
    });
    Ok(())
}

/// Leaves it to the system to end the process meanwhile. Our thread would be too late for a suspended job that is killed: the job
/// would first be stopped again, for taking the terminal in the background.
#[allow(unsafe_code)]
fn with_default_actions<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are the default action, and any other is one that the system gave.
    let exchange = |signal, action: Option<libc::sigaction>| unsafe {
        let mut before = mem::zeroed();
        libc::sigaction(signal, &action.unwrap_or(before), &mut before);
        before
    };
    let ours = ENDING_SIGNALS.map(|signal| (signal, exchange(signal, None)));
    let outcome = work();
    for (signal, action) in ours {
        exchange(signal, Some(action));
    }
    outcome
}
