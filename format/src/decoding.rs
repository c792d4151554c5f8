//! The one place where the bytes of a file become text.

use encoding_rs::{Encoding, UTF_8};
use std::borrow::Cow;

/// The contents of a file of text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DecodedText<'a> {
    /// The text, with U+FFFD in the place of whatever is malformed.
    pub text: Cow<'a, str>,
    /// If anything is, the offset of the first byte that is not UTF-8.
    pub flaw: Option<usize>,
}

/// Decodes a file of text: UTF-8, or UTF-16 after a byte order mark. The mark is dropped.
pub fn decode_text(bytes: &[u8]) -> DecodedText<'_> {
    let (text, _, is_flawed) = UTF_8.decode(bytes);
    DecodedText { text, flaw: is_flawed.then(|| Encoding::utf8_valid_up_to(bytes)) }
}

/// Decodes a name inside a binary file. Bytes that are not UTF-8 become `\xNN`, so that names stay distinct.
pub fn decode_name(bytes: &[u8]) -> Cow<'_, str> {
    let escaped = |chunk: std::str::Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    str::from_utf8(bytes).map_or_else(|_| bytes.utf8_chunks().map(escaped).collect(), Cow::Borrowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_names_the_encoding_and_is_dropped() {
        for bytes in [&b"a\xc3\xa9"[..], b"\xef\xbb\xbfa\xc3\xa9", b"\xff\xfea\0\xe9\0", b"\xfe\xff\0a\0\xe9"]
        {
            assert_eq!(decode_text(bytes), DecodedText { text: "aé".into(), flaw: None });
        }
    }

    #[test]
    fn malformed_bytes_are_replaced_in_text_and_spelled_in_names() {
        assert_eq!(decode_text(b"a\xe9b"), DecodedText { text: "a\u{fffd}b".into(), flaw: Some(1) });
        assert_eq!(decode_name(b"\xc3\xa9\xe9\xff\n"), "é\\xe9\\xff\n");
    }
}
