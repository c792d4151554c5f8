//! Weights and code objects, which stay in the file until they are asked for.

use crate::{BlobSource, Bytes, Error, Result};
use std::ops::Range;

/// A run of bytes inside a file. The parser has checked its layout.
#[derive(Clone, Debug)]
pub struct Bulk {
    pub file: Bytes,
    pub size: usize,
    pub layout: Layout,
}

/// How the bytes are written.
#[derive(Clone, Debug)]
pub enum Layout {
    /// As they are, in msgpack bins.
    Chunks(Vec<Range<usize>>),
    /// The empty blob whose header promises three chunks, where one follows.
    Miscounted,
    /// As the items of a msgpack array: a byte below 0x80 stands alone, any other follows 0xcc.
    Integers(Range<usize>),
    /// As the items of a JSON array, which stands alone or is a blob's `bytes`.
    Decimals { items: Range<usize>, in_blob: bool },
}

impl Bulk {
    /// Whether it is written as a list of integers, not as a blob.
    pub fn is_list(&self) -> bool {
        matches!(self.layout, Layout::Integers(_) | Layout::Decimals { in_blob: false, .. })
    }

    /// The bytes as they are written: equal for equal contents, and had without decoding.
    pub fn written(&self) -> impl Iterator<Item = &[u8]> {
        let spans = match &self.layout {
            Layout::Chunks(chunks) => chunks.as_slice(),
            Layout::Miscounted => &[],
            Layout::Integers(span) | Layout::Decimals { items: span, .. } => std::slice::from_ref(span),
        };
        spans.iter().map(|span| &self.file[span.clone()])
    }

    /// Up to `count` bytes from the start.
    pub fn head(&self, count: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.decode(count.min(self.size), &mut bytes);
        bytes
    }

    fn decode(&self, count: usize, into: &mut Vec<u8>) {
        match &self.layout {
            Layout::Chunks(_) | Layout::Miscounted => {
                for chunk in self.written() {
                    into.extend_from_slice(&chunk[..chunk.len().min(count - into.len())]);
                }
            }
            Layout::Integers(span) => {
                let mut written = self.file[span.clone()].iter().copied();
                let next =
                    || written.next().and_then(|byte| if byte < 0x80 { Some(byte) } else { written.next() });
                into.extend(std::iter::from_fn(next).take(count));
            }
            Layout::Decimals { items: span, .. } => {
                let number = |text: &[u8]| {
                    let digits = text.iter().filter(|byte| byte.is_ascii_digit());
                    digits.fold(0u8, |number, digit| number.wrapping_mul(10).wrapping_add(digit - b'0'))
                };
                into.extend(self.file[span.clone()].split(|&byte| byte == b',').map(number).take(count));
            }
        }
    }
}

impl BlobSource for Bulk {
    fn size(&self) -> u64 {
        self.size as u64
    }

    fn stored_size(&self) -> u64 {
        self.written().map(|bytes| bytes.len() as u64).sum()
    }

    fn bytes(&self) -> Result<Bytes> {
        if let Layout::Chunks(chunks) = &self.layout
            && let [chunk] = chunks.as_slice()
        {
            return Ok(self.file.slice(chunk.clone()));
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(self.size).map_err(|_| {
            Error::Unsupported(format!("a blob of {} bytes does not fit in memory", self.size))
        })?;
        self.decode(self.size, &mut bytes);
        Ok(bytes.into())
    }

    fn pieces(&self) -> Result<Vec<Bytes>> {
        match &self.layout {
            Layout::Chunks(chunks) => Ok(chunks.iter().map(|chunk| self.file.slice(chunk.clone())).collect()),
            _ => Ok(vec![self.bytes()?]),
        }
    }
}
