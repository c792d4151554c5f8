//! Blobs as they lie in a file.

use super::{Container, SectionKind, planes};
use crate::{BlobId, BlobSource, Bytes, Error, Result, limits};
use crate::{mapping::release, scan, tables::v1};
use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_128};

/// The sections that hold blobs, in the order in which they are written.
pub const BLOB_SECTIONS: [SectionKind; 3] =
    [SectionKind::Code, SectionKind::Attachments, SectionKind::Weights];

/// Where and how a blob is stored in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Storage {
    /// Where it starts in the file. Equal blobs share one place.
    pub offset: u64,
    /// The bytes that it takes there.
    pub size: u64,
    /// Whether it is compressed.
    pub compressed: bool,
}

/// The hash that identifies a blob.
pub fn hash_of(pieces: &[Bytes]) -> u128 {
    let mut hasher = Xxh3::new();
    pieces.iter().for_each(|piece| scan(piece, |stretch| hasher.update(stretch)));
    hasher.digest128()
}

/// A blob whose record makes sense, but whose bytes have not been looked at.
pub struct StoredBlob {
    id: BlobId,
    record: v1::Blob,
    section: SectionKind,
    stored: Bytes,
}

impl Container {
    pub fn blob(&self, id: BlobId, record: v1::Blob) -> Result<StoredBlob> {
        let invalid = |problem: &str| Err(Error::Invalid(format!("blob {id} {problem}")));
        let end = record.offset.saturating_add(record.stored_size);
        let mut holders = self.entries.iter().zip(&self.layout.sections[1..]);
        let holder = holders.find(|(entry, _)| entry.offset <= record.offset && end <= entry.end());
        let (section, stored) = match holder {
            _ if record.stored_size == 0 => (SectionKind::Weights, Bytes::new()),
            Some((entry, section)) if entry.holds_blobs() => (section.kind, self.slice(record.offset, end)),
            _ => return invalid("lies outside the sections that hold blobs"),
        };
        match record.planes {
            0 if record.size != record.stored_size => invalid("is raw, but has two different sizes"),
            0 => Ok(StoredBlob { id, record, section, stored }),
            _ if record.size / limits::COMPRESSION_RATIO > record.stored_size => invalid(&format!(
                "claims to expand from {} to {} bytes; the limit is {} times",
                record.stored_size,
                record.size,
                limits::COMPRESSION_RATIO
            )),
            1 | 2 | 4 | 8 if record.size.is_multiple_of(record.planes) => {
                Ok(StoredBlob { id, record, section, stored })
            }
            planes => invalid(&format!("cannot be split into {planes} planes")),
        }
    }

    /// Checks every byte of the blob sections: a blob's by its hash, and that the others are zero.
    pub fn check_blobs(&self, mut blobs: Vec<StoredBlob>, progress: &dyn Fn(u64, u64)) -> Result<()> {
        blobs.sort_by_key(|blob| blob.record.offset);
        blobs.dedup_by_key(|blob| blob.record);
        for empty in blobs.iter().filter(|blob| blob.stored.is_empty()) {
            empty.check(&mut |_| {})?;
        }
        let (mut done, total) = (0, blobs.iter().map(BlobSource::size).fold(0, u64::saturating_add));
        for entry in self.entries.iter().filter(|entry| entry.holds_blobs()) {
            let mut end = entry.offset;
            for blob in
                blobs.iter().filter(|blob| blob.section.name() == entry.name && !blob.stored.is_empty())
            {
                if blob.record.offset < end {
                    return Err(Error::Invalid(format!("blob {} overlaps another", blob.id)));
                }
                self.check_padding(&entry.name, end, blob.record.offset)?;
                blob.check(&mut |batch| {
                    done += batch.len() as u64;
                    progress(done, total);
                })?;
                end = blob.record.offset + blob.record.stored_size;
            }
            self.check_padding(&entry.name, end, entry.end())?;
        }
        Ok(())
    }
}

impl StoredBlob {
    pub fn storage(&self) -> Storage {
        Storage {
            offset: self.record.offset,
            size: self.record.stored_size,
            compressed: self.record.planes != 0,
        }
    }

    pub fn hash(&self) -> u128 {
        u128::from(self.record.hash_high) << 64 | u128::from(self.record.hash_low)
    }

    /// Decodes and checks the blob in bounded memory. What `each` has seen is good only on success.
    fn check(&self, each: &mut dyn FnMut(&[u8])) -> Result<()> {
        let mut hasher = Xxh3::new();
        let mut take = |batch: &[u8]| {
            hasher.update(batch);
            each(batch);
        };
        match self.record.planes {
            0 => scan(&self.stored, take),
            _ if xxh3_64(&self.stored) != self.record.checksum => return Err(self.damaged()),
            width => self.decode(width as usize, &mut take).ok_or_else(|| {
                Error::Invalid(format!("blob {} does not decompress to its {} bytes", self.id, self.size()))
            })?,
        }
        if hasher.digest128() == self.hash() { Ok(()) } else { Err(self.damaged()) }
    }

    fn decode(&self, width: usize, each: &mut dyn FnMut(&[u8])) -> Option<()> {
        let (mut stored, mut left) = (&self.stored[..], self.size());
        let mut batch = Vec::new();
        while left > 0 {
            batch.resize(left.min(planes::BATCH_SIZE as u64) as usize, 0);
            let before = stored;
            planes::decode(&mut stored, width, &mut batch)?;
            release(&before[..before.len() - stored.len()]);
            each(&batch);
            left -= batch.len() as u64;
        }
        stored.iter().all(|&byte| byte == 0).then_some(())
    }

    fn damaged(&self) -> Error {
        Error::damaged(self.section.name(), format!("the checksum of blob {} does not match", self.id))
    }
}

impl BlobSource for StoredBlob {
    fn size(&self) -> u64 {
        self.record.size
    }

    fn bytes(&self) -> Result<Bytes> {
        if self.record.planes == 0 {
            return if xxh3_128(&self.stored) == self.hash() {
                Ok(self.stored.clone())
            } else {
                Err(self.damaged())
            };
        }
        let mut bytes = Vec::new();
        if !usize::try_from(self.size()).is_ok_and(|size| bytes.try_reserve_exact(size).is_ok()) {
            return Err(Error::Invalid(format!(
                "the {} bytes of blob {} do not fit in memory",
                self.size(),
                self.id
            )));
        }
        self.check(&mut |batch| bytes.extend_from_slice(batch))?;
        Ok(bytes.into())
    }

    /// For streaming: unlike `bytes`, this leaves little of a raw blob resident.
    fn pieces(&self) -> Result<Vec<Bytes>> {
        match self.record.planes {
            0 => self.check(&mut |_| {}).map(|()| vec![self.stored.clone()]),
            _ => Ok(vec![self.bytes()?]),
        }
    }
}
