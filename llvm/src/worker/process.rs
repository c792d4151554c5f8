//! A worker, as its parent sees it.

use super::command::{LIBRARY_VARIABLE, command};
use super::protocol::{self, Reply, Request};
use crate::{Error, Result};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread::{self, JoinHandle};

/// How much of a dead worker's standard error goes into the message.
const LAST_WORDS_BYTES: usize = 2000;

pub(crate) struct Worker {
    process: Child,
    parent: u32,
    channel: UnixStream,
    last_words: Option<JoinHandle<String>>,
}

impl Worker {
    /// Starts a worker on this library, and returns it with LLVM's version.
    pub fn start(library: &Path) -> Result<(Self, String)> {
        if std::env::var_os(LIBRARY_VARIABLE).is_some() {
            return Err(Error::Crashed("this program does not call `serve_if_worker`".to_owned()));
        }
        let mut worker = Self::spawn(library)
            .map_err(|error| Error::Crashed(format!("cannot start a worker: {error}")))?;
        match worker.receive()? {
            Reply::Loaded { version } => Ok((worker, version)),
            _ => Err(worker.out_of_step()),
        }
    }

    fn spawn(library: &Path) -> io::Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        let mut command = command(library)?;
        let mut process = command
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            // Ctrl-C is for the parent, which may want to go on.
            .process_group(0)
            .spawn()
            .map_err(|error| io::Error::other(format!("{}: {error}", command.get_program().display())))?;
        let last_words = process.stderr.take().map(|stderr| thread::spawn(|| tail_of(stderr)));
        Ok(Self { process, parent: std::process::id(), channel, last_words })
    }

    /// After a fork it still serves the process that started it.
    pub fn is_ours(&self) -> bool {
        self.parent == std::process::id()
    }

    pub fn ask(&mut self, request: &Request) -> Result<Reply> {
        self.send(request)?;
        self.receive()
    }

    pub fn send(&mut self, request: &Request) -> Result<()> {
        protocol::write(&mut self.channel, request).map_err(|_| self.cause_of_death())
    }

    pub fn receive(&mut self) -> Result<Reply> {
        match protocol::read(&mut self.channel) {
            Ok(Reply::Refused(message)) => Err(Error::Refused(message)),
            Ok(reply) => Ok(reply),
            Err(_) => Err(self.cause_of_death()),
        }
    }

    /// The error for a reply that does not answer the request.
    pub fn out_of_step(&self) -> Error {
        Error::Crashed(format!("worker {} gave an unexpected reply", self.process.id()))
    }

    fn cause_of_death(&mut self) -> Error {
        let status = self.stop().map_or_else(|error| error.to_string(), |status| status.to_string());
        let words = self.last_words.take().and_then(|reader| reader.join().ok()).unwrap_or_default();
        Error::Crashed(if words.is_empty() { status } else { format!("{words} ({status})") })
    }

    fn stop(&mut self) -> io::Result<std::process::ExitStatus> {
        self.process.kill()?;
        self.process.wait()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.is_ours() {
            let _ = self.stop();
        } else {
            // That thread does not exist here.
            std::mem::forget(self.last_words.take());
        }
    }
}

/// Reads to the end, so that the writer never blocks, and keeps the last of it.
fn tail_of(mut stream: impl Read) -> String {
    let mut tail = Vec::new();
    let mut chunk = [0; 4096];
    while let Ok(length @ 1..) = stream.read(&mut chunk) {
        tail.extend_from_slice(&chunk[..length]);
        tail.drain(..tail.len().saturating_sub(LAST_WORDS_BYTES));
    }
    String::from_utf8_lossy(&tail).trim().to_owned()
}
