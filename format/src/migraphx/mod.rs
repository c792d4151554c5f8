//! MIGraphX's program files (`.mxr`), in msgpack or JSON, from version 5 on.
//!
//! [`read`] fills the same tables as our own files have. Each instruction has one result, named by
//! MIGraphX's label for it (`@13`), and each distinct debug symbol becomes a source entity.
//! [`Export`] writes such a program back, also after it has been through a file of our own. [`read_print`] fills
//! the tables from the text that MIGraphX prints.

mod bulk;
mod cache_name;
mod caveats;
mod code_object;
mod describe;
mod document;
mod dump;
mod encode;
mod export;
mod json;
mod labels;
mod link;
mod msgpack;
mod node;
pub mod op;
mod print;
mod read;
mod registry;
mod shape;
mod skeleton;
mod spelling;
mod syntax;
mod upgrade;
mod value;

pub use cache_name::CacheName;
pub(crate) use describe::earlier;
pub(crate) use document::stated_version;
pub use dump::{complete_dump, without_lost_data};
pub use export::Export;
pub(crate) use labels::parameters_count;
pub use print::{Call, Time, read_print, times};
pub(crate) use print::{Survey, survey};
pub use read::read;
pub use shape::spell_shape;
pub use spelling::spell_instruction;

use crate::model::{Builder, Entity, EntityKind};

/// The first version that can be read.
pub const OLDEST_VERSION: u32 = 5;
/// The version that files are upgraded to. Later ones are read as if they were this one.
pub const NEWEST_VERSION: u32 = 8;

/// A MIGraphX file that has been read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Opened {
    /// The program.
    pub builder: Builder,
    /// The file's version.
    pub version: u32,
    /// How the file is written.
    pub encoding: Encoding,
    /// What its user should know: a later version, or damage that was read through.
    pub notices: Vec<String>,
}

/// The two ways in which MIGraphX saves a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// The default.
    Msgpack,
    /// Text, with each byte of a weight as a number.
    Json,
}

impl Encoding {
    /// How a file is written, if it starts like a MIGraphX program: a map with one of its keys first.
    pub fn of(file: &[u8]) -> Option<Self> {
        const KEYS: [&str; 5] = ["version", "migraphx_version", "context", "target", "modules"];
        // A file that is cut short inside its first key is still recognised.
        let starts_key = |rest: &[u8]| {
            KEYS.iter().any(|key| rest.starts_with(key.as_bytes()) || key.as_bytes().starts_with(rest))
        };
        match file.trim_ascii_start() {
            [b'{', rest @ ..] => {
                starts_key(rest.trim_ascii_start().strip_prefix(b"\"")?).then_some(Self::Json)
            }
            _ => match file {
                [0x83..=0x85] => Some(Self::Msgpack),
                [0x81..=0x8f, 0xa6..=0xb0, rest @ ..] => starts_key(rest).then_some(Self::Msgpack),
                _ => None,
            },
        }
    }

    /// `msgpack` or `JSON`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Msgpack => "msgpack",
            Self::Json => "JSON",
        }
    }
}

/// All that a debug symbol tells of its node or output without the model.
pub fn symbol_entity(symbol: &str) -> Entity {
    let kind = if output_symbol(symbol).is_some() { EntityKind::Output } else { EntityKind::Node };
    let op_type = unnamed_symbol(symbol).map(|(op_type, _)| op_type.into()).unwrap_or_default();
    Entity { kind, name: symbol.into(), op_type, ..Entity::default() }
}

/// The position and name in the symbol of a graph's output, `@output_0:name`.
pub fn output_symbol(symbol: &str) -> Option<(usize, &str)> {
    let (position, name) = symbol.strip_prefix("@output_")?.split_once(':')?;
    Some((position.parse().ok()?, name))
}

/// The operator and number in the symbol of an unnamed node, `migx_uid:Add_7`. The numbers rise
/// through a graph.
pub fn unnamed_symbol(symbol: &str) -> Option<(&str, u64)> {
    let (op_type, number) = symbol.strip_prefix("migx_uid:")?.rsplit_once('_')?;
    Some((op_type, number.parse().ok()?))
}
