//! A plan loaded onto a GPU. Everything goes through one stream, and so happens in order.

use super::{
    Gpu,
    api::{self, Api, Handle, Status, call},
};
use crate::{
    Error, Result,
    backend::{Backend, KernelCode},
    plan::{Dispatch, Memory, Plan, Work},
};
use mxray_format::Program;
use std::{
    cell::Cell,
    collections::HashMap,
    ffi::{CString, c_void},
    ops::Range,
    ptr::null_mut,
    time::Duration,
};

/// What `hipMalloc` itself gives.
const ALIGNMENT: u64 = 256;

/// Enough that the cost of a call is lost in that of its copy.
const STAGING_BYTES: usize = 4 << 20;

pub(crate) struct OnGpu {
    api: &'static Api,
    ordinal: i32,
    stream: Handle,
    arena: *mut c_void,
    /// Pinned memory that uploads go through. HIP would else pin the pages of a mapped file, and may stall.
    staging: *mut c_void,
    constants: Vec<*mut c_void>,
    /// Each with its length.
    buffers: Vec<(*mut c_void, u64)>,
    functions: Vec<Handle>,
    /// Before and after a timed dispatch.
    events: [Handle; 2],
    /// For each range of steps.
    graphs: HashMap<Range<usize>, Captured>,
    /// All of the above that lasts as long as the plan and must be released, oldest first, each with the function that does it.
    owned: Vec<(Handle, Release)>,
    /// Copies of the code objects, which HIP may read for as long as their modules are loaded. Given one
    /// in a mapped file, HIP 6.0 to 6.3 would open that file again, by its path up to the first space.
    images: Vec<Vec<u8>>,
}

// SAFETY: HIP's handles and memory belong to the process, and each use of ours borrows them exclusively.
// What belongs to a thread is the choice of GPU, which `enter` makes, and a capture, which ends within one call.
unsafe impl Send for OnGpu {}

thread_local! {
    /// The GPU that this thread last chose.
    static SELECTED: Cell<Option<i32>> = const { Cell::new(None) };
}

/// The work that some steps last came to and, if that is recorded, the graph and its executable.
type Captured = (Vec<Work>, Option<[Handle; 2]>);

type Release = unsafe extern "C" fn(Handle) -> Status;

impl OnGpu {
    pub fn load(program: &Program, plan: &Plan, kernels: &[KernelCode], gpu: &Gpu) -> Result<Self> {
        let api = super::api()?;
        let mut loaded = Self {
            api,
            ordinal: gpu.ordinal,
            stream: null_mut(),
            arena: null_mut(),
            staging: null_mut(),
            constants: Vec::new(),
            buffers: vec![(null_mut(), 0); plan.homes.iter().max().map_or(0, |last| last + 1)],
            functions: Vec::new(),
            events: [null_mut(); 2],
            graphs: HashMap::new(),
            owned: Vec::new(),
            images: Vec::new(),
        };
        loaded.select()?;
        // SAFETY: each call gets a handle to write.
        unsafe {
            loaded.stream = loaded.own(api.hipStreamDestroy, |made| call!(api, hipStreamCreate(made)))?;
            for at in 0..loaded.events.len() {
                loaded.events[at] = loaded.own(api.hipEventDestroy, |made| {
                    call!(api, hipEventCreateWithFlags(made, api::EVENT_WITHOUT_FENCE))
                })?;
            }
            loaded.staging =
                loaded.own(api.hipHostFree, |made| call!(api, hipHostMalloc(made, STAGING_BYTES, 0)))?;
        }
        loaded.load_kernels(program, kernels)?;
        loaded.arena = loaded.allocate(plan.arena_bytes)?;
        loaded.upload_constants(program, plan)?;
        Ok(loaded)
    }

    fn select(&self) -> Result<()> {
        // SAFETY: the ordinal came from HIP.
        unsafe { call!(self.api, hipSetDevice(self.ordinal)) }?;
        SELECTED.set(Some(self.ordinal));
        Ok(())
    }

    /// Has `make` write a handle, which is released when the plan is unloaded.
    fn own(&mut self, release: Release, make: impl FnOnce(&mut Handle) -> Result<()>) -> Result<Handle> {
        let mut handle = null_mut();
        make(&mut handle)?;
        self.owned.push((handle, release));
        Ok(handle)
    }

    fn allocate(&mut self, bytes: u64) -> Result<*mut c_void> {
        let memory = self.allocate_unowned(bytes)?;
        self.owned.push((memory, self.api.hipFree));
        Ok(memory)
    }

    fn allocate_unowned(&self, bytes: u64) -> Result<*mut c_void> {
        let mut memory = null_mut();
        // SAFETY: the call gets a pointer to write. For no bytes it would give a null one.
        unsafe { call!(self.api, hipMalloc(&mut memory, bytes.max(1) as usize)) }
            .map_err(|error| Error::Device(format!("cannot allocate {bytes} bytes on the GPU: {error}")))?;
        Ok(memory)
    }

