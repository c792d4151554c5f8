//! Finds HIP's library, past any that is too old or does not load.
#![allow(unsafe_code)]

use super::api::{Api, NEWEST_FUNCTION};
use libloading::Library;
use mxray_format::code::Object;
use std::{
    collections::HashSet,
    env,
    error::Error as _,
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// Names the library to load instead of searching for one.
pub(super) const LIBRARY_VARIABLE: &str = "MXRAY_HIP";

pub(super) const LIBRARY_NAMES: [&str; 3] = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"];

const TOO_OLD: &str = "HIP 6 or later is needed";

/// The library is loaded once and never unloaded: its threads outlive any use of it.
pub(super) static SEARCH: LazyLock<Search> = LazyLock::new(Search::run);

pub(super) struct Search {
    pub api: Option<Api>,
    /// Each library that was passed over, with the reason.
    pub faults: Vec<String>,
}

impl Search {
    fn run() -> Self {
        if let Some(path) = setting(LIBRARY_VARIABLE) {
            return match load(&path) {
                Ok(api) => Self { api: Some(api), faults: Vec::new() },
                Err(fault) => Self { api: None, faults: vec![format!("{LIBRARY_VARIABLE}: {fault}")] },
            };
        }
        let (mut faults, mut tried) = (Vec::new(), HashSet::new());
        for path in candidates() {
            let is_new = match is_bare(&path) {
                true => library_path().iter().all(|folder| !folder.join(&path).exists()),
                false => path.canonicalize().is_ok_and(|file| tried.insert(file)),
            };
            if !is_new {
                continue;
            }
            match load(&path) {
                Ok(api) => return Self { api: Some(api), faults },
                Err(fault) if is_bare(&path) && is_absent(&path, &fault) => {}
                Err(fault) => faults.push(fault),
            }
        }
        Self { api: None, faults }
    }
}

/// In `ROCM_PATH`, on the loader's paths, then where ROCm installs itself. What the loader finds
/// cannot be looked at before it is loaded, so the name that may be any version comes last.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let under = |folder: PathBuf| LIBRARY_NAMES.map(|name| folder.join(name));
    let named = setting("ROCM_PATH").map(|root| root.join("lib")).into_iter().chain(library_path());
    let [unversioned, versioned @ ..] = LIBRARY_NAMES.map(PathBuf::from);
    named.flat_map(under).chain(versioned).chain(under("/opt/rocm/lib".into())).chain([unversioned])
}

fn load(path: &Path) -> Result<Api, String> {
    let fault = |reason: &str| format!("{}: {reason}", path.display());
    let cause =
        |error: libloading::Error| error.source().map_or_else(|| error.to_string(), ToString::to_string);
    if !is_bare(path) && is_too_old(path) {
        return Err(fault(TOO_OLD));
    }
    // SAFETY: this runs the initialisers of the library that the user installed or named.
    let library = unsafe { Library::new(path) }.map_err(|error| {
        let cause = cause(error);
        if cause.starts_with(&fault("")) { cause } else { fault(&cause) }
    })?;
    Api::bind(library).map_err(|error| fault(&format!("{TOO_OLD} ({})", cause(error))))
}

/// Loading an old library would bring in its dependencies, which a good one would then be given too.
fn is_too_old(path: &Path) -> bool {
    mxray_format::map_file(path).is_ok_and(|bytes| {
        Object::parse(&bytes).is_ok_and(|library| !library.has_dynamic_symbol(NEWEST_FUNCTION))
    })
}

/// Whether this is only a name, for the loader to look up.
fn is_bare(path: &Path) -> bool {
    path.parent() == Some("".as_ref())
}

/// The loader says the same of a missing dependency, but names that one.
fn is_absent(name: &Path, fault: &str) -> bool {
    fault.starts_with(&format!("{}: cannot open shared object file", name.display()))
}

fn library_path() -> Vec<PathBuf> {
    let folders = setting("LD_LIBRARY_PATH").unwrap_or_default();
    env::split_paths(&folders).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Whether the user has named a library.
pub(super) fn is_named() -> bool {
    setting(LIBRARY_VARIABLE).is_some()
}
