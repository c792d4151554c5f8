//! The two structures that are specified by hand: the header and a section's entry.

use crate::section::{BLOB_SECTIONS, pages};
use crate::{Error, Result, VERSION, limits};
use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::xxh3_64;

const MAGIC: &[u8; 8] = b"\x89MXRAY\r\n";
pub const HEADER_SIZE: usize = 128;
pub const ENTRY_SIZE: usize = 48;

/// Where the bytes that the header's checksum covers start.
const CHECKED: usize = 16;
const WRITER_SIZE: usize = 88;
const NAME_SIZE: usize = 16;
const REQUIRED: u64 = 1;

/// A magic number that is cut short or has one wrong byte still counts, to be reported as damage.
pub fn has_magic(start: &[u8]) -> bool {
    let wrong = start.iter().zip(MAGIC).filter(|(found, expected)| found != expected).count();
    !start.is_empty() && wrong <= usize::from(start.len() >= MAGIC.len())
}

pub struct Header {
    pub version: u32,
    pub section_count: u32,
    pub length: u64,
    pub table_checksum: u64,
    pub writer: String,
}

impl Header {
    pub fn parse(file: &[u8]) -> Result<Self> {
        let damaged = |problem: String| Err(Error::damaged("header", problem));
        let size = file.len() as u64;
        if file.is_empty() {
            return damaged("the file is empty".into());
        } else if !has_magic(file) {
            return Err(Error::Invalid("it is not an mxray program file".into()));
        }
        let Some(bytes) = file.first_chunk::<HEADER_SIZE>() else {
            return damaged(format!("the file is truncated after {size} bytes"));
        };
        let Some(mut rest) = bytes.strip_prefix(MAGIC) else {
            return damaged("the magic number is wrong".into());
        };
        if rest.get_u64_le() != xxh3_64(rest) {
            return damaged("the checksum does not match".into());
        }
        let header = Self {
            version: rest.get_u32_le(),
            section_count: rest.get_u32_le(),
            length: rest.get_u64_le(),
            table_checksum: rest.get_u64_le(),
            writer: String::from_utf8_lossy(unpadded(rest)).replace(char::is_control, "?"),
        };
        match header.version {
            0 => Err(Error::Invalid("there is no format version 0".into())),
            version if version > VERSION => Err(Error::NewerVersion { version, writer: header.writer }),
            _ if size < header.length => {
                let problem = format!("the file is truncated: it has {size} of {} bytes", header.length);
                Err(Error::damaged("section table", problem))
            }
            _ if size > header.length => Err(Error::damaged(
                "section table",
                format!("{} stray bytes follow it", size - header.length),
            )),
            _ => Ok(header),
        }
    }

    /// The section table, which ends the file.
    pub fn entries(&self, file: &[u8]) -> Result<Vec<Entry>> {
        let count = self.section_count as usize;
        if count > limits::SECTIONS || HEADER_SIZE + count * ENTRY_SIZE > file.len() {
            return Err(Error::Invalid(format!("the header claims {count} sections, which is too many")));
        }
        let table = &file[file.len() - count * ENTRY_SIZE..];
        if xxh3_64(table) != self.table_checksum {
            return Err(Error::damaged("section table", "the checksum does not match"));
        }
        table.as_chunks().0.iter().map(Entry::parse).collect()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut fields = Vec::with_capacity(HEADER_SIZE - CHECKED);
        fields.put_u32_le(self.version);
        fields.put_u32_le(self.section_count);
        fields.put_u64_le(self.length);
        fields.put_u64_le(self.table_checksum);
        put_padded(&mut fields, &self.writer, WRITER_SIZE);
        [MAGIC.as_slice(), &xxh3_64(&fields).to_le_bytes(), &fields].concat()
    }
}

/// The version in a header whose checksum matches.
pub fn stated_version(file: &[u8]) -> Option<u32> {
    let mut rest = file.first_chunk::<HEADER_SIZE>()?.strip_prefix(MAGIC)?;
    (rest.get_u64_le() == xxh3_64(rest)).then(|| rest.get_u32_le())
}

pub struct Entry {
    pub name: String,
    /// Whether a reader that does not know the section must refuse the file.
    pub required: bool,
    pub offset: u64,
    /// The length of the contents, without the checksums that follow them.
    pub length: u64,
    pub seed: u64,
}

impl Entry {
    fn parse(bytes: &[u8; ENTRY_SIZE]) -> Result<Self> {
        let (name, mut rest) = bytes.split_at(NAME_SIZE);
        let name = String::from_utf8_lossy(unpadded(name)).into_owned();
        check_name(&name)?;
        Ok(Self {
            name,
            required: rest.get_u64_le() & REQUIRED != 0,
            offset: rest.get_u64_le(),
            length: rest.get_u64_le(),
            seed: rest.get_u64_le(),
        })
    }

    pub fn put(&self, table: &mut Vec<u8>) {
        put_padded(table, &self.name, NAME_SIZE);
        for field in [if self.required { REQUIRED } else { 0 }, self.offset, self.length, self.seed] {
            table.put_u64_le(field);
        }
    }

    /// Blobs have checksums of their own, so their sections have none.
    pub fn holds_blobs(&self) -> bool {
        BLOB_SECTIONS.iter().any(|kind| kind.name() == self.name)
    }

    /// Where the section ends, after its checksums; saturating.
    pub fn end(&self) -> u64 {
        let checksums = if self.holds_blobs() { 0 } else { pages::checksums_size(self.length) };
        self.offset.saturating_add(self.length).saturating_add(checksums)
    }
}

pub fn check_name(name: &str) -> Result<()> {
    if (1..=NAME_SIZE).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(Error::Invalid(format!("{name:?} is not a section's name")))
}

fn unpadded(field: &[u8]) -> &[u8] {
    &field[..field.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

fn put_padded(out: &mut Vec<u8>, text: &str, size: usize) {
    out.extend(text.bytes().chain(std::iter::repeat(0)).take(size));
}
