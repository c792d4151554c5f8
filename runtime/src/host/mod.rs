//! The host as a device: kernels are shared objects, and workgroups are spread over threads.

mod folder;
mod guard;
mod kernels;

use crate::{
    Error, Result,
    backend::{Backend, KernelCode},
    plan::{Constant, Dispatch, Memory, Plan, Work},
};
use guard::Guards;
use kernels::{Arguments, Kernels};
use memmap2::MmapMut;
use mxray_format::{Bytes, Program};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::{
    num::NonZeroUsize,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

pub(crate) const TARGET: &str = "host";

/// A kernel may take 1 MiB.
const STACK_BYTES: usize = 4 << 20;

/// Several shares a thread even out threads that start late or are interrupted.
const SHARES_PER_THREAD: u64 = 8;

/// More threads than this only wait for each other.
const MAX_THREADS: usize = 1024;

pub(crate) struct Host {
    arena: MmapMut,
    /// Their elements are as wide as any load needs them aligned.
    buffers: Vec<Vec<u128>>,
    constants: Vec<Bytes>,
    kernels: Kernels,
    /// The threads besides the caller's.
    helpers: Option<ThreadPool>,
    guards: Option<Guards>,
}

impl Host {
    pub fn load(
        program: &Program,
        plan: &Plan,
        kernels: &[KernelCode],
        threads: NonZeroUsize,
    ) -> Result<Self> {
        let arena = zeroed(plan.arena_bytes)?;
        let constants =
            plan.constants.iter().map(|constant| aligned(program, constant)).collect::<Result<_>>()?;
        let count = threads.get().min(MAX_THREADS) - 1;
        let helpers =
            (count > 0).then(|| ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_BYTES).build());
        let helpers =
            helpers.transpose().map_err(|error| Error::Device(format!("cannot start threads: {error}")))?;
        let kernels = Kernels::load(program, kernels)?;
        let buffers = vec![Vec::new(); plan.homes.iter().max().map_or(0, |last| last + 1)];
        Ok(Self { arena, buffers, constants, kernels, helpers, guards: Guards::if_wanted() })
    }

    fn pointer(&mut self, memory: Memory) -> *mut u8 {
        match memory {
            Memory::Arena(offset) => self.arena.as_mut_ptr().wrapping_add(offset as usize),
            Memory::Constant(at) => self.constants[at].as_ptr().cast_mut(),
            Memory::Buffer(at, offset) => {
                self.buffers[at].as_mut_ptr().cast::<u8>().wrapping_add(offset as usize)
            }
        }
    }

    /// Runs a dispatch, and says how long its kernel took.
    #[allow(unsafe_code)]
    fn launch(&mut self, dispatch: &Dispatch) -> Result<Duration> {
        let tensors: Vec<_> = dispatch.arguments.iter().map(|place| self.pointer(place.memory)).collect();
        self.guards.iter_mut().try_for_each(|guards| guards.prepare(dispatch))?;
        let run = |mut arguments: Vec<_>| {
            arguments.extend(
                dispatch.scalars.iter().map(|&scalar| std::ptr::without_provenance_mut(scalar as usize)),
            );
            let start = Instant::now();
            self.spread(dispatch, &Arguments(arguments));
            start.elapsed()
        };
        match &self.guards {
            // SAFETY: the plan keeps places in bounds, and the host is borrowed exclusively.
            Some(guards) => unsafe { guards.around(dispatch, &tensors, run) },
            None => Ok(run(tensors)),
        }
    }

    fn spread(&self, dispatch: &Dispatch, arguments: &Arguments) {
        let entry = self.kernels.entry(dispatch.kernel);
        let run = |workgroups| match &self.guards {
            Some(guards) => guards.watch(dispatch.instruction, || entry.run(arguments, workgroups)),
            None => entry.run(arguments, workgroups),
        };
        let total = u64::from(dispatch.workgroups());
        let Some(helpers) = self.helpers.as_ref().filter(|_| total > 1) else {
            return run(0..dispatch.workgroups());
        };
        let threads = total.min(helpers.current_num_threads() as u64 + 1);
        let share = total.div_ceil(threads * SHARES_PER_THREAD);
        let next = AtomicU64::new(0);
        let take_shares = || {
            while let first = next.fetch_add(share, Ordering::Relaxed)
                && first < total
            {
                run(first as u32..total.min(first + share) as u32);
            }
        };
        helpers.in_place_scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| take_shares()));
            take_shares();
        });
    }
}

#[allow(unsafe_code)]
impl Backend for Host {
    fn read(&mut self, from: Memory, into: &mut [u8]) -> Result<()> {
        // SAFETY: the plan keeps places in bounds, and the host is borrowed exclusively.
        unsafe { self.pointer(from).copy_to(into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    fn reserve(&mut self, buffer: usize, bytes: u64) -> Result<()> {
        let (buffer, length) = (&mut self.buffers[buffer], bytes.div_ceil(size_of::<u128>() as u64) as usize);
        if length > buffer.len() {
            buffer.try_reserve(length - buffer.len()).map_err(|_| crate::arrays::no_memory(bytes))?;
            buffer.resize(length, 0);
        }
        Ok(())
    }

    fn write(&mut self, to: Memory, data: &[u8]) -> Result<()> {
        // SAFETY: as for reading, and the plan writes to no constant.
        unsafe { self.pointer(to).copy_from(data.as_ptr(), data.len()) };
        Ok(())
    }

    fn start(&mut self, work: &Work) -> Result<()> {
        match *work {
            Work::Dispatch(ref dispatch) => _ = self.launch(dispatch)?,
            // SAFETY: as for writing.
            Work::Copy { from, to } => unsafe {
                self.pointer(from.memory).copy_to(self.pointer(to.memory), to.bytes as usize)
            },
        }
        Ok(())
    }

    fn time(&mut self, dispatch: &Dispatch) -> Result<Duration> {
        self.launch(dispatch)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Page-aligned memory that costs nothing until it is touched.
fn zeroed(bytes: u64) -> Result<MmapMut> {
    MmapMut::map_anon(bytes as usize)
        .map_err(|error| Error::Device(format!("cannot allocate {bytes} bytes for the program: {error}")))
}

/// A constant where it lies, or a copy of it if it lies at an odd address, as in a model's file.
fn aligned(program: &Program, constant: &Constant) -> Result<Bytes> {
    let data = program.blob(constant.blob)?.bytes()?;
    let alignment = constant.alignment as usize;
    if data.as_ptr().addr().is_multiple_of(alignment) {
        return Ok(data);
    }
    let mut copy = crate::arrays::reserve((data.len() + alignment) as u64)?;
    let padding = copy.as_ptr().align_offset(alignment);
    copy.resize(padding, 0);
    copy.extend_from_slice(&data);
    Ok(Bytes::from_owner(copy).slice(padding..))
}
