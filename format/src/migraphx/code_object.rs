//! Which GPU a code object is for, and the code objects inside an offload bundle.

use super::bulk::Bulk;
use crate::gpus::{HEADER_BYTES, gpu_in_target_id, gpu_of};
use crate::model::{Blob, BlobSource};
use crate::{Bytes, Result};
use std::ops::Range;
use xxhash_rust::xxh3::xxh3_128_with_seed;

const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";
const MAX_BUNDLE_BYTES: usize = 1 << 26;
/// The metadata note, which names a GPU that is new to us, is the first section of a code object.
const NOTE_WITHIN: usize = 1 << 16;

/// What a node's `code_object` field holds.
pub struct CodeObject {
    /// Equal for equal bytes.
    pub hash: u128,
    pub is_bundle: bool,
    /// Each GPU with its ELF file. The GPU is empty where the file is damaged.
    pub files: Vec<(String, Blob)>,
}

impl CodeObject {
    /// Decodes only the first bytes, unless it is a bundle.
    pub fn of(bulk: Option<&Bulk>) -> Self {
        let Some(bulk) = bulk else {
            return Self { hash: 0, is_bundle: false, files: vec![(String::new(), Blob::new(Bytes::new()))] };
        };
        let (head, blob) = (bulk.head(HEADER_BYTES), Blob::new(bulk.clone()));
        let bundle = if head.starts_with(BUNDLE_MAGIC) {
            bundle_entries(&blob)
        } else if head.starts_with(COMPRESSED_BUNDLE_MAGIC) {
            decompress(bulk).and_then(|bundle| bundle_entries(&Blob::new(bundle)))
        } else {
            None
        };
        let plain =
            || vec![(gpu_of(&head).or_else(|| gpu_of(&bulk.head(NOTE_WITHIN))).unwrap_or_default(), blob)];
        let hash = bulk.written().fold(0, |hash, bytes| xxh3_128_with_seed(bytes, hash as u64));
        Self { hash, is_bundle: bundle.is_some(), files: bundle.unwrap_or_else(plain) }
    }
}

/// A bundle's GPU entries. After the magic come a count, then offset, size and id of each entry.
fn bundle_entries(bundle: &Blob) -> Option<Vec<(String, Blob)>> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        usize::try_from(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)).ok()
    }
    let bytes = bundle.bytes().ok()?;
    let mut rest = bytes.strip_prefix(BUNDLE_MAGIC)?;
    let mut entries = Vec::new();
    for _ in 0..number(&mut rest)? {
        let (offset, size, id_length) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
        let id = rest.split_off(..id_length)?;
        let span = offset..offset.checked_add(size).filter(|&end| end <= bytes.len())?;
        // The host's entry names no GPU.
        if let Some(target) = gpu_of(&bytes[span.clone()]).or_else(|| gpu_in_target_id(id)) {
            entries.push((target, Blob::new(Entry { bundle: bundle.clone(), span })));
        }
    }
    (!entries.is_empty()).then_some(entries)
}

/// The bundle inside a compressed one, whose header grew with each version. Method 1 is zstd.
fn decompress(bulk: &Bulk) -> Option<Bytes> {
    let bytes = bulk.bytes().ok()?;
    let header = match *bytes.get(4..8)? {
        [1, 0, 1, 0] => 20,
        [2, 0, 1, 0] => 24,
        [3, 0, 1, 0] => 32,
        _ => return None,
    };
    let frame = bytes.get(header..)?;
    let size = usize::try_from(zstd::zstd_safe::get_frame_content_size(frame).ok()??).ok()?;
    zstd::bulk::decompress(frame, size.min(MAX_BUNDLE_BYTES)).ok().map(Bytes::from)
}

struct Entry {
    bundle: Blob,
    span: Range<usize>,
}

impl BlobSource for Entry {
    fn size(&self) -> u64 {
        self.span.len() as u64
    }

    fn bytes(&self) -> Result<Bytes> {
        Ok(self.bundle.bytes()?.slice(self.span.clone()))
    }
}
