//! The kind of ELF file that a code object is, and how reading one fails.

use crate::Category;
use gimli::{Dwarf, EndianSlice};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection};
use std::convert::Infallible;

pub type Elf<'a> = ElfFile64<'a, object::LittleEndian>;
pub type Slice<'a> = EndianSlice<'a, gimli::LittleEndian>;
pub type Result<T> = std::result::Result<T, Damage>;

/// Why a code object, or a part of one, cannot be read. The program around it may be sound.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("damaged code object: {0}")]
pub struct Damage(String);

impl Damage {
    /// What is wrong.
    pub fn problem(&self) -> &str {
        &self.0
    }

    /// What kind of failure it is.
    pub fn category(&self) -> Category {
        Category::Invalid
    }

    pub(super) fn new(problem: impl ToString) -> Self {
        Self(problem.to_string())
    }
}

/// The contents of the first note of this owner and type.
pub fn note<'a>(elf: &Elf<'a>, owner: &[u8], kind: u32) -> Result<Option<&'a [u8]>> {
    for section in elf.elf_section_table().iter() {
        for note in section.notes(LittleEndian, elf.data()).map_err(Damage::new)?.into_iter().flatten() {
            let note = note.map_err(Damage::new)?;
            if note.name() == owner && note.n_type(LittleEndian).0 == kind {
                return Ok(Some(note.desc()));
            }
        }
    }
    Ok(None)
}

/// Its DWARF, in which a section that is missing or unreadable is empty.
pub fn dwarf<'a>(elf: &Elf<'a>) -> Dwarf<Slice<'a>> {
    let Ok(dwarf) = Dwarf::load(|id| {
        let bytes = elf.section_by_name(id.name()).and_then(|section| section.data().ok());
        Ok::<_, Infallible>(Slice::new(bytes.unwrap_or_default(), gimli::LittleEndian))
    });
    dwarf
}
