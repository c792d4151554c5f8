//! What a converted program keeps of its file, so that it can be written back byte for byte.
//!
//! The skeleton is the file itself, with each weight and code object that the program's tables hold
//! replaced by its length. In msgpack only the marker changes, from a bin's or an array's to that of
//! an integer of the same width, so that chunks and their headers are kept as they were.

use super::bulk::{Bulk, Layout};
use super::encode::Pieces;
use crate::model::{Blob, BlobSource};
use crate::{Bytes, Result, files};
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
    edits: Vec<Edit>,
}

/// A part of the file, and what takes its place.
pub type Edit = (Range<usize>, Vec<u8>);

impl Skeleton {
    pub fn new(file: Bytes) -> Self {
        Self { file, edits: Vec::new() }
    }

    /// Leaves a payload out, by its [`edits`].
    pub fn cut(&mut self, edits: &[Edit]) {
        self.edits.extend_from_slice(edits);
    }
}

/// The edits that leave out the bytes that stand at `span`; none if they could not be restored.
pub fn edits(bulk: &Bulk, span: &Range<usize>) -> Vec<Edit> {
    let keep_length = |header: usize, contents: &Range<usize>| {
        let marker = Marker::from_u8(bulk.file[header]);
        let row = LENGTHS.iter().find(|row| row.0 == marker || row.1 == Some(marker))?;
        Some((header..contents.end, [&[row.2.to_u8()], &bulk.file[header + 1..contents.start]].concat()))
    };
    match &bulk.layout {
        Layout::Decimals { .. } => vec![(span.clone(), bulk.size.to_string().into_bytes())],
        Layout::Integers(items) => Vec::from_iter(keep_length(span.start, items)),
        Layout::Chunks(chunks) => {
            let first = span.start + array_header_width(bulk.file[span.start]);
            let headers = std::iter::once(first).chain(chunks.iter().map(|chunk| chunk.end));
            headers.zip(chunks).filter_map(|(header, chunk)| keep_length(header, chunk)).collect()
        }
        Layout::Miscounted(_) => Vec::new(),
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

/// Writes a payload as a JSON file had it.
pub fn restore_json(contents: &Blob, is_code: bool, out: &mut impl Write) -> io::Result<()> {
    let [open, close] = if is_code { ["[", "]"] } else { ["{\"bytes\":[", "]}"] };
    out.write_all(open.as_bytes())?;
    let mut comma = "";
    for batch in contents.batches().map_err(io::Error::other)? {
        for byte in batch.map_err(io::Error::other)? {
            write!(out, "{comma}{byte}")?;
            comma = ",";
        }
    }
    out.write_all(close.as_bytes())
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
            files::release(&self.file[kept_from..span.end]);
            kept_from = span.end;
        }
        bytes.extend_from_slice(&self.file[kept_from..]);
        Ok(bytes.into())
    }
}
