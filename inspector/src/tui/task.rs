//! Work that is done off the interface's thread.

use crate::Inspector;
use std::{
    sync::{
        Arc,
        mpsc::{Receiver, Sender, channel},
    },
    thread,
};

/// Tells the event loop that a task has an answer.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// A value, or the message that stands in its place.
pub type Answer<V> = Result<Arc<V>, String>;

type Job<V> = Box<dyn FnOnce() -> crate::Result<V> + Send>;

/// A value that depends on a key, and is computed on a thread of its own whenever the key changes.
/// Of the requests that wait, only the newest is served.
pub struct Task<K, V> {
    wanted: Option<K>,
    answer: Option<(K, Answer<V>)>,
    requests: Sender<(K, Job<V>)>,
    answers: Receiver<(K, Answer<V>)>,
}

impl<K: Clone + PartialEq + Send + 'static, V: Send + Sync + 'static> Task<K, V> {
    pub fn new(waker: &Waker) -> Self {
        let (requests, inbox) = channel::<(K, Job<V>)>();
        let (outbox, answers) = channel();
        let waker = waker.clone();
        in_background(move || {
            while let Ok(oldest) = inbox.recv() {
                let (key, job) = inbox.try_iter().last().unwrap_or(oldest);
                let answer = job().map(Arc::new).map_err(|error| error.to_string());
                if outbox.send((key, answer)).is_ok() {
                    waker();
                }
            }
        });
        Self { wanted: None, answer: None, requests, answers }
    }

    /// Asks for the value of `key`, unless that is what was last asked for.
    pub fn want<J: FnOnce() -> crate::Result<V> + Send + 'static>(
        &mut self,
        key: K,
        job: impl FnOnce() -> J,
    ) {
        if self.wanted.as_ref() != Some(&key) {
            self.wanted = Some(key.clone());
            // The thread ends only with this task or with the process.
            let _ = self.requests.send((key, Box::new(job())));
        }
    }

    /// Wants nothing any more.
    pub fn forget(&mut self) {
        self.wanted = None;
        self.answer = None;
    }

    /// Takes in the wanted answer if it has come, and says whether it has.
    pub fn receive(&mut self) -> bool {
        let wanted = self.answers.try_iter().filter(|(key, _)| self.wanted.as_ref() == Some(key)).last();
        let has_come = wanted.is_some();
        self.answer = wanted.or(self.answer.take());
        has_come
    }

    pub fn is_busy(&self) -> bool {
        self.wanted.is_some() && self.answer().is_none()
    }

    /// The answer for the wanted key.
    pub fn answer(&self) -> Option<&Answer<V>> {
        self.answer.as_ref().filter(|(key, _)| self.wanted.as_ref() == Some(key)).map(|(_, answer)| answer)
    }

    /// The value for the wanted key.
    pub fn value(&self) -> Option<&Arc<V>> {
        self.answer()?.as_ref().ok()
    }

    /// What to show in place of a value that is on its way, or that could not be had.
    pub fn excuse(&self) -> Option<String> {
        if self.is_busy() { Some("…".into()) } else { self.answer()?.as_ref().err().cloned() }
    }

    /// The newest value, even if another is on its way.
    pub fn latest(&self) -> Option<&Arc<V>> {
        self.answer.as_ref()?.1.as_ref().ok()
    }
}

/// Work that has an inspector of its own, so that it can move to another thread.
pub fn job<V, F: FnOnce(&Inspector) -> crate::Result<V>>(
    inspector: &Inspector,
    work: F,
) -> impl FnOnce() -> crate::Result<V> + use<V, F> {
    let inspector = inspector.clone();
    move || work(&inspector)
}

/// Frees something large on another thread, since that can take longer than a frame.
pub fn discard(value: impl Send + 'static) {
    in_background(move || drop(value));
}

/// Starts a thread that gives way to the interface's when there are too few cores for both.
fn in_background(work: impl FnOnce() + Send + 'static) {
    thread::spawn(|| {
        // On Linux this is a property of the thread. Without it the work is done all the same.
        let _ = rustix::process::nice(8);
        work();
    });
}
