//! Clang's offload bundles, which hold a code object for each of several GPUs.

use super::object::Object;
use super::processor::{gpu_in_header, gpu_in_target_id};
use crate::model::{Blob, BlobSource};
use crate::{Bytes, Result, decode_name, limits};
use std::{io::Read, ops::Range};

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// What a compressed bundle may expand to, however short it is.
const ALWAYS_ALLOWED_BYTES: u64 = 1 << 26;

/// What could be read of a bundle.
#[derive(Default)]
pub struct Contents {
    /// Each GPU with its code object.
    pub objects: Vec<(String, Blob)>,
    /// Why that is not all.
    pub damage: Option<String>,
}

pub fn is_bundle(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || matches!(start.strip_prefix(COMPRESSED_MAGIC), Some([_, 0, ..]))
}

/// Each GPU in a bundle with its code object; `None` if the blob is no sound bundle. It is read only if its
/// `start` is a bundle's.
pub fn unpack(start: &[u8], blob: &Blob) -> Option<Vec<(String, Blob)>> {
    let Contents { objects, damage } = is_bundle(start).then(|| read(blob))?;
    (damage.is_none() && !objects.is_empty()).then_some(objects)
}

/// Reads a bundle, and those that follow it as in a library's `.hip_fatbin` section.
pub fn read(blob: &Blob) -> Contents {
    let mut contents = Contents::default();
    contents.damage = contents.add_all(blob).err();
    contents
}

impl Contents {
    fn add_all(&mut self, blob: &Blob) -> Result<(), String> {
        let bytes = blob.bytes().map_err(|error| error.to_string())?;
        let mut allowed = ALWAYS_ALLOWED_BYTES.max(limits::COMPRESSION_RATIO.saturating_mul(blob.size()));
        let mut start = 0;
        while is_bundle(&bytes[start..]) {
            if bytes[start..].starts_with(MAGIC) {
                start = self.add(blob, &bytes, start)?;
            } else {
                let mut inner = Vec::new();
                let length = decompress(&bytes[start..], allowed, &mut inner);
                allowed = allowed.saturating_sub(inner.len() as u64);
                let inner = Bytes::from(inner);
                let added = self.add(&Blob::new(inner.clone()), &inner, 0);
                start += length?;
                added?;
            }
            start += bytes[start..].iter().take_while(|&&byte| byte == 0).count();
        }
        Ok(())
    }

    /// Adds the GPU entries of the bundle at `start`, and gives its end. After the magic come a count, then offset,
    /// size and id of each entry.
    fn add(&mut self, whole: &Blob, bytes: &[u8], start: usize) -> Result<usize, String> {
        let mut rest = bytes[start..].strip_prefix(MAGIC).ok_or("it unpacks to something else")?;
        let cut = || "its list of entries is cut short".to_owned();
        let (mut end, mut total, mut damage) = (start, 0, None);
        for _ in 0..number(&mut rest, 8).ok_or_else(cut)? {
            let mut field = || number(&mut rest, 8).ok_or_else(cut);
            let (offset, size, id_length) = (field()?.saturating_add(start), field()?, field()?);
            let id = decode_name(rest.split_off(..id_length).ok_or_else(cut)?);
            let span = offset..offset.saturating_add(size);
            let Some(object) = bytes.get(span.clone()) else {
                damage.get_or_insert_with(|| format!("the entry {id} is cut short"));
                continue;
            };
            (end, total) = (end.max(span.end), total + size);
            if total > end - start {
                return Err("its entries overlap".into());
            }
            // The host's entry names no GPU.
            if let Some(target) = gpu_of(object).or_else(|| gpu_in_target_id(&id)) {
                self.objects.push((target, Blob::new(Entry { bundle: whole.clone(), span })));
            }
        }
        damage.map_or(Ok(end.max(bytes.len() - rest.len())), Err)
    }
}

fn gpu_of(object: &[u8]) -> Option<String> {
    gpu_in_header(object).or_else(|| Object::parse(object).ok()?.gpu())
}

fn number(rest: &mut &[u8], length: usize) -> Option<usize> {
    let digits = rest.split_off(..length)?.iter().rev();
    usize::try_from(digits.fold(0, |value, &byte| value << 8 | u64::from(byte))).ok()
}

/// Unpacks as much as it can of the bundle that starts `bytes`, and gives that one's length. The header grew with
/// each version: the second added the length, and the third widened it.
fn decompress(bytes: &[u8], allowed: u64, out: &mut Vec<u8>) -> Result<usize, String> {
    let mut rest = &bytes[COMPRESSED_MAGIC.len()..];
    let mut field = |length| number(&mut rest, length).ok_or("its header is cut short");
    let (version, method) = (field(2)?, field(2)?);
    let (length, header) = match version {
        1 => (bytes.len(), 20),
        2 => (field(4)?, 24),
        3 => (field(8)?, 32),
        _ => return Err(format!("its header has version {version}, and only 1 to 3 are known")),
    };
    let length = if length > header { length.min(bytes.len()) } else { bytes.len() };
    let packed = bytes.get(header..length).ok_or("its header is cut short")?;
    let unpacked = match method {
        0 => flate2::bufread::ZlibDecoder::new(packed).take(allowed).read_to_end(out),
        1 => zstd::Decoder::with_buffer(packed).and_then(|mut decoder| {
            // Clang sets the window to the whole bundle.
            decoder.window_log_max(30)?;
            decoder.single_frame().take(allowed).read_to_end(out)
        }),
        _ => return Err(format!("it is compressed by method {method}, and only zlib and zstd are known")),
    };
    match unpacked {
        Ok(count) if count as u64 == allowed => Err(format!("it unpacks to more than {allowed} bytes")),
        Ok(_) => Ok(length),
        Err(error) => Err(format!("it could not be unpacked to the end: {error}")),
    }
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
