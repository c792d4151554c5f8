//! Going through a blob of any size in bounded memory.

use super::mapping::release;
use crate::{Bytes, Error, Result};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{thread, time::Duration};

/// The bytes that are worked on at once, on all cores.
pub const BATCH_SIZE: usize = 1 << 24;

/// Pieces of any size, as batches of [`BATCH_SIZE`]. Only one that spans two pieces is copied.
pub struct Batches<I> {
    /// `None` once they have ended or failed.
    pieces: Option<I>,
    rest: Bytes,
    /// The batch that was handed out last, whose pages are let go with the next.
    last: Bytes,
}

impl<I: Iterator<Item = Result<Bytes>>> Batches<I> {
    pub fn new(pieces: I) -> Self {
        Self { pieces: Some(pieces), rest: Bytes::new(), last: Bytes::new() }
    }

    /// Up to `most` bytes; none only at the end.
    fn take_part(&mut self, most: usize) -> Result<Bytes> {
        while self.rest.is_empty()
            && let Some(mut pieces) = self.pieces.take()
            && let Some(piece) = pieces.next().transpose()?
        {
            (self.rest, self.pieces) = (piece, Some(pieces));
        }
        Ok(self.rest.split_to(most.min(self.rest.len())))
    }

    fn take_batch(&mut self) -> Result<Bytes> {
        let first = self.take_part(BATCH_SIZE)?;
        let (mut size, mut parts) = (first.len(), vec![first]);
        while size < BATCH_SIZE && self.pieces.is_some() {
            let part = self.take_part(BATCH_SIZE - size)?;
            size += part.len();
            parts.extend((!part.is_empty()).then_some(part));
        }
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let mut batch = room_for(size as u64)?;
        for part in parts {
            batch.extend_from_slice(&part);
            release(&part);
        }
        Ok(batch.into())
    }
}

impl<I: Iterator<Item = Result<Bytes>>> Iterator for Batches<I> {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        release(&std::mem::take(&mut self.last));
        let batch = self.take_batch().inspect(|batch| self.last = batch.clone());
        Some(batch).filter(|batch| !batch.as_ref().is_ok_and(Bytes::is_empty))
    }
}

/// An empty vector that can take `size` bytes, if there is that much memory.
pub fn room_for(size: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let fits = usize::try_from(size).is_ok_and(|size| bytes.try_reserve_exact(size).is_ok());
    if fits { Ok(bytes) } else { Err(Error::OutOfMemory { bytes: size }) }
}

/// Visits some bytes a stretch at a time, so that a pass over a mapped file keeps little of it resident.
pub fn scan(bytes: &[u8], mut visit: impl FnMut(&[u8])) {
    for stretch in bytes.chunks(BATCH_SIZE) {
        visit(stretch);
        release(stretch);
    }
}

/// Does work that goes through some bytes at its own pace, while little of a mapped file stays resident.
pub fn read_through<T>(bytes: &[u8], work: impl FnOnce() -> T) -> T {
    const INTERVAL: Duration = Duration::from_millis(10);
    if bytes.len() <= BATCH_SIZE {
        let outcome = work();
        release(bytes);
        return outcome;
    }
    let (working, done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        // Without the thread it only takes more memory.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            while done.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                release(bytes);
            }
            release(bytes);
        });
        let _working = working;
        work()
    })
}
