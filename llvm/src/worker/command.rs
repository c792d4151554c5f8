//! Which command a worker is.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{env, io};

/// Marks a process as a worker, and names the library that it is to load.
pub(super) const LIBRARY_VARIABLE: &str = "MXRAY_LLVM_WORKER";
/// A worker's last argument. It labels the process, and makes a test harness run just the test of this name.
const ARGUMENT: &str = "llvm_worker";

/// The program and its first arguments; `None` for the running executable.
static CHOSEN: Mutex<Option<(PathBuf, Vec<OsString>)>> = Mutex::new(None);

/// Names the command that workers are started with, for a process that cannot serve as one itself, such as an
/// interpreter. Call it before the first [`Llvm::get`](crate::Llvm::get), whose answer is kept.
///
/// The command gets the argument `llvm_worker` after these, and must call
/// [`serve_if_worker`](crate::serve_if_worker) of this same version, with its environment and standard input
/// untouched. The `mxray` command does.
///
/// ```
/// mxray_llvm::set_worker("/usr/local/bin/mxray", &[]);
/// ```
pub fn set_worker(program: impl Into<PathBuf>, arguments: &[OsString]) {
    *CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) = Some((program.into(), arguments.to_vec()));
}

/// The command for a worker on this library.
pub(super) fn command(library: &Path) -> io::Result<Command> {
    let chosen = CHOSEN.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let (program, arguments) = match chosen {
        Some(chosen) => chosen,
        None => (env::current_exe()?, Vec::new()),
    };
    let mut command = Command::new(program);
    command.args(arguments).arg(ARGUMENT).env(LIBRARY_VARIABLE, library);
    Ok(command)
}
