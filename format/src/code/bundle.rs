//! Clang's offload bundles, which hold a code object for each of several GPUs.

use super::object::Object;
use super::processor::{gpu_in_header, gpu_in_target_id};
use crate::model::{Blob, BlobSource};
use crate::{Bytes, Result, decode_name};
use std::ops::Range;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// The most that a compressed bundle may expand to.
const MAX_BYTES: usize = 1 << 26;

/// Each GPU in a bundle with its code object; `None` if the blob is no sound bundle. It is read only if its
/// `start` is a bundle's.
pub fn unpack(start: &[u8], blob: &Blob) -> Option<Vec<(String, Blob)>> {
    if start.starts_with(COMPRESSED_MAGIC) {
        return entries(&Blob::new(decompress(blob)?));
    }
    start.starts_with(MAGIC).then(|| entries(blob))?
}

fn gpu_of(object: &[u8]) -> Option<String> {
    gpu_in_header(object).or_else(|| Object::parse(object).ok()?.gpu())
}

/// A bundle's GPU entries. After the magic come a count, then offset, size and id of each entry.
fn entries(bundle: &Blob) -> Option<Vec<(String, Blob)>> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        usize::try_from(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)).ok()
    }
    let bytes = bundle.bytes().ok()?;
    let mut rest = bytes.strip_prefix(MAGIC)?;
    let mut entries = Vec::new();
    for _ in 0..number(&mut rest)? {
        let (offset, size, id_length) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
        let id = rest.split_off(..id_length)?;
        let span = offset..offset.checked_add(size).filter(|&end| end <= bytes.len())?;
        // The host's entry names no GPU.
        if let Some(target) = gpu_of(&bytes[span.clone()]).or_else(|| gpu_in_target_id(&decode_name(id))) {
            entries.push((target, Blob::new(Entry { bundle: bundle.clone(), span })));
        }
    }
    (!entries.is_empty()).then_some(entries)
}

/// The bundle inside a compressed one, whose header grew with each version. Method 1 is zstd.
fn decompress(compressed: &Blob) -> Option<Bytes> {
    let bytes = compressed.bytes().ok()?;
    let header = match *bytes.get(4..8)? {
        [1, 0, 1, 0] => 20,
        [2, 0, 1, 0] => 24,
        [3, 0, 1, 0] => 32,
        _ => return None,
    };
    let frame = bytes.get(header..)?;
    let size = usize::try_from(zstd::zstd_safe::get_frame_content_size(frame).ok()??).ok()?;
    zstd::bulk::decompress(frame, size.min(MAX_BYTES)).ok().map(Bytes::from)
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
