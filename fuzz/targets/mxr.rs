//! MIGraphX files, in msgpack and JSON, and writing them back.
#![no_main]

use mxray_format::{Bytes, Program, mxr, text};
use std::io::sink;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(opened) = mxr::read(&Bytes::copy_from_slice(data)) else { return };
    let Ok(program) = Program::from_draft(opened.draft) else { return };
    let _ = program.verify(&|_, _| {});
    let _ = text::Printer::new(&program, Default::default()).print(&mut sink());
    let _ = mxr::Export::of(&program).map(|export| export.write(sink()));
});
