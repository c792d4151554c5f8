//! NumPy's `.npz` files: a zip archive with a `.npy` file for each name.

use crate::{Error, Result, arrays, npy};
use mxray_format::{Bytes, model::Array, write_file};
use std::{
    collections::HashSet,
    io::{self, Cursor, Read, Write},
    path::Path,
};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

const SUFFIX: &str = ".npy";

/// Deflate cannot do better, so an archive whose entries claim more than this times its size is damaged.
const MAX_RATIO: u64 = 1032;

/// Whether a file starts as a zip archive does.
pub fn is_npz(file: &[u8]) -> bool {
    file.starts_with(b"PK\x03\x04") || file.starts_with(b"PK\x05\x06")
}

/// The arrays in a file, by name and in its order.
pub fn parse(file: &Bytes) -> Result<Vec<(String, Array)>> {
    let mut archive = Archive::new(file.clone())?;
    let names = Vec::from_iter(archive.names().map(String::from));
    names.into_iter().enumerate().map(|(number, name)| Ok((name, archive.read(number)?))).collect()
}

/// A file whose arrays are read one at a time.
#[derive(Clone, Debug)]
pub(crate) struct Archive {
    zip: ZipArchive<Cursor<Bytes>>,
    /// The name of each array's entry, and its position among all.
    entries: Vec<(String, usize)>,
}

impl Archive {
    pub fn new(file: Bytes) -> Result<Self> {
        let (mut entries, mut allowed) = (Vec::new(), file.len() as u64 * MAX_RATIO);
        let mut zip = ZipArchive::new(Cursor::new(file)).map_err(damaged)?;
        for at in 0..zip.len() {
            let entry = zip.by_index_raw(at).map_err(damaged)?;
            let name = entry.name().map_err(damaged)?.into_owned();
            // Archivers add entries for folders, and macOS some for its own use.
            if !entry.is_dir() && !name.starts_with("__MACOSX/") {
                allowed = allowed
                    .checked_sub(entry.size())
                    .ok_or_else(|| damaged("it claims more data than it can hold"))?;
                entries.push((name, at));
            }
        }
        Ok(Self { zip, entries })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|(name, _)| name.strip_suffix(SUFFIX).unwrap_or(name))
    }

    /// The array with one of those names.
    pub fn read(&mut self, number: usize) -> Result<Array> {
        let (name, at) = &self.entries[number];
        let entry = self.zip.by_index(*at).map_err(damaged)?;
        let (size, mut contents) = (entry.size(), arrays::reserve(entry.size())?);
        entry
            .take(size.saturating_add(1))
            .read_to_end(&mut contents)
            .map_err(|error| damaged(format_args!("{name}: {error}")))?;
        npy::parse(&contents.into()).map_err(|error| match error {
            Error::Data(reason) => Error::Data(format!("{name}: {reason}")),
            Error::Unsupported(reason) => Error::Unsupported(format!("{name}: {reason}")),
            other => other,
        })
    }
}

/// Writes arrays to a file, whole or not at all, as [`npy::write`] does each. Of those with one name the first counts.
pub fn write(arrays: &[(String, Array)], path: &Path) -> Result<()> {
    let mut seen = HashSet::new();
    let distinct = arrays.iter().filter(|(name, _)| seen.insert(name));
    let entries =
        distinct.map(|(name, array)| Ok((name, npy::encode(array)?))).collect::<Result<Vec<_>>>()?;
    Ok(write_file(path, |out| {
        let mut archive = ZipWriter::new_stream(out);
        for (name, parts) in &entries {
            let is_large = parts.iter().map(Bytes::len).sum::<usize>() >= u32::MAX as usize;
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Stored)
                .large_file(is_large);
            archive.start_file(format!("{name}{SUFFIX}"), options).map_err(io::Error::from)?;
            parts.iter().try_for_each(|part| archive.write_all(part))?;
        }
        Ok(archive.finish().map(drop).map_err(io::Error::from)?)
    })?)
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::Data(format!("damaged .npz file: {reason}"))
}
