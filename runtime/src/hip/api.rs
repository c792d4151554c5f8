//! The functions of HIP 6 and later that we call, as `hip_runtime_api.h` declares them.
#![allow(unsafe_code, non_snake_case)]

use crate::{Error, Result};
use libloading::Library;
use std::ffi::{CStr, c_char, c_float, c_int, c_uint, c_ulonglong, c_void};

/// The one that HIP 5 lacks.
pub(super) const NEWEST_FUNCTION: &str = "hipGetDevicePropertiesR0600";

/// Any of HIP's opaque pointers: a stream, module, function, event or graph.
pub(super) type Handle = *mut c_void;

/// `hipError_t`.
pub(super) type Status = c_int;

// `hipMemcpyKind`.
pub(super) const HOST_TO_DEVICE: c_int = 1;
pub(super) const DEVICE_TO_HOST: c_int = 2;
pub(super) const DEVICE_TO_DEVICE: c_int = 3;

/// `hipStreamCaptureModeThreadLocal`.
pub(super) const CAPTURE_THREAD_LOCAL: c_int = 1;

/// `hipEventDisableSystemFence`. The fence writes the caches back, which would be timed too.
pub(super) const EVENT_WITHOUT_FENCE: c_uint = 0x2000_0000;

/// `hipDeviceProp_tR0600`, whose layout is fixed by its name.
#[repr(C, align(8))]
pub(super) struct Properties {
    pub name: [u8; 256],
    _between: [u8; 904],
    pub architecture: [u8; 256],
    _rest: [u8; 56],
}

impl Properties {
    pub const EMPTY: Self = Self { name: [0; _], _between: [0; _], architecture: [0; _], _rest: [0; _] };
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        pub(super) struct Api {
            $(pub $name: unsafe extern "C" fn($($argument: $type),*) -> $result,)*
            _library: Library,
        }

        impl Api {
            pub fn bind(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: each type is the header's, and the library lives as long as the pointers.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* _library: library }) }
            }
        }
    };
}

functions! {
    hipInit(flags: c_uint) -> Status;
    hipGetErrorString(status: Status) -> *const c_char;
    hipGetDeviceCount(count: *mut c_int) -> Status;
    hipGetDevicePropertiesR0600(properties: *mut Properties, device: c_int) -> Status;
    hipSetDevice(device: c_int) -> Status;
    hipMalloc(pointer: *mut *mut c_void, bytes: usize) -> Status;
    hipFree(pointer: *mut c_void) -> Status;
    hipHostMalloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint) -> Status;
    hipHostFree(pointer: *mut c_void) -> Status;
    hipMemcpyAsync(to: *mut c_void, from: *const c_void, bytes: usize, kind: c_int, stream: Handle) -> Status;
    hipMemcpyWithStream(to: *mut c_void, from: *const c_void, bytes: usize, kind: c_int, stream: Handle) -> Status;
    hipModuleLoadData(module: *mut Handle, image: *const c_void) -> Status;
    hipModuleUnload(module: Handle) -> Status;
    hipModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) -> Status;
    hipModuleLaunchKernel(
        function: Handle,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared_bytes: c_uint, stream: Handle, parameters: *mut *mut c_void, extra: *mut *mut c_void
    ) -> Status;
    hipStreamCreate(stream: *mut Handle) -> Status;
    hipStreamDestroy(stream: Handle) -> Status;
    hipStreamSynchronize(stream: Handle) -> Status;
    hipStreamBeginCapture(stream: Handle, mode: c_int) -> Status;
    hipStreamEndCapture(stream: Handle, graph: *mut Handle) -> Status;
    hipGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, flags: c_ulonglong) -> Status;
    hipGraphLaunch(executable: Handle, stream: Handle) -> Status;
    hipGraphDestroy(graph: Handle) -> Status;
    hipGraphExecDestroy(executable: Handle) -> Status;
    hipEventCreateWithFlags(event: *mut Handle, flags: c_uint) -> Status;
    hipEventDestroy(event: Handle) -> Status;
    hipEventRecord(event: Handle, stream: Handle) -> Status;
    hipEventSynchronize(event: Handle) -> Status;
    hipEventElapsedTime(milliseconds: *mut c_float, start: Handle, stop: Handle) -> Status;
}

/// Calls a function of HIP, and turns its status into a result that names it.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        $api.check(stringify!($name), ($api.$name)($($argument),*))
    };
}
pub(super) use call;

impl Api {
    pub fn check(&self, function: &str, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: HIP gives a static C string for every status, known or not.
        let reason = unsafe { CStr::from_ptr((self.hipGetErrorString)(status)) }.to_string_lossy();
        Err(Error::Device(format!("{function} failed with status {status}: {reason}")))
    }
}
