//! The LLVM in use, and its workers.

use crate::locate::{self, Place};
use crate::worker::Worker;
use crate::{Error, Result};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

static FOUND: OnceLock<Result<Llvm>> = OnceLock::new();

/// An installation of LLVM, with the worker processes that have it loaded.
pub struct Llvm {
    place: Place,
    library: PathBuf,
    version: String,
    linker: OnceLock<Option<PathBuf>>,
    idle: Mutex<Vec<Worker>>,
}

impl Llvm {
    /// The process's LLVM, found on first use: the one that `MXRAY_LLVM` names (a folder or the library),
    /// or else the first that loads of a [packaged](crate::set_packaged_llvm) one, the Rust toolchain's, ROCm's and the system's.
    pub fn get() -> Result<&'static Self> {
        FOUND.get_or_init(Self::find).as_ref().map_err(Clone::clone)
    }

    /// LLVM's version, such as `22.1.2`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Where it comes from, in words: `its package`, `the Rust toolchain`, `ROCm`, `the system` or `MXRAY_LLVM`.
    pub fn origin(&self) -> &'static str {
        self.place.origin
    }

    /// The shared library.
    pub fn library(&self) -> &Path {
        &self.library
    }

    /// The linker: the one that `MXRAY_LLD` names, or else the library's own, or else any.
    pub fn linker(&self) -> Result<&Path> {
        let linker = self.linker.get_or_init(|| self.place.linker());
        linker.as_deref().ok_or_else(|| Error::NoLinker("no linker was found".to_owned()))
    }

    fn find() -> Result<Self> {
        let mut reasons = Vec::new();
        let places: Box<dyn Iterator<Item = Place>> = match locate::chosen_place() {
            Some(place) if place.library().is_none() => {
                let reason = format!("MXRAY_LLVM is {}, which holds no libLLVM.so", place.path.display());
                return Err(Error::NoLlvm(vec![reason]));
            }
            Some(place) => Box::new([place].into_iter()),
            None => Box::new(locate::usual_places()),
        };
        for (library, place) in places.filter_map(|place| Some((place.library()?, place))) {
            match Worker::start(&library) {
                Ok((worker, version)) => {
                    let idle = Mutex::new(vec![worker]);
                    return Ok(Self { place, library, version, linker: OnceLock::new(), idle });
                }
                Err(Error::Refused(reason) | Error::Crashed(reason)) => {
                    reasons.push(format!("{}: {reason}", library.display()));
                }
                Err(error) => return Err(error),
            }
        }
        Err(Error::NoLlvm(reasons))
    }

    /// Lends a worker to `work`, and keeps it for later unless it died.
    pub(crate) fn with_worker<T>(&self, work: impl FnOnce(&mut Worker) -> Result<T>) -> Result<T> {
        let idle = std::iter::from_fn(|| lock(&self.idle).pop()).find(Worker::is_ours);
        let mut worker = idle.map_or_else(|| Worker::start(&self.library).map(|(worker, _)| worker), Ok)?;
        let result = work(&mut worker);
        if !matches!(result, Err(Error::Crashed(_))) {
            lock(&self.idle).push(worker);
        }
        result
    }
}

/// Ends the idle workers and waits for them. They would end with this process anyway, but stay as zombies
/// where nothing adopts orphans, as in many containers.
pub fn stop_workers() {
    if let Some(Ok(llvm)) = FOUND.get() {
        lock(&llvm.idle).clear();
    }
}

/// Maps `items` on a thread for each core, the costliest first so that no core finishes long after the rest.
pub(crate) fn map_in_parallel<I: Sync, O: Send>(
    items: &[I],
    cost: impl Fn(&I) -> usize,
    map: impl Fn(&I) -> O + Sync,
) -> Vec<O> {
    let mut waiting: Vec<usize> = (0..items.len()).collect();
    waiting.sort_by_key(|&index| cost(&items[index]));
    let waiting = Mutex::new(waiting);
    let done = Mutex::new(Vec::with_capacity(items.len()));
    let next = || lock(&waiting).pop();
    let work = || {
        while let Some(index) = next() {
            let output = map(&items[index]);
            lock(&done).push((index, output));
        }
    };
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        for _ in 1..cores.min(items.len()) {
            scope.spawn(work);
        }
        work();
    });
    let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
    done.sort_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, output)| output).collect()
}

/// The lists behind these locks are whole at every moment, so a panic elsewhere does not spoil them.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
