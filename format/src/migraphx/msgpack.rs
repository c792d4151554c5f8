//! Tokens of a msgpack file.

use super::bulk::{Bulk, Layout};
use super::syntax::{Syntax, Token};
use super::value::{Fault, Parsed, Value};
use crate::Bytes;
use rmp::Marker;
use std::{borrow::Cow, ops::Range};

/// Far more than a blob has: each chunk holds up to 4 GiB.
const MAX_CHUNKS: usize = 1 << 20;

pub struct Msgpack<'a> {
    file: &'a Bytes,
    at: usize,
}

impl<'a> Msgpack<'a> {
    pub fn new(file: &'a Bytes, at: usize) -> Self {
        Self { file, at }
    }

    fn skip(&mut self, count: usize) -> Parsed<Range<usize>> {
        let start = self.at;
        if count > self.file.len() - start {
            let reason = match count {
                1 => "the file is cut short".into(),
                _ => format!(
                    "the file is cut short: it ends at byte {}, inside a value of {count} bytes",
                    self.file.len()
                ),
            };
            return Err(Fault::new(start, reason));
        }
        self.at += count;
        Ok(start..self.at)
    }

    /// A big-endian integer of `width` bytes.
    fn unsigned(&mut self, width: usize) -> Parsed<u64> {
        let span = self.skip(width)?;
        Ok(self.file[span].iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn length(&mut self, width: usize) -> Parsed<usize> {
        Ok(self.unsigned(width)? as usize)
    }

    fn text(&mut self, length: usize) -> Parsed<Value<'a>> {
        let span = self.skip(length)?;
        Ok(Value::Text(Cow::Borrowed(&self.file[span])))
    }

    fn peek(&self) -> Option<Marker> {
        self.file.get(self.at).copied().map(Marker::from_u8)
    }

    /// The width of the length of the bin that comes next, if one does.
    fn bin_ahead(&self) -> Option<usize> {
        match self.peek()? {
            Marker::Bin8 => Some(1),
            Marker::Bin16 => Some(2),
            Marker::Bin32 => Some(4),
            _ => None,
        }
    }

    /// A blob of `count` bins, the first of which comes next.
    fn blob(&mut self, count: usize) -> Parsed<Value<'a>> {
        let start = self.at;
        let mut chunks = Vec::new();
        while chunks.len() < count.min(MAX_CHUNKS)
            && let Some(width) = self.bin_ahead()
        {
            self.at += 1;
            let length = self.length(width)?;
            chunks.push(self.skip(length)?);
        }
        let size = chunks.iter().map(Range::len).sum();
        let layout = match (count, chunks.len(), size) {
            (promised, found, _) if promised == found => Layout::Chunks(chunks),
            (3, 1, 0) => Layout::Miscounted(start - 1),
            (_, found, _) => {
                return Err(Fault::new(start, format!("a blob of {count} chunks ends after {found}")));
            }
        };
        Ok(Value::Bulk(Bulk { file: self.file.clone(), size, layout }.into()))
    }

    /// Reads the header of an array, if one comes next.
    fn array(&mut self) -> Parsed<Option<usize>> {
        let (short, width) = match self.peek() {
            Some(Marker::FixArray(count)) => (count.into(), 0),
            Some(Marker::Array16) => (0, 2),
            Some(Marker::Array32) => (0, 4),
            _ => return Ok(None),
        };
        self.at += 1;
        Ok(Some(short + self.length(width)?))
    }
}

