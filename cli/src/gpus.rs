//! Looks for GPUs, and passes on what is wrong with this machine's HIP.

use crate::{failure::Result, output};
use mxray_runtime::Device;

/// The GPUs, of which there must be one.
pub fn required() -> Result<Vec<Device>> {
    Ok(noted(Device::gpus()?))
}

/// The GPUs, if any. Where HIP is installed but gives none, a notice says why.
pub fn if_any() -> Vec<Device> {
    noted(Device::gpus_if_installed().inspect_err(|error| output::notice(error)).unwrap_or_default())
}

fn noted(gpus: Vec<Device>) -> Vec<Device> {
    for fault in gpus.iter().take(1).flat_map(Device::libraries_passed_over) {
        output::notice(format_args!("passed over {fault}"));
    }
    gpus
}
