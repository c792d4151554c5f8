//! What HIP logs under `AMD_LOG_LEVEL`: launches with their sizes and pointers, allocations, and waits.

use super::records::{Allocation, Launches, Pointer};
use super::{Outcome, scan};
use crate::evidence::records::{Kernel, Launch, Stream};
use memchr::memmem::Finder;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::{hash::BuildHasher, sync::LazyLock};

/// Older ones are of launches that left the GPU's queue long ago.
const MOST_POINTERS: usize = 1 << 16;

/// `:3:rocvirtual.cpp :798 : 305270480430 us: [pid:31 tid:0x15] MESSAGE`
pub struct Entry<'a> {
    thread: u64,
    message: &'a str,
}

impl<'a> Entry<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        static TIME: LazyLock<Finder> = LazyLock::new(|| Finder::new(" us: "));
        let rest = line[TIME.find(line.as_bytes())? + TIME.needle().len()..].trim_ascii_start();
        let has_thread = rest.starts_with(|c: char| c == '[' || c.is_ascii_digit());
        Some(match has_thread.then(|| rest.split_once(']')).flatten() {
            Some((ids, message)) => {
                Self { thread: FxBuildHasher.hash_one(ids), message: message.trim_ascii_start() }
            }
            None => Self { thread: 0, message: rest },
        })
    }

    pub fn may_be_fault(&self) -> bool {
        ["Memory ", "Callback: ", "Device::callback", "HW Exception"]
            .iter()
            .any(|it| self.message.starts_with(it))
    }
}

#[derive(Default)]
pub struct Reader {
    launches: Launches,
    launched_before_fault: bool,
    threads: FxHashMap<u64, Thread>,
    /// The name at the head of an analysis of a stuck queue, until its sizes come.
    stuck: Option<String>,
    hung: Vec<Kernel>,
}

/// What a thread has said of the call that it is in.
#[derive(Default)]
struct Thread {
    /// The stream of its last call that launches.
    queue: u64,
    size: Option<(u64, u64)>,
    pointers: Vec<Pointer>,
    /// The launch whose packet comes next.
    launch: Option<usize>,
    allocating: Option<u64>,
    /// The queue that it waits for, if not all, and the launches so far.
    waiting: Option<(Option<u64>, usize)>,
}

impl Reader {
    pub fn read(&mut self, Entry { thread, message }: Entry, has_faulted: bool) -> Outcome {
        // What comes after a fault did not cause it, unless the log has its two streams one after the other.
        if has_faulted && self.launched_before_fault {
            return None;
        }
        let outcome = match message.as_bytes().first()? {
            b'h' => self.call(thread, message).map(Ok),
            b'A' | b'!' => self.pointer(thread, message),
            _ => match ["ShaderName :", "Graph ShaderName :", "Graph shader name :"]
                .iter()
                .find_map(|mark| message.strip_prefix(mark))
            {
                Some(name) => Some(self.launch(thread, name).ok_or("is a launch without a name")),
                None if message.starts_with(['S', 'H', '[', 'D']) => self.packet(thread, message),
                None => None,
            },
        };
        self.launched_before_fault |= !has_faulted && !self.launches.process.launches.is_empty();
        outcome
    }

    /// A line without the usual head: of an old release, of an excerpt, or of the analysis of a stuck queue.
    pub fn read_bare(&mut self, line: &str, has_faulted: bool) -> Outcome {
        if let Some(name) = scan::after(line, "Kernel Name: ").filter(|_| !line.contains("Init/Fini")) {
            self.stuck = Some(name.into());
            return Some(Ok(()));
        }
        if line.contains("VGPU") {
            self.threads.entry(0).and_modify(|thread| thread.launch = None);
        }
        if let Some(size) = packet_size(line) {
            let Some(name) = self.stuck.take() else { return self.packet(0, line) };
            self.hung.push(Kernel { size: Some(size), ..scan::kernel(&name) });
            return Some(Ok(()));
        }
        let start =
            line.find("ShaderName :").or_else(|| line.contains(" obj:[").then(|| line.find("Arg"))?)?;
        self.read(Entry { thread: 0, message: &line[start..] }, has_faulted)
    }

