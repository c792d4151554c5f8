//! Progress on standard error: only on a terminal, and only for work that takes a while.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::{
    io::IsTerminal,
    sync::{Mutex, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// The bar on screen, so that a notice can be printed above it.
static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Says how far a stage of the work has come, until it is dropped. Any thread may use it.
pub struct Progress {
    bar: ProgressBar,
    /// The thread that draws, and what it waits on.
    drawing: Option<(JoinHandle<()>, mpsc::Sender<()>)>,
}

impl Progress {
    /// Shows `what` once it has taken a second.
    pub fn begin(what: &str) -> Self {
        let bar = ProgressBar::hidden();
        let drawing = std::io::stderr().is_terminal().then(|| {
            bar.set_style(style("{spinner} {msg} ({elapsed})"));
            bar.set_message(what.to_owned());
            let (bar, (working, finished)) = (bar.clone(), mpsc::channel());
            (thread::spawn(move || show_until(&bar, &finished)), working)
        });
        Self { bar, drawing }
    }

    /// Says that `done` of the stage's `total` steps, in any unit, are behind us.
    pub fn advance(&self, done: u64, total: u64) {
        if self.bar.length() != Some(total) || done == 0 {
            self.bar.set_style(style("{spinner} {msg} [{bar:30}] {percent}% ({elapsed})"));
            self.bar.set_length(total);
        }
        self.bar.set_position(done);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((thread, working)) = self.drawing.take() {
            drop(working);
            // The bar must be off the screen before results are printed.
            let _ = thread.join();
        }
    }
}

/// Does `work` as a stage of its own.
pub fn during<T>(what: &str, work: impl FnOnce(&Progress) -> T) -> T {
    work(&Progress::begin(what))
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
