//! What MIGraphX prints: programs, reports of `perf` and logs of its compiler.
#![no_main]

use mxray_format::{Program, decode_text, migraphx, text};
use std::io::sink;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(recovered) = migraphx::read_print(&decode_text(data).text) else { return };
    let Ok(program) = Program::build(recovered.builder) else { return };
    let _ = program.verify(&|_, _| {});
    let _ = text::Printer::new(&program, Default::default()).print(&mut sink());
});
