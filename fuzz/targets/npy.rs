//! NumPy arrays, alone and in archives.
#![no_main]

use mxray_format::Bytes;
use mxray_runtime::{npy, npz};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = Bytes::copy_from_slice(data);
    let named = npz::parse(&file).into_iter().flatten().map(|(_, array)| array);
    for array in named.chain(npy::parse(&file)) {
        assert_eq!(array.data.len() as u64, array.shape.bytes());
    }
});
