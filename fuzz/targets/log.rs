//! Logs, and the search for their suspects in a program.
#![no_main]

use mxray_format::{Bytes, Program, migraphx};
use mxray_inspector::report::{self, Printer, Style};
use mxray_inspector::{Inspector, query::Log};
use std::sync::LazyLock;

static INSPECTOR: LazyLock<Inspector> = LazyLock::new(|| {
    let file = Bytes::from_static(include_bytes!("../../fixtures/mxr/loop.gfx942.v8.mxr"));
    Inspector::new(Program::build(migraphx::read(&file).unwrap().builder).unwrap())
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(diagnosis) = Log::parse(data).and_then(|log| INSPECTOR.diagnose(&log)) {
        for style in [Style::Piped, Style::Json] {
            let _ = report::diagnosis(&mut Printer::new(&mut std::io::sink(), style), &INSPECTOR, &diagnosis);
        }
    }
});
