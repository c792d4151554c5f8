//! Telling a file's kind from its content.

use crate::migraphx::{self, Encoding, Survey};
use crate::{code, container, decode_text};

/// What a file holds, of all that can be opened. Whether it is sound is for its reader to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// One of the kinds that [`FileKind`] tells apart, or none that is known.
    File(FileKind),
    /// A MIGraphX program in our [text form](crate::text).
    MigraphxDump,
    /// A text with a program as [MIGraphX prints it](migraphx::read_print).
    MigraphxPrint,
    /// The same with times, or only their summary, from `migraphx-driver perf`.
    MigraphxPerf,
    /// The prints after each of MIGraphX's passes.
    MigraphxLog,
    /// A [code object](code::read) for an AMD GPU.
    CodeObject,
    /// An offload bundle of them, which may be compressed.
    Bundle,
}

impl Content {
    /// What these contents are. A text is read to its end, since a print may stand anywhere in it.
    pub fn of(contents: &[u8]) -> Self {
        let kind = FileKind::of(contents);
        let words = || first_line(contents).unwrap_or_default().split(u8::is_ascii_whitespace);
        let is_dump = || words().filter(|word| !word.is_empty()).take(2).eq([&b"dialect"[..], b"migraphx"]);
        let is_wide_text = matches!(contents, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        match kind {
            _ if code::is_for_a_gpu(contents) => Self::CodeObject,
            _ if code::bundle::is_bundle(contents) => Self::Bundle,
            FileKind::Text if is_dump() => Self::MigraphxDump,
            FileKind::Text | FileKind::Other
                if is_wide_text || !contents.iter().take(1024).any(|&it| it == 0) =>
            {
                match migraphx::survey(&decode_text(contents).text) {
                    Survey { has_instructions: true, has_passes: true, .. } => Self::MigraphxLog,
                    Survey { has_times: true, .. } => Self::MigraphxPerf,
                    Survey { has_instructions: true, .. } => Self::MigraphxPrint,
                    _ => Self::File(kind),
                }
            }
            _ => Self::File(kind),
        }
    }

    /// Whether it holds the program itself, not a source that it is compiled from.
    pub fn holds_program(self) -> bool {
        !matches!(self, Self::File(FileKind::Text | FileKind::Onnx | FileKind::Other))
    }

    /// Whether it is text that MIGraphX printed.
    pub fn is_printed(self) -> bool {
        matches!(self, Self::MigraphxPrint | Self::MigraphxPerf | Self::MigraphxLog)
    }

    /// The word for it in lists.
    pub fn name(self) -> &'static str {
        match self {
            Self::File(FileKind::Mxray) => "mxray",
            Self::File(FileKind::Mxr) => "mxr",
            Self::File(FileKind::MxrJson) => "mxr-json",
            Self::File(FileKind::Text) | Self::MigraphxDump => "text",
            Self::File(FileKind::Onnx) => "onnx",
            Self::File(FileKind::Other) => "other",
            Self::MigraphxPrint => "migraphx-print",
            Self::MigraphxPerf => "migraphx-perf",
            Self::MigraphxLog => "migraphx-log",
            Self::CodeObject => "code-object",
            Self::Bundle => "bundle",
        }
    }

    /// It in words, with the version of its format if it has one.
    pub fn describe(self, version: Option<u32>) -> String {
        match self {
            Self::File(kind) => return kind.describe(version),
            Self::MigraphxDump => "MIGraphX program as mxray's text, without code",
            Self::MigraphxPrint => "MIGraphX program as printed, without weights or code",
            Self::MigraphxPerf => "MIGraphX perf report, without weights or code",
            Self::MigraphxLog => "MIGraphX compile log, without weights or code",
            Self::CodeObject => "AMDGPU code object",
            Self::Bundle => "offload bundle",
        }
        .into()
    }
}

/// The first release's kinds of file, for which any other is [`Other`](Self::Other). [`Content`] knows them all.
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

/// A text's first line that is no comment.
fn first_line(start: &[u8]) -> Option<&[u8]> {
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    let mut lines = start.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii);
    lines.find(|line| !line.is_empty() && !line.starts_with(b"//"))
}

fn is_text(start: &[u8]) -> bool {
    let Some(first) = first_line(start) else { return false };
    let opens = |word: &str| first.starts_with(word.as_bytes());
    ["module ", "dialect ", "roles ", "variable ", "return"].into_iter().any(opens)
        || opens("%") && !opens("%PDF")
}
