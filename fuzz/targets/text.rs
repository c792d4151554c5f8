//! The text form. Whatever parses must print as a text that parses to the same again.
#![no_main]

use mxray_format::{Program, Result, text};

fn reprint(source: &str) -> Result<String> {
    let program = Program::build(text::read(source, "nowhere".as_ref())?)?;
    text::Printer::new(&program, Default::default()).to_text()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // A `weights` line would have the fuzzer open files of its own choosing.
    let Some(source) = str::from_utf8(data).ok().filter(|source| !source.contains("weights#")) else {
        return;
    };
    let Ok(printed) = reprint(source) else { return };
    assert_eq!(reprint(&printed).expect("printed text parses"), printed);
});
