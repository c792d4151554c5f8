//! Whether the user has asked the running command to stop.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Asks, and says whether that is the first time. A signal's handler may call it.
pub(super) fn ask() -> bool {
    !INTERRUPTED.swap(true, SeqCst)
}

pub(super) fn is_interrupted() -> bool {
    INTERRUPTED.load(SeqCst)
}

pub(super) fn forget() {
    INTERRUPTED.store(false, SeqCst);
}
