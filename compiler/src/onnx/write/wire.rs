//! Protobuf's fields, taken apart and put together without copying the large ones.

use mxray_format::Bytes;
use prost::encoding::{
    DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field,
};

pub struct Field {
    pub tag: u32,
    /// As it is in the message, with its key.
    pub whole: Bytes,
    /// What follows its key and any length.
    pub contents: Bytes,
}

impl Field {
    pub fn integer(&self) -> Option<u64> {
        decode_varint(&mut &self.contents[..]).ok()
    }
}

/// The fields of a message, up to any damage.
pub fn fields(message: &Bytes) -> impl Iterator<Item = Field> + use<> {
    let mut rest = message.clone();
    std::iter::from_fn(move || {
        let mut cursor = &rest[..];
        let (tag, wire_type) = decode_key(&mut cursor).ok()?;
        let mut contents = cursor;
        if wire_type == WireType::LengthDelimited {
            decode_varint(&mut contents).ok()?;
        }
        skip_field(wire_type, tag, &mut cursor, DecodeContext::default()).ok()?;
        let (start, end) = (rest.len() - contents.len(), rest.len() - cursor.len());
        let whole = rest.split_to(end);
        Some(Field { tag, contents: whole.slice(start..), whole })
    })
}

/// The contents of each field with this tag.
pub fn contents_of(message: &Bytes, tag: u32) -> impl Iterator<Item = Bytes> + use<> {
    fields(message).filter(move |field| field.tag == tag).map(|field| field.contents)
}

/// A string field, which is empty if it is absent.
pub fn last_of(message: &Bytes, tag: u32) -> Bytes {
    contents_of(message, tag).last().unwrap_or_default()
}

/// A message in pieces, of which the weights stay in their mapping.
#[derive(Clone, Debug, Default)]
pub struct Message {
    pieces: Vec<Bytes>,
    length: u64,
}

impl Message {
    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn into_pieces(self) -> Vec<Bytes> {
        self.pieces
    }

    /// With fields that are encoded already.
    pub fn verbatim(mut self, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        self.length += bytes.len() as u64;
        self.pieces.push(bytes);
        self
    }

    pub fn integer(self, tag: u32, value: u64) -> Self {
        self.start(tag, WireType::Varint, value)
    }

    pub fn bytes(self, tag: u32, contents: impl Into<Bytes>) -> Self {
        self.message(tag, Self::default().verbatim(contents))
    }

    pub fn message(self, tag: u32, inner: Self) -> Self {
        let mut outer = self.start(tag, WireType::LengthDelimited, inner.length);
        outer.length += inner.length;
        outer.pieces.extend(inner.pieces);
        outer
    }

    fn start(self, tag: u32, wire_type: WireType, number: u64) -> Self {
        let mut bytes = Vec::new();
        encode_key(tag, wire_type, &mut bytes);
        encode_varint(number, &mut bytes);
        self.verbatim(bytes)
    }
}
