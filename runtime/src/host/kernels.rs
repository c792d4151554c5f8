//! Loads host code objects into this process, and calls them.
#![allow(unsafe_code)]

use super::folder::Folder;
use crate::{Error, Result, backend::KernelCode};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};
use mxray_format::{Program, model::op::HOST_ENTRY_SUFFIX};
use std::{
    collections::{HashMap, hash_map},
    error::Error as _,
    ops::Range,
};

const MATHS_LIBRARY: &str = "libm.so.6";

/// A pointer to each of a dispatch's operands and results, in bounds of what its kernel touches, and then its scalars.
pub(super) struct Arguments(pub Vec<*mut u8>);

// SAFETY: the list is only read, and the workgroups of a dispatch write to different elements.
unsafe impl Sync for Arguments {}

/// A kernel's entry point.
pub(super) struct Entry(unsafe extern "C" fn(*const *mut u8, u32, u32));

impl Entry {
    pub fn run(&self, arguments: &Arguments, workgroups: Range<u32>) {
        if !workgroups.is_empty() {
            // SAFETY: the plan checked the arguments against the kernel's body, and the entry is
            // borrowed from the `Kernels` that keep it loaded. The code itself is the user's to trust.
            unsafe { (self.0)(arguments.0.as_ptr(), workgroups.start, workgroups.end) }
        }
    }
}

/// A plan's kernels, loaded.
pub(super) struct Kernels {
    entries: Vec<Entry>,
    _libraries: Vec<Library>,
    _folder: Option<Folder>,
}

impl Kernels {
    pub fn load(program: &Program, kernels: &[KernelCode]) -> Result<Self> {
        check_processor()?;
        let folder = Folder::create(program)?;
        // SAFETY: the C library's own initialisers are sound. Kernels do not name it, hence global.
        let maths = unsafe { Library::open(Some(MATHS_LIBRARY), RTLD_NOW | RTLD_GLOBAL) };
        let mut libraries = HashMap::new();
        let mut entries = Vec::new();
        for KernelCode { symbol, object } in kernels {
            let failed = |error: libloading::Error| {
                let reason = error.source().map_or_else(|| error.to_string(), ToString::to_string);
                let hint = if reason.contains("failed to map") {
                    "; set TMPDIR to a folder that allows executables"
                } else {
                    ""
                };
                Error::Device(format!("cannot load kernel {symbol}: {reason}{hint}"))
            };
            let library = match libraries.entry(object) {
                hash_map::Entry::Occupied(loaded) => loaded.into_mut(),
                hash_map::Entry::Vacant(slot) => {
                    let path = folder.add_object(*object, &program.blob(*object)?.bytes()?)?;
                    // SAFETY: running the program's code is what the caller asked for.
                    slot.insert(unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }.map_err(failed)?)
                }
            };
            // SAFETY: this is the signature that the format gives a host entry point.
            let entry = unsafe { library.get(format!("{symbol}{HOST_ENTRY_SUFFIX}").as_str()) };
            entries.push(Entry(*entry.map_err(failed)?));
        }
        let libraries = libraries.into_values().chain(maths).collect();
        Ok(Self { entries, _libraries: libraries, _folder: folder.keep_for_debugger() })
    }

    pub fn entry(&self, kernel: usize) -> &Entry {
        &self.entries[kernel]
    }
}

/// An instruction that the processor lacks would kill the process.
fn check_processor() -> Result<()> {
    #[cfg(target_arch = "x86_64")]
    if !(is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("fma"))
    {
        return Err(Error::Unsupported("host code needs an x86-64-v3 processor (AVX2, FMA, F16C)".into()));
    }
    Ok(())
}
