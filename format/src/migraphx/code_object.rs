//! The code objects that a node holds: one, or a bundle of them.

use super::bulk::Bulk;
use crate::Bytes;
use crate::code::{HEADER_BYTES, Object, bundle, gpu_in_header};
use crate::model::Blob;
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// What a node's `code_object` field holds.
pub struct CodeObject {
    /// Equal for equal bytes.
    pub hash: u128,
    pub is_bundle: bool,
    /// Each GPU with its ELF file. The GPU is empty where the file is damaged.
    pub files: Vec<(String, Blob)>,
}

impl CodeObject {
    /// Decodes only the first bytes, unless it is a bundle or they name no GPU that is known.
    pub fn of(bulk: Option<&Bulk>) -> Self {
        let Some(bulk) = bulk else {
            return Self { hash: 0, is_bundle: false, files: vec![(String::new(), Blob::new(Bytes::new()))] };
        };
        let (head, blob) = (bulk.head(HEADER_BYTES), Blob::new(bulk.clone()));
        let bundle = bundle::unpack(&head, &blob);
        let plain = || {
            let gpu = gpu_in_header(&head).or_else(|| Object::parse(&blob.bytes().ok()?).ok()?.gpu());
            vec![(gpu.unwrap_or_default(), blob.clone())]
        };
        let hash = bulk.written().fold(0, |hash, bytes| xxh3_128_with_seed(bytes, hash as u64));
        Self { hash, is_bundle: bundle.is_some(), files: bundle.unwrap_or_else(plain) }
    }
}
