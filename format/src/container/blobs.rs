//! Blobs as they lie in a file.

use super::{Container, planes};
use crate::files::{BATCH_SIZE, release, room_for, scan};
use crate::model::{Blob, BlobId, BlobSource};
use crate::section::SectionKind;
use crate::tables::{v1, v3};
use crate::{Bytes, Error, Result, limits};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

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

/// A blob whose record makes sense, but whose bytes have not been looked at.
#[derive(Clone)]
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
            v3::ABSENT if self.layout.version < 3 => invalid("is absent, which needs format version 3"),
            v3::ABSENT if [record.offset, record.stored_size, record.checksum] != [0; 3] => {
                invalid("is absent, but has a place in the file")
            }
            v3::ABSENT if record.size > limits::ABSENT_BYTES => invalid("is larger than any file"),
            v3::ABSENT => Ok(StoredBlob { id, record, section, stored }),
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
        blobs.retain(|blob| !blob.is_absent());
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
            compressed: self.record.planes != 0 && !self.is_absent(),
        }
    }

    pub fn into_blob(self) -> Blob {
        let hash = self.hash();
        Blob::new(self).with_hash(hash)
    }

    pub fn is_absent(&self) -> bool {
        self.record.planes == v3::ABSENT
    }

    pub fn hash(&self) -> u128 {
        u128::from(self.record.hash_high) << 64 | u128::from(self.record.hash_low)
    }

    /// Decodes and checks the blob in bounded memory. What `each` has seen is good only on success.
    fn check(&self, each: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.clone().into_blob().batches()?.try_for_each(|batch| batch.map(|batch| each(&batch)))
    }

    /// The next `size` bytes, from the start of `rest`, which moves on.
    fn decode(&self, rest: &mut Bytes, size: usize, is_last: bool) -> Result<Bytes> {
        if self.record.planes == 0 {
            return Ok(rest.split_to(size));
        }
        let (mut batch, mut after) = (room_for(size as u64)?, &rest[..]);
        batch.resize(size, 0);
        let agrees = planes::decode(&mut after, self.record.planes as usize, &mut batch)?;
        if !agrees || is_last && after.iter().any(|&byte| byte != 0) {
            return Err(Error::Invalid(format!(
                "blob {} does not decompress to its {} bytes",
                self.id,
                self.size()
            )));
        }
        let used = rest.len() - after.len();
        release(&rest.split_to(used));
        Ok(batch.into())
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
        let mut bytes = room_for(self.size())?;
        self.check(&mut |batch| bytes.extend_from_slice(batch))?;
        Ok(bytes.into())
    }

    /// Unlike `bytes`, this leaves little of a raw blob resident.
    fn pieces(&self) -> Result<Vec<Bytes>> {
        match self.record.planes {
            0 => self.check(&mut |_| {}).map(|()| vec![self.stored.clone()]),
            _ => Ok(vec![self.bytes()?]),
        }
    }

    fn stream(&self) -> Result<Box<dyn Iterator<Item = Result<Bytes>> + Send>> {
        if self.record.planes != 0 {
            let mut hasher = Xxh3::new();
            scan(&self.stored, |stretch| hasher.update(stretch));
            if hasher.digest() != self.record.checksum {
                return Err(self.damaged());
            }
        }
        let (blob, mut rest, mut hasher) = (self.clone(), self.stored.clone(), Xxh3::new());
        // An empty blob has one batch too, in which its hash is checked.
        Ok(Box::new((0..self.size().max(1)).step_by(BATCH_SIZE).map(move |start| {
            let left = blob.size() - start;
            let is_last = left <= BATCH_SIZE as u64;
            let batch = blob.decode(&mut rest, left.min(BATCH_SIZE as u64) as usize, is_last)?;
            hasher.update(&batch);
            if is_last && hasher.digest128() != blob.hash() { Err(blob.damaged()) } else { Ok(batch) }
        })))
    }
}
