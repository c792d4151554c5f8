//! The outer layer of a program file: a header, sections, and the table that lists them.

mod blobs;
mod header;
mod planes;
mod write;

pub use blobs::Storage;
pub(crate) use blobs::StoredBlob;
pub(crate) use header::{has_magic, stated_version};
pub use write::WriteOptions;

use crate::model::Extension;
use crate::section::{Pages, SectionKind};
use crate::tables::{META, known_section};
use crate::{Bytes, Error, Result};
use header::{ENTRY_SIZE, Entry, HEADER_SIZE, Header};
use rkyv::util::AlignedVec;

/// Every section starts at a multiple of this.
const SECTION_ALIGNMENT: u64 = 16;

/// How a program file is laid out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The version of the format.
    pub version: u32,
    /// The program that wrote the file, such as `mxray 0.1.0`.
    pub writer: String,
    /// The file's length in bytes.
    pub size: u64,
    /// The header, the sections and the section table, in order. Their sizes add up to the file's.
    pub sections: Vec<Section>,
}

/// A part of a program file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Section {
    /// Its name in `SPEC.md`.
    pub name: String,
    /// What it is for.
    pub kind: SectionKind,
    /// Where it starts in the file.
    pub offset: u64,
    /// Its bytes, with its checksums and the padding after it.
    pub size: u64,
}

/// A file whose header and section table have been checked.
pub(crate) struct Container {
    bytes: Bytes,
    entries: Vec<Entry>,
    pub layout: Layout,
}

impl Container {
    pub fn parse(bytes: Bytes) -> Result<Self> {
        let header = Header::parse(&bytes)?;
        let entries = header.entries(&bytes)?;
        let table = header.length - (entries.len() * ENTRY_SIZE) as u64;
        let mut starts = vec![("header", SectionKind::Container, 0)];
        let mut end = HEADER_SIZE as u64;
        for entry in &entries {
            let misplaced = |how| Err(Error::Invalid(format!("section {} {how}", entry.name)));
            if entry.offset < end {
                return misplaced("overlaps what is before it");
            } else if entry.end() > table {
                return misplaced("reaches past the end of the file's sections");
            } else if entry.offset % SECTION_ALIGNMENT != 0 {
                return misplaced("is not aligned");
            } else if starts.iter().any(|(name, ..)| *name == entry.name) {
                return misplaced("is there twice");
            }
            let kind = known_section(&entry.name, header.version);
            if kind.is_none() && entry.required {
                return Err(Error::Unsupported(format!(
                    "the file needs a reader that knows its section {}; it was written by {}",
                    entry.name, header.writer
                )));
            }
            starts.push((&entry.name, kind.unwrap_or_default(), entry.offset));
            end = entry.end();
        }
        if !entries.iter().any(|entry| entry.name == META) {
            return Err(Error::Invalid(format!("section {META} is missing")));
        }
        starts.push(("section table", SectionKind::Container, table));

        let ends = starts.iter().skip(1).map(|start| start.2).chain([header.length]);
        let section = |(&(name, kind, offset), end): (&(&str, _, u64), u64)| Section {
            name: name.to_owned(),
            kind,
            offset,
            size: end - offset,
        };
        let sections = starts.iter().zip(ends).map(section).collect();
        let layout = Layout { version: header.version, writer: header.writer, size: header.length, sections };
        Ok(Self { bytes: aligned(bytes), entries, layout })
    }

    /// The section with this name; one that is left out is empty.
    pub fn pages(&self, name: &str) -> Pages {
        let Some(entry) = self.entries.iter().find(|entry| entry.name == name) else {
            return Pages::trusted(name, Bytes::new());
        };
        let checksums = entry.offset + entry.length;
        Pages::new(name, self.slice(entry.offset, checksums), self.slice(checksums, entry.end()), entry.seed)
    }

    /// The optional sections that this version does not know.
    pub fn extensions(&self) -> Result<Vec<Extension>> {
        let unknown = self.layout.sections.iter().filter(|section| section.kind == SectionKind::Unknown);
        let extension = |section: &Section| {
            let data = Bytes::copy_from_slice(self.pages(&section.name).all()?);
            Ok(Extension { name: section.name.clone(), data })
        };
        unknown.map(extension).collect()
    }

    /// Checks every byte that is not in a blob section.
    pub fn check_pages(&self) -> Result<()> {
        self.check_padding("header", HEADER_SIZE as u64, self.layout.sections[0].size)?;
        for (entry, section) in self.entries.iter().zip(&self.layout.sections[1..]) {
            if !entry.holds_blobs() {
                self.pages(&entry.name).all()?;
            }
            self.check_padding(&entry.name, entry.end(), section.offset + section.size)?;
        }
        Ok(())
    }

    fn check_padding(&self, section: &str, start: u64, end: u64) -> Result<()> {
        match self.bytes[start as usize..end as usize].iter().position(|&byte| byte != 0) {
            None => Ok(()),
            Some(at) => {
                Err(Error::damaged(section, format!("padding at byte {} is not zero", start + at as u64)))
            }
        }
    }

    fn slice(&self, start: u64, end: u64) -> Bytes {
        self.bytes.slice(start as usize..end as usize)
    }
}

/// rkyv reads records in place, so they must be aligned in memory as they are in the file.
fn aligned(bytes: Bytes) -> Bytes {
    if bytes.as_ptr().addr().is_multiple_of(SECTION_ALIGNMENT as usize) {
        return bytes;
    }
    let mut copy = AlignedVec::<{ SECTION_ALIGNMENT as usize }>::with_capacity(bytes.len());
    copy.extend_from_slice(&bytes);
    Bytes::from_owner(copy)
}
