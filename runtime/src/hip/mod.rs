//! AMD GPUs, through a HIP runtime that is loaded when first needed.
#![allow(unsafe_code)]

mod api;
mod driver;
mod locate;
mod on_gpu;

use crate::{Error, Result};
use api::{Api, Properties, call};
use driver::Driver;
use locate::{LIBRARY_NAMES, LIBRARY_VARIABLE, SEARCH};
use std::{ffi::CStr, fmt};

pub(crate) use on_gpu::OnGpu;

#[derive(Clone)]
pub(crate) struct Gpu {
    ordinal: i32,
    name: String,
    pub target: String,
}

/// Whether there is a driver and a library, working or not. The slow library is loaded only after a driver is seen.
pub(crate) fn is_installed() -> bool {
    (locate::is_named() || Driver::installed().is_there())
        && (SEARCH.api.is_some() || !SEARCH.faults.is_empty())
}

pub(crate) fn libraries_passed_over() -> &'static [String] {
    &SEARCH.faults
}

fn api() -> Result<&'static Api> {
    SEARCH.api.as_ref().ok_or_else(|| {
        Error::NoHip(match &SEARCH.faults[..] {
            [] => format!(
                "{} was not found (install ROCm 6 or later, or name it in {LIBRARY_VARIABLE})",
                LIBRARY_NAMES[0]
            ),
            faults => faults.join("; "),
        })
    })
}

pub(crate) fn gpus() -> Result<Vec<Gpu>> {
    let api = api()?;
    let mut count = 0;
    // SAFETY: the flags must be 0, and `count` is there to be written.
    let counted = unsafe { call!(api, hipInit(0)).and_then(|()| call!(api, hipGetDeviceCount(&mut count))) };
    let symptom = match counted {
        Ok(()) if count > 0 => return (0..count).map(|ordinal| describe(api, ordinal)).collect(),
        Ok(()) => "none is visible".into(),
        Err(error) => error.to_string(),
    };
    let passed_over = SEARCH.faults.iter().map(|fault| format!("passed over {fault}"));
    let reasons: Vec<_> =
        [symptom].into_iter().chain(Driver::installed().obstacle()).chain(passed_over).collect();
    Err(Error::NoGpu(reasons.join("; ")))
}

fn describe(api: &Api, ordinal: i32) -> Result<Gpu> {
    let mut properties = Properties::EMPTY;
    // SAFETY: `Properties` has the size and alignment of the structure that HIP fills.
    unsafe { call!(api, hipGetDevicePropertiesR0600(&mut properties, ordinal)) }?;
    let text = |field| CStr::from_bytes_until_nul(field).unwrap_or_default().to_string_lossy();
    // In `gfx942:sramecc+:xnack-` the features do not matter: our code runs with any.
    let target = text(&properties.architecture).split(':').next().unwrap_or_default().to_owned();
    Ok(Gpu { ordinal, name: text(&properties.name).into_owned(), target })
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.name.is_empty() { "" } else { ", " };
        write!(f, "GPU {} ({}{separator}{})", self.ordinal, self.name, self.target)
    }
}
