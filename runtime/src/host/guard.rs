//! Catches a kernel that leaves its tensors. This is for tests, and costs a copy of each argument.
//!
//! The kernel is given copies that each end at an inaccessible page. The tensors themselves stay
//! where the program puts them, so a mistake in its use of scratch still shows.
#![allow(unsafe_code)]

use crate::{
    Error, Result,
    plan::{Dispatch, Memory, Place},
};
use memmap2::{MmapOptions, MmapRaw};
use mxray_format::InstructionId;
use std::{
    cell::Cell,
    ffi::{c_int, c_void},
    io::{self, Cursor, Write},
    ptr::null_mut,
    sync::atomic::{AtomicBool, Ordering},
};

const VARIABLE: &str = "MXRAY_GUARD_PAGES";

/// A whole number of pages on every system, and more than a row of most tensors.
const GUARD_BYTES: usize = 1 << 20;

/// Fills a result before its kernel runs, and the margin before each copy. As a float it is a NaN.
const POISON: u8 = 0xff;

/// A copy cannot also start at a page, so this much before it is checked for writes instead.
const MARGIN_BYTES: usize = 64;

thread_local! {
    /// The dispatch whose kernel this thread is in, with the guards that it borrows for that time.
    static RUNNING: Cell<Option<(InstructionId, *const Guards)>> = const { Cell::new(None) };
}

/// A slot for the first argument of every dispatch, one for the second, and so on.
pub(super) struct Guards(Vec<Slot>);

/// Accessible memory, and then a guard.
struct Slot {
    memory: MmapRaw,
    room: usize,
}

impl Guards {
    /// `None` unless the environment asks for guards.
    pub fn if_wanted() -> Option<Self> {
        std::env::var_os(VARIABLE).filter(|value| value == "1")?;
        handle_faults(report_fault as *const () as usize);
        Some(Self(Vec::new()))
    }

    /// Makes room for a dispatch's arguments.
    pub fn prepare(&mut self, dispatch: &Dispatch) -> Result<()> {
        check_apart(dispatch)?;
        for (at, place) in dispatch.arguments.iter().enumerate() {
            if self.0.get(at).is_none_or(|slot| place.bytes > (slot.room - GUARD_BYTES) as u64) {
                let slot = Slot::new(place.bytes)
                    .map_err(|error| Error::Device(format!("cannot allocate guard pages: {error}")))?;
                self.0.splice(at..self.0.len().min(at + 1), [slot]);
            }
        }
        Ok(())
    }

    /// Has `run` take copies of a dispatch's arguments, and copies its results back.
    ///
    /// # Safety
    /// `tensors` must point to the dispatch's arguments, which nothing else uses meanwhile, and it must be
    /// [prepared](Self::prepare).
    pub unsafe fn around<T>(
        &self,
        dispatch: &Dispatch,
        tensors: &[*mut u8],
        run: impl FnOnce(Vec<*mut u8>) -> T,
    ) -> Result<T> {
        let sizes = dispatch.arguments.iter().map(|place| place.bytes as usize);
        let copies: Vec<_> =
            self.0.iter().zip(sizes).map(|(slot, bytes)| (slot.end().wrapping_sub(bytes), bytes)).collect();
        for (at, &(copy, bytes)) in copies.iter().enumerate() {
            // SAFETY: the slot has room for this argument and its margin.
            unsafe {
                copy.sub(MARGIN_BYTES).write_bytes(POISON, MARGIN_BYTES);
                if at < dispatch.operands {
                    copy.copy_from_nonoverlapping(tensors[at], bytes);
                } else {
                    copy.write_bytes(POISON, bytes);
                }
            }
        }
        let outcome = run(copies.iter().map(|&(copy, _)| copy).collect());
        for (at, &(copy, bytes)) in copies.iter().enumerate() {
            // SAFETY: as above, and the kernel has returned.
            if unsafe { copy.sub(MARGIN_BYTES).cast::<[u8; MARGIN_BYTES]>().read() } != [POISON; _] {
                let instruction = dispatch.instruction;
                return Err(Error::Device(format!(
                    "the kernel of instruction {instruction} wrote before the start of argument {at}"
                )));
            }
            if at >= dispatch.operands {
                // SAFETY: a result lies in writable memory.
                unsafe { copy.copy_to_nonoverlapping(tensors[at], bytes) };
            }
        }
        Ok(outcome)
    }

    /// Blames a dispatch for any fault on this thread during `run`.
    pub fn watch(&self, dispatch: InstructionId, run: impl FnOnce()) {
        RUNNING.set(Some((dispatch, self)));
        run();
        RUNNING.set(None);
    }
}

impl Slot {
    fn new(bytes: u64) -> io::Result<Self> {
        let room =
            (bytes as usize).checked_next_multiple_of(GUARD_BYTES).ok_or(io::ErrorKind::OutOfMemory)?;
        let memory = MmapOptions::new().len(room.saturating_add(2 * GUARD_BYTES)).map_anon()?.into();
        let slot = Self { memory, room: GUARD_BYTES + room };
        // SAFETY: the pages are the last of our own mapping, to which there is no reference.
        match unsafe { libc::mprotect(slot.end().cast(), GUARD_BYTES, libc::PROT_NONE) } {
            0 => Ok(slot),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn end(&self) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(self.room)
    }
}

/// Kernels assume that no result overlaps another argument, and copies would hide it if one did.
fn check_apart(dispatch: &Dispatch) -> Result<()> {
    let overlap = |a: &Place, b: &Place| match (a.memory, b.memory) {
        (Memory::Arena(x), Memory::Arena(y)) => x.max(y) < (x + a.bytes).min(y + b.bytes),
        (Memory::Buffer(x, _), Memory::Buffer(y, _)) => x == y,
        _ => false,
    };
    for (at, result) in dispatch.arguments.iter().enumerate().skip(dispatch.operands) {
        if let Some(other) = dispatch.arguments[..at].iter().position(|other| overlap(result, other)) {
            let instruction = dispatch.instruction;
            return Err(Error::Invalid(format!(
                "arguments {other} and {at} of instruction {instruction} overlap"
            )));
        }
    }
    Ok(())
}

fn handle_faults(handler: libc::sighandler_t) {
    // SAFETY: zeros are an empty mask, and the handler is the default or takes what SA_SIGINFO gives.
    unsafe {
        let action =
            libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_SIGINFO, ..std::mem::zeroed() };
        libc::sigaction(libc::SIGSEGV, &action, null_mut());
    }
}

/// Says who faulted, without locks or allocation. On return the fault recurs, and ends the process.
extern "C" fn report_fault(_: c_int, details: &libc::siginfo_t, _: *mut c_void) {
    static REPORTING: AtomicBool = AtomicBool::new(false);
    if REPORTING.swap(true, Ordering::Relaxed) {
        return;
    }
    if let Some((dispatch, guards)) = RUNNING.get() {
        // SAFETY: `watch` holds the guards, and SIGSEGV comes with an address.
        let (slots, address) = unsafe { (&(*guards).0, details.si_addr().addr()) };
        let mut line = Cursor::new([0; 128]);
        let _ = write!(line, "error: the kernel of instruction {dispatch} ");
        let _ = match slots.iter().position(|slot| address.wrapping_sub(slot.end().addr()) < GUARD_BYTES) {
            Some(at) => writeln!(line, "went past the end of argument {at}"),
            None => writeln!(line, "touched {address:#x}, which is in none of its arguments"),
        };
        // SAFETY: the line holds that many bytes.
        unsafe { libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), line.position() as usize) };
    }
    handle_faults(libc::SIG_DFL);
}
