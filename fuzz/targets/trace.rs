//! Profilers' traces, and joining them to a program.
#![no_main]

use mxray_format::{Bytes, Program, migraphx};
use mxray_inspector::report::{self, Printer, Style};
use mxray_inspector::{Inspector, query::Trace};
use std::{io::sink, sync::LazyLock};

static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    let file = Bytes::from_static(include_bytes!("../../fixtures/mxr/loop.gfx942.v8.mxr"));
    Program::build(migraphx::read(&file).unwrap().builder).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(trace) = Trace::parse(data) {
        let inspector = Inspector::new(PROGRAM.clone());
        let Ok(analysis) = inspector.analyse(&trace) else { return };
        for style in [Style::Piped, Style::Json] {
            report::analysis(&mut Printer::new(&mut sink(), style), &inspector, &analysis, 5).unwrap();
        }
        report::chrome(&mut sink(), &inspector, &trace).unwrap();
    }
});
