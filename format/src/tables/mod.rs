//! The tables of a program, and the conversions between their records and the model.
//!
//! Stored records are separate from the model's types, so that the model can change and files cannot.

mod decode;
mod encode;
mod pack;
mod strings;
mod summary;
mod table;
pub mod v1;
pub mod v2;
pub mod v3;

pub use decode::{Blobs, Reader};
pub use encode::{encode, name_index, namesakes, uses_index};
pub use summary::Summary;
pub use table::{Record, Table};

use crate::section::{BLOB_SECTIONS, Pages};
use crate::{Bytes, Error, Result, SectionKind};

/// The section that holds the [`Summary`].
pub const META: &str = "meta";

/// The table of blobs, which the container fills in as it stores them.
pub const BLOBS: &str = "blobs";

const STRINGS: &str = "strings";

pub fn too_old(version: u32, what: &str) -> Error {
    Error::Unsupported(format!("format version {version} has no room for this program's {what}"))
}

fn in_version_1<New: Record + PartialEq + Into<Old>, Old: Record + Into<New>>(
    name: &str,
    records: &[New],
) -> Result<Vec<Old>> {
    let old = |&record: &New| Some(record.into()).filter(|&old: &Old| old.into() == record);
    records.iter().map(old).collect::<Option<_>>().ok_or_else(|| too_old(1, name))
}

/// Declares the tables: name, kind, first version, record, and the record of version 1 if it differs.
macro_rules! tables {
    ($($name:ident: $kind:ident, since $since:literal, $record:ty $(, was $old:ty)?;)*) => {
        /// The records of a program that is being encoded.
        #[derive(Default)]
        pub struct Rows {
            strings: Vec<u8>,
            $($name: Vec<$record>,)*
        }

        impl Rows {
            /// Each table's name and bytes in a version, which must have room for all that they say.
            pub fn archive(self, version: u32) -> Result<Vec<(&'static str, Bytes)>> {
                let mut sections = vec![(STRINGS, self.strings.into())];
                $(sections.push((stringify!($name), match (version, stringify!($name)) {
                    (version, name) if version < $since && !self.$name.is_empty() => return Err(too_old(version, name)),
                    $((1, name) => Record::archive(name, &in_version_1::<_, $old>(name, &self.$name)?)?,)?
                    (_, name) => Record::archive(name, &self.$name)?,
                }));)*
                Ok(sections)
            }
        }

        /// The tables of a program of any version, read as those of the newest.
        pub struct Tables {
            strings: Pages,
            $(pub $name: Table<$record>,)*
        }

        impl Tables {
            pub fn new(version: u32, section: impl Fn(&str) -> Pages) -> Result<Self> {
                Ok(Self {
                    strings: section(STRINGS),
                    $($name: match (version, stringify!($name)) {
                        (version, name) if version < $since => Table::new::<$record>(Pages::trusted(name, Bytes::new()))?,
                        $((1, name) => Table::new::<$old>(section(name))?,)?
                        (_, name) => Table::new::<$record>(section(name))?,
                    },)*
                })
            }

            pub fn validate(&self) -> Result<()> {
                $(self.$name.validate()?;)*
                Ok(())
            }
        }

        /// What a section is for, if this version of the format has it.
        pub fn known_section(name: &str, version: u32) -> Option<SectionKind> {
            match name {
                META => Some(SectionKind::Program),
                STRINGS => Some(SectionKind::Strings),
                $(stringify!($name) if version >= $since => Some(SectionKind::$kind),)*
                _ => BLOB_SECTIONS.into_iter().find(|kind| kind.name() == name),
            }
        }
    };
}

tables! {
    modules: Program, since 1, v1::Module;
    instructions: Program, since 1, v1::Instruction;
    operands: Program, since 1, v1::Value;
    results: Program, since 1, v2::Output, was v1::Output;
    launches: Program, since 1, v1::Launch;
    kernels: Program, since 1, v1::Kernel;
    kernel_code: Program, since 1, v1::Code;
    blobs: Program, since 1, v1::Blob;
    files: Program, since 1, v1::Attachment;
    origins: Symbols, since 1, v2::Origin, was v1::Origin;
    uses: Symbols, since 1, u32;
    entities: Source, since 1, v1::Entity;
    ports: Source, since 1, u32;
    tensors: Source, since 1, v1::Tensor;
    entity_index: Source, since 1, u32;
    tensor_index: Source, since 1, u32;
    rewrites: History, since 2, v2::Rewrite;
    lives: History, since 2, v2::Life;
    past_operands: History, since 2, v2::PastOperand;
    decisions: History, since 2, u32;
    launch_details: Program, since 3, v3::LaunchDetail;
    sizings: Program, since 3, v3::Sizing;
    absences: Program, since 3, v3::Absence;
    kernel_details: Program, since 3, v3::KernelDetail;
    schedules: Program, since 3, v3::Schedule;
}