    /// `hipMalloc ( 0x7ffe…, 4096 )`, or `hipMalloc: Returned hipSuccess : 0x7f…`.
    fn call(&mut self, id: u64, message: &str) -> Option<()> {
        let (function, rest) =
            message.split_at(message.bytes().position(|byte| matches!(byte, b' ' | b':'))?);
        let launches = function.ends_with("LaunchKernel") || function == "hipGraphLaunch";
        let allocates =
            matches!(function, "hipMalloc" | "hipHostMalloc" | "hipMallocManaged" | "hipExtMallocWithFlags");
        let waits = matches!(function, "hipStreamSynchronize" | "hipDeviceSynchronize");
        if !(launches || allocates || waits || matches!(function, "hipFree" | "hipHostFree")) {
            return None;
        }
        let thread = self.threads.entry(id).or_default();
        let Some(arguments) = rest.strip_prefix(" ( ") else {
            let (bytes, waiting) = (thread.allocating.take(), thread.waiting.take());
            thread.size = None;
            let result = rest.strip_prefix(": Returned hipSuccess")?;
            self.launches.waits.extend(waiting.map(|(queue, count)| ((id, queue), count)));
            // Under some locales the digits are grouped.
            let start =
                bytes.and_then(|_| scan::address(&result.trim_start_matches([' ', ':']).replace(',', "")));
            let allocation = |(start, bytes): (u64, u64)| {
                (start, Allocation { start, end: start.saturating_add(bytes), is_freed: false })
            };
            self.launches.allocations.extend(start.zip(bytes).map(allocation));
            return Some(());
        };
        let stream = || scan::after(arguments, "stream:").and_then(scan::address).unwrap_or(0);
        let after_first = arguments.split_once(',').map_or("", |(_, rest)| rest);
        if launches {
            (thread.queue, thread.size) = (stream(), requested_size(function, after_first));
        } else if allocates {
            thread.allocating = scan::decimal(after_first);
        } else if waits {
            let queue = (function == "hipStreamSynchronize" && thread.queue != 0).then(stream);
            thread.waiting = Some((queue, self.launches.process.launches.len()));
        } else {
            let start = scan::address(arguments)?;
            let unseen = Allocation { start, end: start, is_freed: true };
            self.launches.allocations.entry(start).or_insert(unseen).is_freed = true;
        }
        Some(())
    }

    /// `Arg0: TYPE NAME = ptr:0x7f… obj:[0x7f…-0x7f…]`
    fn pointer(&mut self, id: u64, message: &str) -> Outcome {
        let numbered = message.strip_prefix("Arg").or_else(|| message.strip_prefix("!\targ"))?;
        let position = scan::decimal(numbered)? as usize;
        let value = numbered.split_once('=')?.1.strip_prefix(" ptr:")?;
        let parsed = scan::split_address(value)
            .and_then(|(address, rest)| Some((address, scan::range(rest.strip_prefix(" obj:[")?)?)));
        let Some((address, (start, end))) = parsed else {
            return value.contains("obj:").then_some(Err("is an argument without its memory's range"));
        };
        let pointers = &mut self.threads.entry(id).or_default().pointers;
        if pointers.last().is_some_and(|last| last.position >= position) {
            pointers.clear();
        }
        pointers.push(Pointer {
            launch: 0,
            position,
            address,
            allocation: Allocation { start, end, is_freed: false },
        });
        Some(Ok(()))
    }

    fn launch(&mut self, id: u64, name: &str) -> Option<()> {
        let name = scan::around(name, ", device id").map_or(name, |(name, _)| name).trim_ascii();
        let name = Some(name).filter(|name| !name.is_empty())?;
        let (thread, Launches { process, pointers, .. }) =
            (self.threads.entry(id).or_default(), &mut self.launches);
        // The runtime may launch a kernel of its own on the way to the one that was asked for.
        let size = if name.starts_with("__amd_rocclr_") { None } else { thread.size.take() };
        let kernel = process.kernels.number(Kernel { size, ..Kernel::named(name) });
        let stream = process.streams.number(Stream { gpu: 0, queue: thread.queue, thread: id });
        let launch = process.launches.len();
        process.launches.push(Launch { kernel, stream, ..Launch::default() });
        thread.launch = size.is_none().then_some(launch);
        pointers.extend(thread.pointers.drain(..).map(|pointer| Pointer { launch, ..pointer }));
        pointers.drain(..pointers.len().saturating_sub(MOST_POINTERS));
        Some(())
    }

    /// `SWq=0x7f…, Dispatch Header = 0xb02 (…), setup=3, grid=[4096, 1, 1], workgroup=[128, 1, 1], …`
    fn packet(&mut self, id: u64, message: &str) -> Outcome {
        let thread = self.threads.get_mut(&id)?;
        let (at, size) = (thread.launch?, packet_size(message)?);
        thread.launch = None;
        let process = &mut self.launches.process;
        let kernel = Kernel { size: Some(size), ..process.kernels.at(process.launches[at].kernel).clone() };
        process.launches[at].kernel = process.kernels.number(kernel);
        Some(Ok(()))
    }

    /// The launches, and the kernels at the head of stuck queues.
    pub fn finish(mut self) -> (Launches, Vec<Kernel>) {
        self.launches.process.is_ordered = true;
        (self.launches, self.hung)
    }
}

fn packet_size(message: &str) -> Option<(u64, u64)> {
    let (grid, rest) = scan::volume(scan::after(message, "grid=[")?)?;
    Some((grid, scan::volume(scan::after(rest, "workgroup=[")?)?.0))
}

/// The work-items in all and in a workgroup, from the arguments after a call's function.
fn requested_size(function: &str, arguments: &str) -> Option<(u64, u64)> {
    let (first, rest) = scan::volume(arguments)?;
    let (workgroup, _) = scan::volume(rest)?;
    match function {
        "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel" => Some((first, workgroup)),
        "hipModuleLaunchKernel" => Some((first.checked_mul(workgroup)?, workgroup)),
        _ => None,
    }
}
