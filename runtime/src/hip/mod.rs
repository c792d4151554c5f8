//! AMD GPUs, through a HIP runtime that is loaded when first needed.
#![allow(unsafe_code)]

mod api;
mod on_gpu;

use crate::{Error, Result};
use api::{Api, Properties, call};
use std::{ffi::CStr, fmt, path::Path};

pub(crate) use on_gpu::OnGpu;

/// The device file of AMD's compute driver.
const DRIVER: &str = "/dev/kfd";

#[derive(Clone)]
pub(crate) struct Gpu {
    ordinal: i32,
    name: String,
    pub target: String,
}

/// False where loading HIP, which is slow, is sure to find nothing.
pub(crate) fn may_have_gpus() -> bool {
    std::env::var_os(api::LIBRARY_VARIABLE).is_some() || Path::new(DRIVER).exists()
}

pub(crate) fn gpus() -> Result<Vec<Gpu>> {
    let api = Api::get()?;
    let mut count = 0;
    // SAFETY: the flags must be 0, and `count` is there to be written.
    let counted = unsafe { call!(api, hipInit(0)).and_then(|()| call!(api, hipGetDeviceCount(&mut count))) };
    counted.map_err(|error| Error::NoGpu(error.to_string()))?;
    if count < 1 {
        return Err(Error::NoGpu("none is visible".into()));
    }
    (0..count).map(|ordinal| describe(api, ordinal)).collect()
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
