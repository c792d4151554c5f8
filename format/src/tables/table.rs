//! A table: the rkyv archive of a `Vec` of records of fixed-width integers.

use crate::section::Pages;
use crate::{Bytes, Error, Result, limits};
use rkyv::api::{high::HighSerializer, low, low::LowDeserializer, low::LowValidator};
use rkyv::{Archive, Deserialize, Serialize, bytecheck::CheckBytes, rancor::Failure};
use rkyv::{ser::allocator::ArenaHandle, util::AlignedVec, vec::ArchivedVec};
use std::ops::Range;

/// The archive's root, after the records: an offset back to the first, and their number.
const ROOT_SIZE: usize = 8;

/// Declares records, each with the size that `SPEC.md` gives it.
macro_rules! records {
    ($($name:ident, $size:literal bytes { $($(#[$doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        const _: () = assert!(size_of::<rkyv::Archived<$name>>() == $size);
    )*};
}
pub(super) use records;

/// What a table can hold.
pub trait Record: Copy + Default {
    const SIZE: usize;
    /// The record that fills `bytes`.
    fn read(bytes: &[u8]) -> Option<Self>;
    /// Whether `bytes` are an archive that is all records and root.
    fn is_archive(bytes: &[u8]) -> bool;
    /// The table of these records; no bytes at all if there are none.
    #[allow(clippy::ptr_arg, reason = "a slice has no archive")]
    fn archive(name: &str, records: &Vec<Self>) -> Result<Bytes>;
}

impl<R> Record for R
where
    R: Copy + Default + Archive + for<'a> Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Failure>>,
    R::Archived: for<'a> CheckBytes<LowValidator<'a, Failure>> + Deserialize<R, LowDeserializer<Failure>>,
{
    const SIZE: usize = size_of::<R::Archived>();

    fn read(bytes: &[u8]) -> Option<Self> {
        low::deserialize::<R, Failure>(low::access::<R::Archived, Failure>(bytes).ok()?).ok()
    }

    fn is_archive(bytes: &[u8]) -> bool {
        let records = low::access::<ArchivedVec<R::Archived>, Failure>(bytes);
        records.is_ok_and(|records| records.len() == (bytes.len() - ROOT_SIZE) / Self::SIZE)
    }

    fn archive(name: &str, records: &Vec<Self>) -> Result<Bytes> {
        let size = records.len() * Self::SIZE + ROOT_SIZE;
        if records.is_empty() {
            return Ok(Bytes::new());
        } else if size > limits::TABLE_BYTES {
            return Err(too_large(name));
        }
        let archive = rkyv::api::high::to_bytes_in::<_, Failure>(records, AlignedVec::with_capacity(size));
        archive.map(Bytes::from_owner).map_err(|_| too_large(name))
    }
}

pub fn too_large(name: &str) -> Error {
    Error::Invalid(format!("section {name} is larger than the limit of {} bytes", limits::TABLE_BYTES))
}

/// Records of type `R`, perhaps stored as an older type. Only the ones asked for are looked at.
pub struct Table<R> {
    pages: Pages,
    count: u32,
    size: usize,
    read: fn(&[u8]) -> Option<R>,
    is_archive: fn(&[u8]) -> bool,
}

impl<R: Default> Table<R> {
    pub fn new<Stored: Record + Into<R>>(pages: Pages) -> Result<Self> {
        let count = pages.size().saturating_sub(ROOT_SIZE) / Stored::SIZE;
        if pages.size() > limits::TABLE_BYTES {
            return Err(too_large(pages.name()));
        } else if pages.size() != 0 && pages.size() != count * Stored::SIZE + ROOT_SIZE {
            return Err(Error::Invalid(format!("section {} does not hold whole records", pages.name())));
        }
        let read = |bytes: &[u8]| Stored::read(bytes).map(Into::into);
        Ok(Self { pages, count: count as u32, size: Stored::SIZE, read, is_archive: Stored::is_archive })
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn get(&self, index: u32) -> Result<R> {
        (self.read)(self.bytes(index..index.saturating_add(1))?).ok_or_else(|| self.malformed())
    }

    /// A record after the one before it, whose lists end where its own start.
    pub fn with_previous(&self, index: u32) -> Result<(R, R)> {
        let record = self.get(index)?;
        Ok((if index == 0 { R::default() } else { self.get(index - 1)? }, record))
    }

    /// A run of records, each converted.
    pub fn list<T>(&self, range: Range<u32>, mut convert: impl FnMut(R) -> Result<T>) -> Result<Vec<T>> {
        let records = self.bytes(range)?.chunks_exact(self.size);
        let mut list = Vec::with_capacity(records.len());
        for bytes in records {
            list.push(convert((self.read)(bytes).ok_or_else(|| self.malformed())?)?);
        }
        Ok(list)
    }

    /// Has rkyv validate the whole archive, root included.
    pub fn validate(&self) -> Result<()> {
        let bytes = self.pages.all()?;
        if bytes.is_empty() || (self.is_archive)(bytes) { Ok(()) } else { Err(self.malformed()) }
    }

    fn bytes(&self, Range { start, end }: Range<u32>) -> Result<&[u8]> {
        if start > end || end > self.count {
            let (name, count) = (self.pages.name(), self.count);
            return Err(Error::Invalid(format!("section {name} has {count} records, not {start} to {end}")));
        }
        self.pages.get(start as usize * self.size..end as usize * self.size)
    }

    fn malformed(&self) -> Error {
        Error::Invalid(format!("section {} is not an archive of records", self.pages.name()))
    }
}
