//! Profilers' traces, and joining them to a program.
#![no_main]

use mxray_format::{Bytes, Program, migraphx};
use mxray_inspector::{Inspector, query::Trace};
use std::sync::LazyLock;

static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    let file = Bytes::from_static(include_bytes!("../../fixtures/mxr/loop.gfx942.v8.mxr"));
    Program::build(migraphx::read(&file).unwrap().builder).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(trace) = Trace::parse(data) {
        let _ = Inspector::new(PROGRAM.clone()).profile(&trace);
    }
});
