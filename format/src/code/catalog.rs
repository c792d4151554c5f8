//! A code object that is read once, however many of its kernels are asked for.

use super::elf::{Damage, Result};
use super::functions::{Function, Functions};
use super::{lines::LineTable, metadata::KernelMetadata, object::Object, occupancy::Occupancy};
use crate::Bytes;
use std::{fmt, sync::OnceLock};

/// Answers as [`Object`] does, but keeps what it has read. A library's object has thousands of kernels.
pub struct Catalog {
    bytes: Bytes,
    functions: Functions,
    lines: OnceLock<Result<LineTable>>,
}

impl Catalog {
    /// Reads the symbols and the metadata.
    pub fn new(bytes: Bytes) -> Result<Self> {
        let functions = Object::parse(&bytes)?.functions();
        Ok(Self { bytes, functions, lines: OnceLock::new() })
    }

    /// The length of the whole object.
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// The function with this symbol.
    pub fn function(&self, symbol: &str) -> Result<Function<'_>> {
        self.functions.function(&self.bytes, symbol)
    }

    /// What the kernel with this symbol needs. Host code and plain functions do not say.
    pub fn metadata(&self, symbol: &str) -> Result<Option<KernelMetadata>> {
        self.functions.metadata(symbol)
    }

    /// The occupancy of that kernel in workgroups of this size or, without one, of the largest that it allows.
    /// `None` if it does not say what it needs, or if this crate does not know what its GPU has.
    pub fn occupancy(&self, symbol: &str, workgroup_size: Option<u64>) -> Option<Occupancy> {
        self.functions.occupancy(symbol, workgroup_size)
    }

    /// The DWARF line table, which is empty if there is no DWARF.
    pub fn lines(&self) -> Result<&LineTable> {
        self.lines.get_or_init(|| Object::parse(&self.bytes)?.lines()).as_ref().map_err(Damage::clone)
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Catalog({} functions)", self.functions.entries.len())
    }
}
