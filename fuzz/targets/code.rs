//! Code objects and offload bundles.
#![no_main]

use mxray_format::{Bytes, code};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // The seeds are MIGraphX's files, which have code objects inside.
    let is_start = |start: &[u8]| [b"\x7fELF", b"__CL", b"CCOB"].iter().any(|magic| start == *magic);
    let file = Bytes::copy_from_slice(&data[data.windows(4).position(is_start).unwrap_or(0)..]);
    if let (Ok(recovered), Ok(catalog)) = (code::read(&file), code::Catalog::new(file)) {
        for kernel in recovered.builder.kernels() {
            let _ = (catalog.function(&kernel.symbol), catalog.metadata(&kernel.symbol), catalog.lines());
            let _ = catalog.occupancy(&kernel.symbol, None);
        }
    }
});
