//! IR text in, linked code object out.

use crate::pool::map_in_parallel;
use crate::target::Processor;
use crate::worker::{Reply, Request};
use crate::{Error, Llvm, Result, Target};
use mxray_format::code::Object;
use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

/// One module to compile.
///
/// The IR has no triple and no data layout. On a GPU, `alloca` must say `addrspace(5)`; global memory is
/// address space 1 and LDS is 3. Host code may leave the C library's symbols undefined; GPU code may leave none.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    /// The module as LLVM IR text.
    pub ir: &'a str,
    /// What to compile it for.
    pub target: &'a Target,
    /// `-O2` without the loop vectoriser, or else `-O0`.
    pub optimize: bool,
}

impl Llvm {
    /// Compiles and links each job to an ELF shared object, in parallel, and calls `on_done` after each.
    /// A job that fails, or crashes LLVM, costs no other its result.
    pub fn compile(&self, jobs: &[Job<'_>], on_done: impl Fn() + Sync) -> Vec<Result<Vec<u8>>> {
        let targets: HashSet<&Target> = jobs.iter().map(|job| job.target).collect();
        let checks: HashMap<_, _> = targets.into_iter().map(|t| (t, self.check_target(t))).collect();
        let compile = |job: &Job<'_>| {
            let result = checks[job.target].clone().and_then(|()| self.link(&self.emit(job)?, job.target));
            on_done();
            result
        };
        map_in_parallel(jobs, |job| job.ir.len(), compile)
    }

    /// Fails with [`Error::UnavailableTarget`] if this LLVM cannot compile for the target.
    pub fn check_target(&self, target: &Target) -> Result<()> {
        // The C API cannot list processors. LLVM ignores one that it does not know, and the flags show that.
        let is_known = match self.emit(&Job { ir: "", target, optimize: false }) {
            Ok(object) => target.is_host() || Object::parse(&object)?.names_a_gpu(),
            Err(_) => false,
        };
        is_known.then_some(()).ok_or_else(|| Error::UnavailableTarget {
            target: target.name().to_owned(),
            version: self.version().to_owned(),
        })
    }

    fn emit(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let request = Request::Compile {
            ir: job.ir.to_owned(),
            processor: job.target.0.clone(),
            optimize: job.optimize,
        };
        self.with_worker(|worker| match worker.ask(&request)? {
            Reply::Object(object) => Ok(object),
            _ => Err(worker.out_of_step()),
        })
    }

    /// Links through pipes, so that there is no temporary file to leave behind and no path to leak.
    fn link(&self, object: &[u8], target: &Target) -> Result<Vec<u8>> {
        let linker = self.linker()?;
        let flags: &[&str] = match target.0 {
            Processor::Gpu(_) => &["--no-undefined"],
            _ => &["-Bsymbolic", "--eh-frame-hdr"],
        };
        let mut child = Command::new(linker)
            .args(["-flavor", "gnu", "-shared", "--threads=1", "/dev/stdin", "-o", "-"])
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| Error::NoLinker(format!("cannot start {}: {error}", linker.display())))?;
        let input = child.stdin.take();
        let output = thread::scope(|scope| {
            // A linker that stops reading says why on its own.
            scope.spawn(|| input.map(|mut input| input.write_all(object)));
            child.wait_with_output()
        });
        let output = output.map_err(|error| Error::Link(error.to_string()))?;
        if !output.status.success() {
            let message = String::from_utf8_lossy(&output.stderr);
            return Err(Error::Link(format!("{} ({})", message.trim(), output.status)));
        }
        Ok(Object::parse(&output.stdout)?.without_sections(|name| match name {
            // The linker signs its output with the path that it was built in.
            b".comment" => true,
            // Before LLVM 23 it has no rule for the frame's address, which aborts ROCgdb. Without the
            // section ROCgdb takes a kernel for the outermost frame, as it is.
            b".debug_frame" => !target.is_host(),
            _ => false,
        })?)
    }
}
