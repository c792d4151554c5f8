//! Writes values as msgpack, in the forms that MIGraphX writes.

use super::syntax::BYTE_LISTS;
use super::value::{Field, Value};
use crate::model::Blob;
use crate::{Bytes, Result};
use rmp::encode as msgpack;
use std::io::{self, Write};

/// The most that MIGraphX puts in one bin.
const CHUNK_BYTES: u64 = u32::MAX as u64 - 1;

/// A blob's bytes, to be written from front to back.
pub struct Pieces {
    batches: Box<dyn Iterator<Item = Result<Bytes>>>,
    batch: Bytes,
}

impl Pieces {
    pub fn of(blob: &Blob) -> io::Result<Self> {
        Ok(Self { batches: Box::new(blob.batches().map_err(io::Error::other)?), batch: Bytes::new() })
    }

    /// Writes the next `count` bytes, as they are or each as an integer.
    pub fn write(&mut self, mut count: usize, as_integers: bool, out: &mut impl Write) -> io::Result<()> {
        while count > 0 {
            if self.batch.is_empty() {
                self.batch =
                    self.batches.next().ok_or(io::ErrorKind::UnexpectedEof)?.map_err(io::Error::other)?;
            }
            let part = self.batch.split_to(count.min(self.batch.len()));
            count -= part.len();
            if as_integers {
                let integer = |&byte: &u8| (byte >= 0x80).then_some(0xcc).into_iter().chain([byte]);
                out.write_all(&part.iter().flat_map(integer).collect::<Vec<_>>())?;
            } else {
                out.write_all(&part)?;
            }
        }
        Ok(())
    }
}

fn length(count: impl TryInto<u32>) -> io::Result<u32> {
    count.try_into().map_err(|_| io::Error::other("a value is too long for msgpack"))
}

pub fn map_header(count: usize, out: &mut impl Write) -> io::Result<()> {
    Ok(msgpack::write_map_len(out, length(count)?).map(drop)?)
}

pub fn list_header(count: usize, out: &mut impl Write) -> io::Result<()> {
    Ok(msgpack::write_array_len(out, length(count)?).map(drop)?)
}

pub fn text(bytes: &[u8], out: &mut impl Write) -> io::Result<()> {
    msgpack::write_str_len(out, length(bytes.len())?)?;
    out.write_all(bytes)
}

/// The entries of a map whose header has been written.
pub fn entries(fields: &[Field], out: &mut impl Write) -> io::Result<()> {
    fields.iter().try_for_each(|field| {
        text(field.key.as_bytes(), out)?;
        match &field.value {
            Value::Stored(blob) if BYTE_LISTS.contains(&&*field.key) => byte_list(blob, out),
            other => value(other, out),
        }
    })
}

pub fn value(value: &Value, out: &mut impl Write) -> io::Result<()> {
    match value {
        Value::Nil => msgpack::write_nil(out),
        Value::Bool(truth) => msgpack::write_bool(out, *truth),
        Value::Int(negative @ ..0) => Ok(msgpack::write_sint(out, *negative as i64).map(drop)?),
        Value::Int(number) => Ok(msgpack::write_uint(out, *number as u64).map(drop)?),
        Value::Float(number) => Ok(msgpack::write_f64(out, *number)?),
        Value::Text(bytes) => text(bytes, out),
        Value::Bulk(bulk) if bulk.is_list() => byte_list(&Blob::new((**bulk).clone()), out),
        Value::Bulk(bulk) => chunks(&Blob::new((**bulk).clone()), out),
        Value::Stored(blob) => chunks(blob, out),
        Value::List(items) => {
            list_header(items.len(), out)?;
            items.iter().try_for_each(|item| self::value(item, out))
        }
        Value::Map(fields) if fields.is_empty() => list_header(0, out),
        Value::Map(fields) => map_header(fields.len(), out).and_then(|()| entries(fields, out)),
    }
}

fn byte_list(blob: &Blob, out: &mut impl Write) -> io::Result<()> {
    list_header(blob.size() as usize, out)?;
    Pieces::of(blob)?.write(blob.size() as usize, true, out)
}

fn chunks(blob: &Blob, out: &mut impl Write) -> io::Result<()> {
    let mut pieces = Pieces::of(blob)?;
    let count = blob.size().div_ceil(CHUNK_BYTES).max(1);
    list_header(count as usize, out)?;
    (0..count).try_for_each(|chunk| {
        let size = (blob.size() - chunk * CHUNK_BYTES).min(CHUNK_BYTES);
        msgpack::write_bin_len(out, length(size)?)?;
        pieces.write(size as usize, false, out)
    })
}
