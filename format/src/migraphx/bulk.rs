//! Weights and code objects, which stay in the file until they are asked for.

use crate::files::{BATCH_SIZE, room_for};
use crate::model::BlobSource;
use crate::{Bytes, Result, files};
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
    /// The empty blob whose header promises three chunks, where one follows. The count ends in the
    /// byte at this offset.
    Miscounted(usize),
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
            Layout::Miscounted(_) => &[],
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

    /// Fills `into` with the first `count` bytes, and gives the length of the numbers that spell them.
    fn decode(&self, count: usize, into: &mut Vec<u8>) -> usize {
        match &self.layout {
            Layout::Chunks(_) | Layout::Miscounted(_) => {
                for chunk in self.written() {
                    into.extend_from_slice(&chunk[..chunk.len().min(count - into.len())]);
                }
                0
            }
            Layout::Integers(span) => {
                let mut written = self.file[span.clone()].iter().copied();
                let next =
                    || written.next().and_then(|byte| if byte < 0x80 { Some(byte) } else { written.next() });
                into.extend(std::iter::from_fn(next).take(count));
                span.len() - written.len()
            }
            Layout::Decimals { items: span, .. } => {
                let mut length = 0;
                let number = |text: &[u8]| {
                    length += text.len();
                    let digits = text.iter().filter(|byte| byte.is_ascii_digit());
                    digits.fold(0u8, |number, digit| number.wrapping_mul(10).wrapping_add(digit - b'0'))
                };
                let numbers = self.file[span.clone()].split_inclusive(|&byte| byte == b',');
                into.extend(numbers.take(count).map(number));
                length
            }
        }
    }

    /// Takes a batch off the front of bytes that are written as numbers.
    fn take_batch(&mut self) -> Result<Bytes> {
        let count = self.size.min(BATCH_SIZE);
        self.size -= count;
        let mut batch = room_for(count as u64)?;
        let length = self.decode(count, &mut batch);
        if let Layout::Integers(span) | Layout::Decimals { items: span, .. } = &mut self.layout {
            files::release(&self.file[span.start..][..length]);
            span.start += length;
        }
        Ok(batch.into())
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
        let mut bytes = room_for(self.size as u64)?;
        self.decode(self.size, &mut bytes);
        Ok(bytes.into())
    }

    fn pieces(&self) -> Result<Vec<Bytes>> {
        match &self.layout {
            Layout::Chunks(chunks) => Ok(chunks.iter().map(|chunk| self.file.slice(chunk.clone())).collect()),
            _ => Ok(vec![self.bytes()?]),
        }
    }

    fn stream(&self) -> Result<Box<dyn Iterator<Item = Result<Bytes>> + Send>> {
        if let Layout::Chunks(_) = self.layout {
            return Ok(Box::new(self.pieces()?.into_iter().map(Ok)));
        }
        let mut rest = self.clone();
        Ok(Box::new(std::iter::from_fn(move || (rest.size > 0).then(|| rest.take_batch()))))
    }
}
