//! Two walks through a program's tables at once.

use crate::Result;
use std::{panic, thread};

/// Both results or, if both fail, the first one's error. Without a thread to spare they take turns.
pub fn side_by_side<A, B: Send>(
    first: impl FnOnce() -> Result<A>,
    second: impl Fn() -> Result<B> + Sync,
) -> Result<(A, B)> {
    thread::scope(|scope| match thread::Builder::new().spawn_scoped(scope, &second) {
        Ok(second) => Ok((first()?, second.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?)),
        Err(_) => Ok((first()?, second()?)),
    })
}
