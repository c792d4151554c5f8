//! A worker's life.

use super::binding::Library;
use super::command::LIBRARY_VARIABLE;
use super::protocol::{self, Reply, Request};
use crate::MachineInstruction;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::{env, process, thread};

/// LLVM's passes recurse along chains of values. Only the pages that are used cost anything.
const STACK_BYTES: usize = 64 << 20;

/// In a process that [`crate::Llvm`] started as a worker, serves it and exits. In any other, does nothing.
///
/// Call it first in `main`. A test binary has no `main` of its own: there, call it from a test whose name
/// contains `llvm_worker`, which is the only test that a worker runs.
pub fn serve_if_worker() {
    let Some(library) = env::var_os(LIBRARY_VARIABLE) else { return };
    let server = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| serve(library.into()));
    let served = server.is_ok_and(|server| matches!(server.join(), Ok(Ok(()))));
    process::exit(i32::from(!served));
}

fn serve(library: PathBuf) -> io::Result<()> {
    let mut channel = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut llvm = match Library::load(&library) {
        Ok(llvm) => llvm,
        Err(message) => return protocol::write(&mut channel, &Reply::Refused(message)),
    };
    protocol::write(&mut channel, &Reply::Loaded { version: llvm.version().to_owned() })?;
    while let Ok(request) = protocol::read(&mut channel) {
        let reply = answer(&mut llvm, request, &mut channel).unwrap_or_else(Reply::Refused);
        protocol::write(&mut channel, &reply)?;
    }
    Ok(())
}

fn answer(llvm: &mut Library, request: Request, channel: &mut File) -> Result<Reply, String> {
    match request {
        Request::Compile { ir, processor, optimize } => {
            llvm.compile(&ir, &processor, optimize).map(Reply::Object)
        }
        Request::Disassemble { processor, wave64, bytes, mut offset, one_by_one } => {
            let disassembler = llvm.disassembler(&processor, wave64)?;
            let mut listing = Vec::new();
            let mut rest = bytes.as_slice();
            while !rest.is_empty() {
                let instruction = match disassembler.decode(rest, offset) {
                    Some((length, text)) => {
                        MachineInstruction { offset, bytes: rest[..length].to_vec(), text }
                    }
                    None => MachineInstruction::data(offset, rest, processor.instruction_unit()),
                };
                rest = &rest[instruction.bytes.len()..];
                offset += instruction.bytes.len() as u64;
                if one_by_one {
                    protocol::write(channel, &Reply::Instruction(instruction)).map_err(|e| e.to_string())?;
                } else {
                    listing.push(instruction);
                }
            }
            Ok(Reply::LastInstructions(listing))
        }
    }
}
