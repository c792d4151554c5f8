//! `mxray --version`.

use crate::command::{failure::Result, output};
use mxray_llvm::Llvm;
use std::io::Write;

/// A missing LLVM is part of the answer here, not a failure.
pub fn print(verbose: bool) -> Result {
    output::print(|out| {
        writeln!(out, "mxray {}", env!("CARGO_PKG_VERSION"))?;
        match verbose.then(Llvm::get) {
            None => {}
            Some(Err(error)) => writeln!(out, "LLVM     {error}")?,
            Some(Ok(llvm)) => {
                writeln!(out, "LLVM     {}, from {}", llvm.version(), llvm.origin())?;
                writeln!(out, "library  {}", llvm.library().display())?;
                match llvm.linker() {
                    Ok(linker) => writeln!(out, "linker   {}", linker.display())?,
                    Err(error) => writeln!(out, "linker   {error}")?,
                }
            }
        }
        Ok(())
    })
}
