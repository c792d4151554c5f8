//! What a converted program keeps of its file, so that it can be written back byte for byte.
//!
//! The skeleton is the file itself, with each weight and code object that the program's tables hold
//! replaced by its length. In msgpack only the marker changes, from a bin's or an array's to that of
//! an integer of the same width, so that chunks and their headers are kept as they were.

use super::Encoding;
use super::bulk::Layout;
use super::encode::Pieces;
use super::node::Payload;
use crate::{BlobSource, Bytes, Result};
use rmp::Marker;
use std::io::{self, Write};
use std::ops::Range;

/// The name of the attachment that holds it.
pub const NAME: &str = "skeleton.mxr";

/// The markers of a length of one, two and four bytes: as a bin's, as an array's, and as an integer.
const LENGTHS: [(Marker, Option<Marker>, Marker); 3] = [
    (Marker::Bin8, None, Marker::U8),
    (Marker::Bin16, Some(Marker::Array16), Marker::U16),
    (Marker::Bin32, Some(Marker::Array32), Marker::U32),
];

pub struct Skeleton {
    file: Bytes,
    encoding: Encoding,
    /// Parts of the file, and what takes their place.
    edits: Vec<(Range<usize>, Vec<u8>)>,
}

impl Skeleton {
    pub fn new(file: Bytes, encoding: Encoding) -> Self {
        Self { file, encoding, edits: Vec::new() }
    }

    /// Leaves a payload out, if it is written in a way that can be restored.
    pub fn cut(&mut self, Payload { bulk, span }: &Payload) {
        if self.encoding == Encoding::Json {
            self.edits.push((span.clone(), bulk.size.to_string().into_bytes()));
            return;
        }
        match &bulk.layout {
            Layout::Integers(items) => self.keep_length(span.start, items),
            Layout::Chunks(chunks) => {
                let mut header = span.start + array_header_width(self.file[span.start]);
                for chunk in chunks {
                    self.keep_length(header, chunk);
                    header = chunk.end;
                }
            }
            Layout::Miscounted | Layout::Decimals { .. } => {}
        }
    }

    fn keep_length(&mut self, header: usize, contents: &Range<usize>) {
        let marker = Marker::from_u8(self.file[header]);
        if let Some(row) = LENGTHS.iter().find(|row| row.0 == marker || row.1 == Some(marker)) {
            let length = [&[row.2.to_u8()], &self.file[header + 1..contents.start]].concat();
            self.edits.push((header..contents.end, length));
        }
    }
}

/// Writes a payload as its file had it, given what a msgpack skeleton has in its place.
pub fn restore(
    mut lengths: &[u8],
    is_code: bool,
    mut contents: Pieces,
    out: &mut impl Write,
) -> io::Result<()> {
    let misfit = || io::Error::new(io::ErrorKind::InvalidData, "the skeleton does not fit the program");
    let header = lengths.split_off(..array_header_width(*lengths.first().ok_or_else(misfit)?));
    out.write_all(header.ok_or_else(misfit)?)?;
    while let Some(&marker) = lengths.split_off_first() {
        let row = LENGTHS.iter().position(|row| row.2.to_u8() == marker).ok_or_else(misfit)?;
        let marker = if is_code { LENGTHS[row].1.ok_or_else(misfit)? } else { LENGTHS[row].0 };
        let digits = lengths.split_off(..1 << row).ok_or_else(misfit)?;
        out.write_all(&[&[marker.to_u8()], digits].concat())?;
        let length = digits.iter().fold(0, |length, &digit| length << 8 | usize::from(digit));
        contents.write(length, is_code, out)?;
    }
    Ok(())
}

/// The bytes in the header that starts with `marker`, if it is an array's.
fn array_header_width(marker: u8) -> usize {
    match Marker::from_u8(marker) {
        Marker::FixArray(_) => 1,
        Marker::Array16 => 3,
        Marker::Array32 => 5,
        _ => 0,
    }
}

impl BlobSource for Skeleton {
    fn size(&self) -> u64 {
        self.edits.iter().fold(self.file.len(), |size, (span, length)| size + length.len() - span.len())
            as u64
    }

    fn bytes(&self) -> Result<Bytes> {
        let mut edits: Vec<_> = self.edits.iter().collect();
        edits.sort_by_key(|(span, _)| span.start);
        let mut bytes = Vec::new();
        let mut kept_from = 0;
        for (span, length) in edits {
            bytes.extend_from_slice(&self.file[kept_from..span.start]);
            bytes.extend_from_slice(length);
            kept_from = span.end;
        }
        bytes.extend_from_slice(&self.file[kept_from..]);
        Ok(bytes.into())
    }
}
