//! A section's contents, checked a page at a time so that a lookup costs the same in any file.

use crate::{Bytes, Error, Result};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const PAGE_SIZE: usize = 4096;

/// The one door to a section's bytes: none comes out unchecked.
pub struct Pages {
    name: String,
    contents: Bytes,
    checksums: Bytes,
    seed: u64,
    /// For each page, whether it has passed. Empty for contents that never were in a file.
    passed: Vec<AtomicBool>,
}

impl Pages {
    pub fn new(name: &str, contents: Bytes, checksums: Bytes, seed: u64) -> Self {
        let passed = contents.chunks(PAGE_SIZE).map(|_| AtomicBool::new(false)).collect();
        Self { name: name.to_owned(), contents, checksums, seed, passed }
    }

    /// Contents that were made in memory.
    pub fn trusted(name: &str, contents: Bytes) -> Self {
        Self { name: name.to_owned(), contents, checksums: Bytes::new(), seed: 0, passed: Vec::new() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn size(&self) -> usize {
        self.contents.len()
    }

    pub fn all(&self) -> Result<&[u8]> {
        self.get(0..self.size())
    }

    pub fn get(&self, range: Range<usize>) -> Result<&[u8]> {
        let Some(bytes) = self.contents.get(range.clone()) else {
            return Err(Error::Invalid(format!("a reference leads out of section {}", self.name)));
        };
        for page in range.start / PAGE_SIZE..range.end.div_ceil(PAGE_SIZE).min(self.passed.len()) {
            if !self.passed[page].load(Relaxed) {
                self.check(page)?;
            }
        }
        Ok(bytes)
    }

    #[cold]
    fn check(&self, page: usize) -> Result<()> {
        let (start, end) = (page * PAGE_SIZE, self.size().min((page + 1) * PAGE_SIZE));
        if self.checksums[page * 8..][..8] != checksum(&self.contents[start..end], page, self.seed) {
            let problem = format!("the checksum of its bytes {start} to {end} does not match");
            return Err(Error::damaged(&self.name, problem));
        }
        self.passed[page].store(true, Relaxed);
        Ok(())
    }
}

/// The seed ties a page to its section and its place there.
fn checksum(bytes: &[u8], page: usize, seed: u64) -> [u8; 8] {
    xxh3_64_with_seed(bytes, seed.wrapping_add(page as u64)).to_le_bytes()
}

/// What follows these contents in a file.
pub fn checksums(contents: &[u8], seed: u64) -> Vec<u8> {
    contents.chunks(PAGE_SIZE).enumerate().flat_map(|(page, bytes)| checksum(bytes, page, seed)).collect()
}

pub fn checksums_size(length: u64) -> u64 {
    length.div_ceil(PAGE_SIZE as u64) * 8
}
