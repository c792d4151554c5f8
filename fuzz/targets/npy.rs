//! NumPy arrays.
#![no_main]

use mxray_format::Bytes;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(array) = mxray_runtime::npy::parse(&Bytes::copy_from_slice(data)) {
        assert_eq!(array.data.len() as u64, array.shape.bytes());
    }
});
