//! Progress on standard error: only on a terminal, and only for work that takes a while.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::{
    io::IsTerminal,
    sync::{Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// The bar on screen, so that a notice can be printed above it.
static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Says how far some work has come. Any thread may use it.
pub struct Progress(ProgressBar);

impl Progress {
    /// Starts a stage of the work, of unknown length.
    pub fn stage(&self, what: &str) {
        self.0.set_style(style("{spinner} {msg} ({elapsed})"));
        self.0.set_message(what.to_owned());
    }

    /// Says that `done` of the stage's `total` steps, in any unit, are behind us.
    pub fn advance(&self, done: u64, total: u64) {
        if self.0.length() != Some(total) || done == 0 {
            self.0.set_style(style("{spinner} {msg} [{bar:30}] {percent}% ({elapsed})"));
            self.0.set_length(total);
        }
        self.0.set_position(done);
    }
}

/// Does `work`, showing `what` once it has taken a second.
pub fn during<T>(what: &str, work: impl FnOnce(&Progress) -> T) -> T {
    let progress = Progress(ProgressBar::hidden());
    if !std::io::stderr().is_terminal() {
        return work(&progress);
    }
    progress.stage(what);
    thread::scope(|scope| {
        let (_working, finished) = mpsc::channel::<()>();
        let bar = &progress.0;
        scope.spawn(move || show_until(bar, &finished));
        work(&progress)
    })
}

/// Takes the bar off the screen while `print` runs.
pub fn suspend<T>(print: impl FnOnce() -> T) -> T {
    let shown = SHOWN.lock().unwrap_or_else(PoisonError::into_inner).clone();
    match shown {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

fn show_until(bar: &ProgressBar, finished: &mpsc::Receiver<()>) {
    let still_working = |wait| finished.recv_timeout(wait) == Err(mpsc::RecvTimeoutError::Timeout);
    let set_shown = |bar| *SHOWN.lock().unwrap_or_else(PoisonError::into_inner) = bar;
    if still_working(PATIENCE) {
        set_shown(Some(bar.clone()));
        bar.set_draw_target(ProgressDrawTarget::stderr());
        while still_working(TICK) {
            bar.tick();
        }
        bar.finish_and_clear();
        set_shown(None);
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are constants").progress_chars("=> ")
}
