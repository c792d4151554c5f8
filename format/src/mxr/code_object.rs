//! Which GPU a code object is for, and the code objects inside an offload bundle.

use super::bulk::{Bulk, Layout};
use crate::{Blob, BlobSource, Bytes, Result};
use std::ops::Range;
use xxhash_rust::xxh3::xxh3_128_with_seed;

const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";
/// A bundle's table takes some 60 bytes for each target.
const MAX_TABLE_BYTES: usize = 1 << 13;
const MAX_BUNDLE_BYTES: usize = 1 << 26;
/// The metadata note, which names the GPU, is the first section of a code object.
const NOTE_WITHIN: usize = 1 << 16;
const TRIPLE: &[u8] = b"amdgcn-amd-amdhsa-";

/// What a node's `code_object` field holds.
pub struct CodeObject {
    /// Equal for equal bytes.
    pub hash: u128,
    pub is_bundle: bool,
    /// Each GPU with its ELF file. The GPU is empty where the file is damaged.
    pub files: Vec<(String, Blob)>,
}

impl CodeObject {
    /// Decodes only the first bytes, unless it is a compressed bundle.
    pub fn of(bulk: Option<&Bulk>) -> Self {
        let Some(bulk) = bulk else {
            return Self { hash: 0, is_bundle: false, files: vec![(String::new(), Blob::new(Bytes::new()))] };
        };
        let (head, blob) = (bulk.head(BUNDLE_MAGIC.len()), Blob::new(bulk.clone()));
        let bundle = if head.starts_with(BUNDLE_MAGIC) {
            bundle_entries(&bulk.head(MAX_TABLE_BYTES), &blob)
        } else if head.starts_with(COMPRESSED_BUNDLE_MAGIC) {
            decompress(bulk).and_then(|bundle| bundle_entries(&bundle, &Blob::new(bundle.clone())))
        } else {
            None
        };
        let plain = || {
            vec![(
                head.starts_with(b"\x7fELF").then(|| gpu_in_note(bulk)).flatten().unwrap_or_default(),
                blob,
            )]
        };
        let hash = bulk.written().fold(0, |hash, bytes| xxh3_128_with_seed(bytes, hash as u64));
        Self { hash, is_bundle: bundle.is_some(), files: bundle.unwrap_or_else(plain) }
    }
}

/// The GPU that a code object's metadata names. In msgpack, text can be found without decoding.
fn gpu_in_note(bulk: &Bulk) -> Option<String> {
    match bulk.layout {
        Layout::Decimals { .. } => gpu(&bulk.head(NOTE_WITHIN)),
        _ => bulk.written().find_map(gpu),
    }
}

/// The GPU in the first target id among some bytes: `gfx90a` for `amdgcn-amd-amdhsa--gfx90a:xnack-`.
fn gpu(bytes: &[u8]) -> Option<String> {
    let rest = &bytes[bytes.windows(TRIPLE.len()).position(|window| window == TRIPLE)? + TRIPLE.len()..];
    let rest = rest.strip_prefix(b"-").unwrap_or(rest);
    let length = rest.iter().position(|&byte| !byte.is_ascii_alphanumeric() && byte != b'-');
    let name = str::from_utf8(&rest[..length.unwrap_or(rest.len())]).ok()?;
    name.starts_with("gfx").then(|| name.into())
}

/// A bundle's GPU entries. After the magic come a count, then offset, size and id of each entry.
fn bundle_entries(table: &[u8], bundle: &Blob) -> Option<Vec<(String, Blob)>> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        usize::try_from(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)).ok()
    }
    let mut rest = table.strip_prefix(BUNDLE_MAGIC)?;
    let mut entries = Vec::new();
    for _ in 0..number(&mut rest)? {
        let (offset, size, id_length) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
        let id = rest.split_off(..id_length)?;
        let span = offset..offset.checked_add(size).filter(|&end| end as u64 <= bundle.size())?;
        // The host's entry names no GPU.
        if let Some(target) = gpu(id) {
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
