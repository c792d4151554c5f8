//! ONNX models and tensors: decoding them, and lowering every node.
#![no_main]

use mxray_compiler::{ImportOptions, open_model, open_tensor, partitions};
use mxray_format::Bytes;
use std::path::Path;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // The folder does not exist, so no external data is found.
    let (path, bytes) = (Path::new("nowhere/model.onnx"), Bytes::copy_from_slice(data));
    let _ = open_tensor(path, bytes.clone());
    let _ = partitions(path, &bytes);
    let mut options = ImportOptions::default();
    options.fold = true;
    let _ = open_model(path, bytes, &options);
});
