//! Bulk data, left untouched until it is asked for.

use super::{attribute::Attributes, ids::BlobId};
use crate::{Bytes, Error, Result, files::Batches};
use std::{fmt, sync::Arc};
use xxhash_rust::xxh3::Xxh3;

/// A weight, a code object or an attachment. Cloning one copies no data.
#[derive(Clone)]
pub struct Blob {
    source: Arc<dyn BlobSource>,
    known: Known,
}

/// What is known of a blob without reading it.
#[derive(Clone)]
enum Known {
    Nothing,
    /// Its hash, which a file has on record and reading checks.
    Hash(u128),
    /// How a parsed text pointed to it, so that it is printed the same way.
    Reference(Arc<Reference>),
    /// A parsed text left it out.
    Elided,
    /// Its hash and what is said of its values, which is all that is left of it.
    Absent(u128, Arc<Attributes>),
}

/// A blob of another program file.
pub(crate) struct Reference {
    pub file: Arc<NamedFile>,
    pub id: BlobId,
}

/// A program file, as a text names it.
pub(crate) struct NamedFile {
    pub name: String,
    /// The build that it must hold; empty if any will do.
    pub build_id: String,
}

/// A constant of this size that the text neither holds nor points to.
struct Elided(u64);

/// A weight of this size that was removed from its program.
struct Absent(u64);

/// Somewhere that a blob's bytes can be had from.
pub trait BlobSource: Send + Sync {
    /// The number of bytes, known without reading them.
    fn size(&self) -> u64;
    /// The bytes that it takes where it is kept, if it is encoded there.
    fn stored_size(&self) -> u64 {
        self.size()
    }
    /// The bytes, checked and decoded.
    fn bytes(&self) -> Result<Bytes>;
    /// The same bytes, in as many pieces as it takes not to copy them.
    fn pieces(&self) -> Result<Vec<Bytes>> {
        Ok(vec![self.bytes()?])
    }
    /// The same pieces, each decoded only when it is asked for. An error takes the place of the
    /// last one at the latest.
    fn stream(&self) -> Result<Box<dyn Iterator<Item = Result<Bytes>> + Send>> {
        Ok(Box::new(self.pieces()?.into_iter().map(Ok)))
    }
}

impl Blob {
    /// A blob that is read from `source` on demand.
    pub fn new(source: impl BlobSource + 'static) -> Self {
        Self { source: Arc::new(source), known: Known::Nothing }
    }

    pub(crate) fn with_hash(self, hash: u128) -> Self {
        Self { known: Known::Hash(hash), ..self }
    }

    pub(crate) fn with_reference(self, reference: Reference) -> Self {
        Self { known: Known::Reference(Arc::new(reference)), ..self }
    }

    pub(crate) fn elided(size: u64) -> Self {
        Self { source: Arc::new(Elided(size)), known: Known::Elided }
    }

    pub(crate) fn absent(size: u64, hash: u128, statistics: Attributes) -> Self {
        Self { source: Arc::new(Absent(size)), known: Known::Absent(hash, statistics.into()) }
    }

    /// The statistics that stand for a weight that was removed; `None` if its bytes can be read.
    pub fn absence(&self) -> Option<&Attributes> {
        if let Known::Absent(_, statistics) = &self.known { Some(statistics) } else { None }
    }

    pub(crate) fn reference(&self) -> Option<&Reference> {
        if let Known::Reference(reference) = &self.known { Some(reference) } else { None }
    }

    pub(crate) fn is_elided(&self) -> bool {
        matches!(self.known, Known::Elided)
    }

    /// The number of bytes, known without reading them.
    pub fn size(&self) -> u64 {
        self.source.size()
    }

    /// The bytes that it takes in a MIGraphX file, which may write each as a number.
    pub fn stored_size(&self) -> u64 {
        self.source.stored_size()
    }

    /// The bytes, checked and decoded. Raw data is borrowed from its mapping.
    pub fn bytes(&self) -> Result<Bytes> {
        self.source.bytes()
    }

    /// The same bytes, in as many pieces as it takes not to copy them.
    pub fn pieces(&self) -> Result<Vec<Bytes>> {
        self.source.pieces()
    }

    /// The same bytes in bounded memory, in batches of 16 MiB and a shorter last one. Damage may be
    /// found as late as that one, so what has been seen is good only if no error follows.
    pub fn batches(&self) -> Result<impl Iterator<Item = Result<Bytes>> + Send + use<>> {
        Ok(Batches::new(self.source.stream()?))
    }

    /// The same blob, which remembers its [`hash`](Self::hash).
    pub fn hashed(self) -> Result<Self> {
        Ok(if matches!(self.known, Known::Nothing) { self.clone().with_hash(self.hash()?) } else { self })
    }

    /// The XXH3-128 hash of its bytes. A file has it on record; otherwise the blob is read.
    pub fn hash(&self) -> Result<u128> {
        if let Known::Hash(hash) | Known::Absent(hash, _) = self.known {
            return Ok(hash);
        }
        let mut hasher = Xxh3::new();
        self.batches()?.try_for_each(|batch| batch.map(|batch| hasher.update(&batch)))?;
        Ok(hasher.digest128())
    }
}

impl BlobSource for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn bytes(&self) -> Result<Bytes> {
        Ok(self.clone())
    }
}

impl BlobSource for Elided {
    fn size(&self) -> u64 {
        self.0
    }

    fn bytes(&self) -> Result<Bytes> {
        Err(Error::Invalid("a constant is `elided`; compile the model to a file, and dump that file".into()))
    }
}

impl BlobSource for Absent {
    fn size(&self) -> u64 {
        self.0
    }

    fn bytes(&self) -> Result<Bytes> {
        Err(Error::WithoutWeights)
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blob({} bytes)", self.size())
    }
}
