//! How the library is called: without the GIL, with its notices as warnings, and whatever goes wrong as an exception.

use crate::wording;
use mxray::{
    Category, Context, Error,
    inputs::{self, Watch},
    run::Interrupt,
};
use pyo3::prelude::*;
use rayon::ThreadPoolBuilder;
use std::{
    cell::{Cell, RefCell},
    panic::{AssertUnwindSafe, catch_unwind},
    process,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

/// Looking for a signal takes the GIL, which another thread may be slow to give up.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);
/// That of Python's own threads.
const STACK_BYTES: usize = 8 << 20;

/// The process that last called, and whether rayon's threads were started before it was forked.
static THREADS: Mutex<Option<(u32, bool)>> = Mutex::new(None);

thread_local! {
    static NOTICES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static SIGNALS_SEEN: Cell<Instant> = Cell::new(Instant::now());
    /// What a signal's handler raised.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

#[derive(Debug)]
struct Signals;

impl Interrupt for Signals {
    fn is_requested(&self) -> bool {
        if SIGNALS_SEEN.get().elapsed() < SIGNAL_INTERVAL {
            return false;
        }
        let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
        SIGNALS_SEEN.set(Instant::now());
        raised.map(|error| RAISED.set(Some(error))).is_some()
    }
}

pub fn context() -> Context {
    wording::worded(Context::new()).with_observer(notice).with_interrupt(Signals)
}

pub fn notice(message: &str) {
    NOTICES.with_borrow_mut(|notices| notices.push(message.into()));
}

/// Does work that reads the files of `watch`, and gives a watch of those that it opens.
pub fn call<T: Send>(
    py: Python,
    watch: &Watch,
    work: impl FnOnce() -> mxray::Result<T> + Send,
) -> PyResult<(T, Watch)> {
    let is_fork = lacks_threads(py);
    let (outcome, notices) = py.detach(|| with_threads(is_fork, || (guarded(watch, work), NOTICES.take())));
    let raised = RAISED.take();
    for notice in notices {
        py.import("mxray.errors")?.call_method1("_warn", (notice,))?;
    }
    outcome.map_err(|error| raised.unwrap_or_else(|| exception(&error)))
}

fn guarded<T>(watch: &Watch, work: impl FnOnce() -> mxray::Result<T>) -> mxray::Result<(T, Watch)> {
    inputs::survive_lost_pages()?;
    watch.check()?;
    SIGNALS_SEEN.set(Instant::now());
    let watched = inputs::watching(|| catch_unwind(AssertUnwindSafe(work)));
    // Whatever else went wrong may have followed from this.
    watch.check()?;
    let (outcome, opened) = watched?;
    let failed = |_| Error::new(Category::Failed, "mxray has a fault; standard error says where");
    Ok((outcome.map_err(failed)??, opened))
}

/// A fork has none of the threads that rayon started before it, and would wait for them forever.
fn with_threads<T: Send>(is_fork: bool, work: impl FnOnce() -> T + Send) -> T {
    match is_fork.then(|| ThreadPoolBuilder::new().stack_size(STACK_BYTES).build()) {
        Some(Ok(pool)) => pool.install(work),
        _ => work(),
    }
}

/// With the GIL, so that no fork inherits the lock.
fn lacks_threads(_: Python) -> bool {
    let (process, mut known) = (process::id(), THREADS.lock().unwrap_or_else(PoisonError::into_inner));
    let (owner, are_lost) = known.get_or_insert((process, false));
    if *owner != process {
        (*owner, *are_lost) = (process, ThreadPoolBuilder::new().build_global().is_err());
    }
    *are_lost
}

pub fn exception(error: &Error) -> PyErr {
    let class = match error.category() {
        Category::NoMatch => "NoMatchError",
        Category::Usage => "UsageError",
        Category::Invalid if error.is_missing_file() => "MissingFileError",
        Category::Invalid => "InvalidError",
        Category::Unsupported => "UnsupportedError",
        Category::Output | Category::Closed => "OutputError",
        _ => "FailedError",
    };
    let made = |py: Python| {
        Ok(PyErr::from_value(py.import("mxray.errors")?.getattr(class)?.call1((error.to_string(),))?))
    };
    Python::attach(made).unwrap_or_else(|other| other)
}
