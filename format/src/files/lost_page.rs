//! Reading a page that a mapped file no longer has, which the system answers with SIGBUS.

use crate::Error;
use std::io;
use std::sync::{Mutex, PoisonError};

type End = Box<dyn Fn(Error) + Send>;

static END: Mutex<Option<End>> = Mutex::new(None);

/// Says how the process ends if a thread reads a page that a mapped file has lost. That thread can
/// neither go on nor return, so it is stopped for good, with any lock that it holds, and `end` is called
/// on another. A later call replaces `end`.
pub fn on_lost_page(end: impl Fn(Error) + Send + 'static) -> io::Result<()> {
    let mut current = END.lock().unwrap_or_else(PoisonError::into_inner);
    #[cfg(unix)]
    if current.is_none() {
        signal::watch()?;
    }
    *current = Some(Box::new(end));
    Ok(())
}

/// Has a page that a mapped file has lost read as zeros, for a process that must go on. A [`Watch`](super::inputs::Watch) of
/// that file then fails. Other causes of the signal are left to the handler that this replaces, so call it again wherever
/// another may have been installed.
pub fn survive_lost_pages() -> io::Result<()> {
    #[cfg(unix)]
    signal::survive()?;
    Ok(())
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod signal {
    use super::END;
    use crate::files::mapping;
    use std::ffi::{c_int, c_void};
    use std::io::{self, Read};
    use std::os::fd::IntoRawFd;
    use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
    use std::sync::{Mutex, PoisonError};

    /// The pipe that carries the address out of the handler, which may do next to nothing itself.
    static PIPE: AtomicI32 = AtomicI32::new(-1);

    static REPLACED: Mutex<Option<libc::sigaction>> = Mutex::new(None);

    pub fn watch() -> io::Result<()> {
        let (mut reader, writer) = io::pipe()?;
        std::thread::Builder::new().spawn(move || {
            let mut address = [0; size_of::<usize>()];
            if reader.read_exact(&mut address).is_ok()
                && let Some(end) = &*END.lock().unwrap_or_else(PoisonError::into_inner)
            {
                end(mapping::explain_fault(usize::from_ne_bytes(address)));
                std::process::abort();
            }
        })?;
        PIPE.store(writer.into_raw_fd(), SeqCst);
        install(stop).map(drop)
    }

    pub fn survive() -> io::Result<()> {
        let mut replaced = REPLACED.lock().unwrap_or_else(PoisonError::into_inner);
        let before = install(go_on)?;
        if before.sa_sigaction != go_on as *const () as usize {
            *replaced = Some(before);
        }
        Ok(())
    }

    /// Gives the action that it replaces.
    fn install(
        handler: extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void),
    ) -> io::Result<libc::sigaction> {
        // SAFETY: zeros are a valid `sigaction`, and `handler` has the signature that SA_SIGINFO asks for.
        unsafe {
            let [mut action, mut before]: [libc::sigaction; 2] = std::mem::zeroed();
            action.sa_sigaction = handler as usize;
            action.sa_flags = libc::SA_SIGINFO;
            let status = libc::sigaction(libc::SIGBUS, &action, &mut before);
            if status == 0 { Ok(before) } else { Err(io::Error::last_os_error()) }
        }
    }

    /// A lost page interrupts only the read of a mapped file, which holds neither our locks nor the allocator's. So this may
    /// take them.
    extern "C" fn go_on(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the system passes a valid `info`, and the action is one that it gave.
        unsafe {
            if (*info).si_code == libc::BUS_ADRERR && mapping::replace_lost_pages((*info).si_addr().addr()) {
                return;
            }
            // Only once, since that handler may pass the signal back.
            match REPLACED.try_lock().ok().and_then(|mut replaced| replaced.take()) {
                Some(action) => _ = libc::sigaction(signal, &action, std::ptr::null_mut()),
                None => _ = libc::signal(signal, libc::SIG_DFL),
            }
            libc::raise(signal);
        }
    }

    extern "C" fn stop(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the system passes a valid `info`, and each of these calls is allowed in a handler.
        unsafe {
            if (*info).si_code != libc::BUS_ADRERR {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
                return;
            }
            let address = (*info).si_addr().addr().to_ne_bytes();
            libc::write(PIPE.load(SeqCst), address.as_ptr().cast(), address.len());
            loop {
                libc::pause();
            }
        }
    }
}
