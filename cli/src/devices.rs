//! Looks for GPUs, and passes on what is wrong with this machine's HIP.

use crate::{
    context::Context,
    error::{Error, Result},
};
use mxray_format::Category;
use mxray_runtime::Device;
use std::num::NonZeroUsize;

/// Where a program is to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// On a GPU if there is one that fits, else on the host.
    #[default]
    Any,
    /// On this machine's processors.
    Host,
    /// On an AMD GPU, through HIP.
    Hip,
}

impl Context {
    /// The devices of a kind, the best first; at least one. The host gets `threads`, or one for each core.
    pub fn devices(&self, kind: DeviceKind, threads: Option<NonZeroUsize>) -> Result<Vec<Device>> {
        let host = Device::host(threads);
        Ok(match kind {
            DeviceKind::Any => self.gpus_if_any().into_iter().chain([host]).collect(),
            DeviceKind::Host => vec![host],
            DeviceKind::Hip => {
                self.noted(Device::gpus().map_err(|error| Error::of_run(error, self.wording))?)
            }
        })
    }

    /// Where HIP is installed but gives no GPU, a notice says why.
    pub(crate) fn gpus_if_any(&self) -> Vec<Device> {
        self.noted(Device::gpus_if_installed().inspect_err(|error| self.notice(error)).unwrap_or_default())
    }

    fn noted(&self, gpus: Vec<Device>) -> Vec<Device> {
        for fault in gpus.iter().take(1).flat_map(Device::libraries_passed_over) {
            self.notice(format_args!("passed over {fault}"));
        }
        gpus
    }
}

/// Without the other GPUs, if there are any.
pub(crate) fn with_only(devices: Vec<Device>, gpu: Option<usize>) -> Result<Vec<Device>> {
    let gpus = devices.iter().take_while(|device| device.target() != "host").count();
    match gpu.filter(|_| gpus > 0) {
        None => Ok(devices),
        Some(gpu) if gpu < gpus => Ok([&devices[gpu..=gpu], &devices[gpus..]].concat()),
        Some(gpu) => Err(Error::new(
            Category::Usage,
            format!("there is no GPU {gpu}; HIP counts them from 0, and has {gpus}"),
        )),
    }
}
