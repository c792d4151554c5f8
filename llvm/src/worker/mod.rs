//! Worker processes.
//!
//! A worker's standard input is a socket that carries requests and replies. Nothing that LLVM or a test
//! harness prints can get between them, and the worker ends when its parent does.

mod binding;
mod command;
mod process;
mod protocol;
mod serve;

pub use command::set_worker;
pub(crate) use process::Worker;
pub(crate) use protocol::{Reply, Request};
pub use serve::serve_if_worker;
