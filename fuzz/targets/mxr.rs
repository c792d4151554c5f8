//! MIGraphX files, in msgpack and JSON, and writing them back.
#![no_main]

use mxray_format::{Bytes, Program, migraphx, text};
use std::io::sink;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(opened) = migraphx::read(&Bytes::copy_from_slice(data)) else { return };
    let Ok(program) = Program::build(opened.builder) else { return };
    let _ = program.verify(&|_, _| {});
    let _ = text::Printer::new(&program, Default::default()).print(&mut sink());
    let _ = migraphx::Export::of(&program).map(|export| export.write(sink()));
});