impl<'a> Syntax<'a> for Msgpack<'a> {
    /// The number of items left.
    type Open = usize;

    fn offset(&self) -> usize {
        self.at
    }

    fn token(&mut self) -> Parsed<Token<'a, usize>> {
        if let Some(count) = self.array()? {
            let is_blob = count > 0 && self.bin_ahead().is_some();
            return Ok(if is_blob { Token::Whole(self.blob(count)?) } else { Token::List(count) });
        }
        if self.bin_ahead().is_some() {
            return self.blob(1).map(Token::Whole);
        }
        let start = self.skip(1)?.start;
        Ok(Token::Whole(match Marker::from_u8(self.file[start]) {
            Marker::FixMap(count) => return Ok(Token::Map(count.into())),
            Marker::Map16 => return self.length(2).map(Token::Map),
            Marker::Map32 => return self.length(4).map(Token::Map),
            Marker::Null => Value::Nil,
            Marker::True => Value::Bool(true),
            Marker::False => Value::Bool(false),
            Marker::FixPos(number) => Value::Int(number.into()),
            Marker::FixNeg(number) => Value::Int(number.into()),
            Marker::U8 => Value::Int(self.unsigned(1)?.into()),
            Marker::U16 => Value::Int(self.unsigned(2)?.into()),
            Marker::U32 => Value::Int(self.unsigned(4)?.into()),
            Marker::U64 => Value::Int(self.unsigned(8)?.into()),
            Marker::I8 => Value::Int((self.unsigned(1)? as i8).into()),
            Marker::I16 => Value::Int((self.unsigned(2)? as i16).into()),
            Marker::I32 => Value::Int((self.unsigned(4)? as i32).into()),
            Marker::I64 => Value::Int((self.unsigned(8)? as i64).into()),
            Marker::F32 => Value::Float(f32::from_bits(self.unsigned(4)? as u32).into()),
            Marker::F64 => Value::Float(f64::from_bits(self.unsigned(8)?)),
            Marker::FixStr(length) => self.text(length.into())?,
            Marker::Str8 => self.length(1).and_then(|length| self.text(length))?,
            Marker::Str16 => self.length(2).and_then(|length| self.text(length))?,
            Marker::Str32 => self.length(4).and_then(|length| self.text(length))?,
            _ => {
                return Err(Fault::new(
                    start,
                    format!("no value starts with the byte {:#04x}", self.file[start]),
                ));
            }
        }))
    }

    fn more(&mut self, left: &mut usize) -> Parsed<bool> {
        Ok(left.checked_sub(1).map(|rest| *left = rest).is_some())
    }

    fn key(&mut self) -> Parsed<Cow<'a, [u8]>> {
        let start = self.at;
        match self.token()? {
            Token::Whole(Value::Text(key)) => Ok(key),
            _ => Err(Fault::new(start, "a map's key is not a string")),
        }
    }

    fn byte_list(&mut self, least: usize) -> Option<Bulk> {
        let mut ahead = Self { ..*self };
        let size = ahead.array().ok()?.filter(|&count| count >= least)?;
        self.at = ahead.at + written_length(&self.file[ahead.at..], size)?;
        Some(Bulk { file: self.file.clone(), size, layout: Layout::Integers(ahead.at..self.at) })
    }

    fn at_end(&self) -> bool {
        self.at == self.file.len()
    }
}

/// The length of `count` integers that are all bytes in their shortest form; `None` if they are not.
///
/// Bytes with the high bit come in pairs, the marker 0xcc and a value, so a byte must be a marker
/// exactly where an odd number of them has been seen. That is checked for eight bytes at a time.
fn written_length(written: &[u8], mut count: usize) -> Option<usize> {
    const EACH: u64 = u64::from_ne_bytes([1; 8]);
    let (mut at, mut after_marker) = (0, 0);
    while count > 0 {
        let (word, width) = match count {
            8.. => (u64::from_le_bytes(*written[at..].first_chunk()?), 8),
            _ => (u64::from(*written.get(at)?), 1),
        };
        let seen = (((word >> 7) & EACH) + after_marker).wrapping_mul(EACH);
        let markers = seen & (EACH >> (64 - 8 * width));
        if (word ^ (0xcc * EACH)) & (0xff * markers) != 0 {
            return None;
        }
        after_marker = markers >> (8 * (width - 1));
        count -= width - (markers.wrapping_mul(EACH) >> 56) as usize;
        at += width;
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::written_length;
    use proptest::{collection::vec, prelude::*, sample::select};

    proptest! {
        #[test]
        fn skipping_agrees_with_decoding(
            parts in vec(select(vec![&[0][..], &[0x7f], &[0xcc, 0x80], &[0xcc, 0xcc], &[0xcc, 0xff], &[0, 1, 2]]), 0..40),
            stray in select(vec![&[][..], &[0xcc], &[0xcd], &[0x80]]),
            place in 0..40usize,
            count in 0..60usize,
        ) {
            let (before, after) = parts.split_at(place.min(parts.len()));
            let written = [before, &[stray], after].concat().concat();
            let expected = (0..count).try_fold(0, |at, _| match written[at..] {
                [0..=0x7f, ..] => Some(at + 1),
                [0xcc, 0x80..=0xff, ..] => Some(at + 2),
                _ => None,
            });
            prop_assert_eq!(written_length(&written, count), expected);
        }
    }
}