    fn copy(&self, from: *mut c_void, to: *mut c_void, bytes: u64) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the plan keeps places in bounds, and neither is freed before the stream has finished.
        unsafe {
            call!(self.api, hipMemcpyAsync(to, from, bytes as usize, api::DEVICE_TO_DEVICE, self.stream))
        }
    }

    fn load_kernels(&mut self, program: &Program, kernels: &[KernelCode]) -> Result<()> {
        let api = self.api;
        let mut modules = HashMap::new();
        for KernelCode { symbol, object } in kernels {
            let failed = |error: &dyn std::fmt::Display| {
                Error::Device(format!("cannot load kernel {symbol}: {error}"))
            };
            if !modules.contains_key(object) {
                let image = self.images.push_mut(program.blob(*object)?.bytes()?.to_vec()).as_ptr();
                // SAFETY: the image is a code object, which HIP measures by its own header.
                let load = |made: &mut _| unsafe { call!(api, hipModuleLoadData(made, image.cast())) };
                modules.insert(object, self.own(api.hipModuleUnload, load).map_err(|error| failed(&error))?);
            }
            let name = CString::new(symbol.as_str()).map_err(|error| failed(&error))?;
            let mut function = null_mut();
            // SAFETY: the module is loaded, and the name is a C string.
            unsafe { call!(api, hipModuleGetFunction(&mut function, modules[object], name.as_ptr())) }
                .map_err(|error| failed(&error))?;
            self.functions.push(function);
        }
        Ok(())
    }

    /// Copies the weights into one allocation.
    fn upload_constants(&mut self, program: &Program, plan: &Plan) -> Result<()> {
        let blobs = plan.constants.iter().map(|constant| program.blob(constant.blob));
        let blobs = blobs.collect::<Result<Vec<_>, _>>()?;
        let room = |size: u64| size.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT);
        let mut next =
            self.allocate(blobs.iter().map(|blob| room(blob.size())).fold(0, u64::saturating_add))?;
        for blob in blobs {
            self.upload(next, &blob.bytes()?)?;
            self.constants.push(next);
            next = next.wrapping_byte_add(room(blob.size()) as usize);
        }
        Ok(())
    }

    fn upload(&mut self, mut to: *mut c_void, data: &[u8]) -> Result<()> {
        let (api, staging) = (self.api, self.staging);
        for part in data.chunks(STAGING_BYTES) {
            // SAFETY: the part fits the staging memory, the plan keeps places in bounds, and the
            // copy is over when the call returns.
            unsafe {
                staging.copy_from_nonoverlapping(part.as_ptr().cast(), part.len());
                call!(api, hipMemcpyWithStream(to, staging, part.len(), api::HOST_TO_DEVICE, self.stream))?;
            }
            to = to.wrapping_byte_add(part.len());
        }
        Ok(())
    }

    fn address(&self, memory: Memory) -> *mut c_void {
        match memory {
            Memory::Arena(offset) => self.arena.wrapping_byte_add(offset as usize),
            Memory::Constant(at) => self.constants[at],
            Memory::Buffer(at, offset) => self.buffers[at].0.wrapping_byte_add(offset as usize),
        }
    }

    fn launch(&self, dispatch: &Dispatch) -> Result<()> {
        let (groups, size) = (dispatch.workgroups(), dispatch.workgroup);
        if groups == 0 {
            return Ok(());
        }
        let failed = |reason: &dyn std::fmt::Display| {
            Error::Device(format!("cannot launch instruction {}: {reason}", dispatch.instruction))
        };
        groups.checked_mul(size).ok_or_else(|| failed(&"HIP allows fewer than 2^32 work-items"))?;
        let addresses =
            dispatch.arguments.iter().map(|place| self.address(place.memory).expose_provenance() as u64);
        let mut arguments: Vec<_> = addresses.chain(dispatch.scalars.iter().copied()).collect();
        let mut parameters: Vec<_> =
            arguments.iter_mut().map(|argument| (&raw mut *argument).cast()).collect();
        let (function, parameters) = (self.functions[dispatch.kernel], parameters.as_mut_ptr());
        // SAFETY: there is a pointer to each argument, which HIP copies before it returns.
        unsafe {
            call!(
                self.api,
                hipModuleLaunchKernel(
                    function,
                    groups,
                    1,
                    1,
                    size,
                    1,
                    1,
                    0,
                    self.stream,
                    parameters,
                    null_mut()
                )
            )
        }
        .map_err(|error| failed(&error))
    }

    /// A graph of this work, and its executable.
    fn capture(&mut self, work: &[Work]) -> Result<[Handle; 2]> {
        let (api, stream, mut handles) = (self.api, self.stream, [null_mut(); 2]);
        // SAFETY: the stream is ours, and each call gets a handle to write.
        unsafe {
            call!(api, hipStreamBeginCapture(stream, api::CAPTURE_THREAD_LOCAL))?;
            // The capture must end even if it failed, or the stream stays unusable.
            let recorded = work.iter().try_for_each(|work| self.start(work));
            let ended = recorded.and(call!(api, hipStreamEndCapture(stream, &mut handles[0])));
            let made =
                ended.and_then(|()| call!(api, hipGraphInstantiateWithFlags(&mut handles[1], handles[0], 0)));
            made.inspect_err(|_| self.discard(handles)).map(|()| handles)
        }
    }

    /// Releases a graph and its executable, which must not be running.
    fn discard(&self, [graph, executable]: [Handle; 2]) {
        for (handle, release) in
            [(executable, self.api.hipGraphExecDestroy), (graph, self.api.hipGraphDestroy)]
        {
            if !handle.is_null() {
                // SAFETY: each handle is released once.
                unsafe { release(handle) };
            }
        }
    }

    /// Releases what changes with the sizes of a run, after the work that uses it: all graphs, and this memory.
    fn release_with_graphs(&mut self, memory: impl IntoIterator<Item = *mut c_void>) -> Result<()> {
        let finished = self.finish();
        let graphs: Vec<_> = self.graphs.values_mut().filter_map(|(_, graph)| graph.take()).collect();
        graphs.into_iter().for_each(|graph| self.discard(graph));
        for memory in memory.into_iter().filter(|memory| !memory.is_null()) {
            // SAFETY: the caller has given it up.
            unsafe { (self.api.hipFree)(memory) };
        }
        finished
    }
}

