//! Telling a file's kind from its content.

use crate::container;
use crate::migraphx::{self, Encoding};

/// What a file looks like. Whether it is sound is for its reader to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A program file of ours.
    Mxray,
    /// A MIGraphX program in MessagePack.
    Mxr,
    /// A MIGraphX program in JSON.
    MxrJson,
    /// A program in the [text form](crate::text).
    Text,
    /// An ONNX model.
    Onnx,
    /// Anything else, an empty file too.
    Other,
}

impl FileKind {
    /// The kind of the file with these contents, of which only the start is looked at.
    pub fn of(contents: &[u8]) -> Self {
        let start = &contents[..contents.len().min(1 << 16)];
        if container::has_magic(start) {
            Self::Mxray
        } else if let Some(encoding) = Encoding::of(start) {
            if encoding == Encoding::Json { Self::MxrJson } else { Self::Mxr }
        } else if is_onnx(contents) {
            Self::Onnx
        } else if is_text(start) {
            Self::Text
        } else {
            Self::Other
        }
    }

    /// The version of its format that a file of this kind states, even if it cannot be opened.
    pub fn version(self, contents: &crate::Bytes) -> Option<u32> {
        match self {
            Self::Mxray => container::stated_version(contents),
            Self::Mxr | Self::MxrJson => migraphx::stated_version(contents),
            Self::Text | Self::Onnx | Self::Other => None,
        }
    }

    /// The kind in words, with the version of its format if it has one.
    pub fn describe(self, version: Option<u32>) -> String {
        let kind = match self {
            Self::Mxray => "mxray program",
            Self::Mxr => "MIGraphX program in msgpack",
            Self::MxrJson => "MIGraphX program in JSON",
            Self::Text => "mxray program as text",
            // Such a file has been read as a model by the time that it is described.
            Self::Onnx | Self::Other => "ONNX model",
        };
        version.map_or(kind.into(), |version| format!("{kind}, version {version}"))
    }
}

/// Protobuf has no magic number, but writers put `ir_version` first. Failing that, the file must be
/// a row of well-formed fields with a graph among them.
fn is_onnx(mut rest: &[u8]) -> bool {
    const IR_VERSION: u8 = 0x08;
    const GRAPH: u64 = 7 << 3 | 2;
    if matches!(rest, [IR_VERSION] | [IR_VERSION, 1..=0x7f, ..]) {
        return true;
    }
    let mut has_graph = false;
    for _ in 0..1024 {
        let Some((tag, value)) = varint(&mut rest).zip(varint(&mut rest)) else { return false };
        match (tag & 7, usize::try_from(value).ok().and_then(|length| rest.get(length..))) {
            (0, _) => {}
            (2, Some(after)) => rest = after,
            _ => return false,
        }
        has_graph |= tag == GRAPH;
        if rest.is_empty() {
            break;
        }
    }
    has_graph
}

fn varint(rest: &mut &[u8]) -> Option<u64> {
    let last = rest.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let digits = rest.split_off(..=last)?;
    Some(digits.iter().rev().fold(0, |value, digit| value << 7 | u64::from(digit & 0x7f)))
}

fn is_text(start: &[u8]) -> bool {
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    let mut lines = start.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii);
    let Some(first) = lines.find(|line| !line.is_empty() && !line.starts_with(b"//")) else { return false };
    let opens = |word: &str| first.starts_with(word.as_bytes());
    ["module ", "dialect ", "roles ", "return"].into_iter().any(opens) || opens("%") && !opens("%PDF")
}
