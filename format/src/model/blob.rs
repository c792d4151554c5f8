//! Bulk data, left untouched until it is asked for.

use crate::{Bytes, Result};
use std::{fmt, sync::Arc};

/// A weight, a code object or an attachment. Cloning one copies no data.
#[derive(Clone)]
pub struct Blob(Arc<dyn BlobSource>);

/// Somewhere that a blob's bytes can be had from.
pub trait BlobSource: Send + Sync {
    /// The number of bytes, known without reading them.
    fn size(&self) -> u64;
    /// The bytes, checked and decoded.
    fn bytes(&self) -> Result<Bytes>;
    /// The same bytes, in as many pieces as it takes not to copy them.
    fn pieces(&self) -> Result<Vec<Bytes>> {
        Ok(vec![self.bytes()?])
    }
}

impl Blob {
    /// A blob that is read from `source` on demand.
    pub fn new(source: impl BlobSource + 'static) -> Self {
        Self(Arc::new(source))
    }

    /// The number of bytes, known without reading them.
    pub fn size(&self) -> u64 {
        self.0.size()
    }

    /// The bytes, checked and decoded. Raw data is borrowed from its mapping.
    pub fn bytes(&self) -> Result<Bytes> {
        self.0.bytes()
    }

    /// The same bytes, in as many pieces as it takes not to copy them.
    pub fn pieces(&self) -> Result<Vec<Bytes>> {
        self.0.pieces()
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

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blob({} bytes)", self.size())
    }
}