impl Backend for OnGpu {
    fn enter(&self) -> Result<()> {
        if SELECTED.get() == Some(self.ordinal) { Ok(()) } else { self.select() }
    }

    fn read(&mut self, from: Memory, into: &mut [u8]) -> Result<()> {
        if into.is_empty() {
            return Ok(());
        }
        let (to, from) = (into.as_mut_ptr().cast(), self.address(from));
        // SAFETY: the plan keeps places in bounds, and the copy is over when the call returns.
        unsafe {
            call!(self.api, hipMemcpyWithStream(to, from, into.len(), api::DEVICE_TO_HOST, self.stream))
        }
    }

    fn reserve(&mut self, buffer: usize, bytes: u64) -> Result<()> {
        // Even an empty tensor gets an address.
        let ((old, held), bytes) = (self.buffers[buffer], bytes.max(1));
        if bytes <= held {
            return Ok(());
        }
        // With room to spare, a cache that grows by one token at a time seldom moves.
        let bytes = bytes.max(held + held / 4);
        self.buffers[buffer] = (self.allocate_unowned(bytes)?, bytes);
        if old.is_null() {
            return Ok(());
        }
        let copied = self.copy(old, self.buffers[buffer].0, held);
        copied.and(self.release_with_graphs([old]))
    }

    fn write(&mut self, to: Memory, data: &[u8]) -> Result<()> {
        self.upload(self.address(to), data)
    }

    fn start(&mut self, work: &Work) -> Result<()> {
        match *work {
            Work::Dispatch(ref dispatch) => self.launch(dispatch),
            Work::Copy { from, to } => {
                self.copy(self.address(from.memory), self.address(to.memory), to.bytes)
            }
        }
    }

    fn start_graph(&mut self, steps: Range<usize>, work: &[Work]) -> Result<()> {
        let graph = match self.graphs.get(&steps) {
            Some(&(ref last, Some(graph))) if last == work => graph,
            // Work that changes each time would cost more to record than it saves.
            Some(&(ref last, graph)) if last != work => {
                self.graphs.insert(steps, (work.into(), None));
                if let Some(graph) = graph {
                    let finished = self.finish();
                    self.discard(graph);
                    finished?;
                }
                return work.iter().try_for_each(|work| self.start(work));
            }
            _ => {
                let graph = self.capture(work)?;
                self.graphs.insert(steps, (work.into(), Some(graph)));
                graph
            }
        };
        // SAFETY: the graph and the stream are ours.
        unsafe { call!(self.api, hipGraphLaunch(graph[1], self.stream)) }
    }

    fn time(&mut self, dispatch: &Dispatch) -> Result<Duration> {
        let (api, [before, after]) = (self.api, self.events);
        let mut milliseconds = 0.0;
        // SAFETY: the events and the stream are ours, and both events are over when they are compared.
        unsafe {
            call!(api, hipEventRecord(before, self.stream))?;
            self.launch(dispatch)?;
            call!(api, hipEventRecord(after, self.stream))?;
            call!(api, hipEventSynchronize(after))?;
            call!(api, hipEventElapsedTime(&mut milliseconds, before, after))?;
        }
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    fn finish(&mut self) -> Result<()> {
        // SAFETY: the stream is ours.
        unsafe { call!(self.api, hipStreamSynchronize(self.stream)) }
    }
}

impl Drop for OnGpu {
    fn drop(&mut self) {
        // Nothing can be done about a failure here, and any that mattered was reported earlier.
        let _ = self.enter();
        let buffers = std::mem::take(&mut self.buffers);
        let _ = self.release_with_graphs(buffers.into_iter().map(|buffer| buffer.0));
        for &(handle, release) in self.owned.iter().rev() {
            // SAFETY: each handle is released once, after the work that used it.
            unsafe { release(handle) };
        }
    }
}
