//! Writing a program file: blobs as they come, then the tables, and the header last.

use super::header::{Entry, HEADER_SIZE, Header, check_name};
use super::{SECTION_ALIGNMENT, planes};
use crate::model::{Blob, BlobId, Builder};
use crate::section::{BLOB_SECTIONS, SectionKind, pages};
use crate::tables::{self, BLOBS, META, Record, Summary, known_section, too_old, v1, v3};
use crate::{Bytes, Error, Result, VERSION, limits, write_file};
use std::collections::HashMap;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::path::Path;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// Blobs from this size on start at a page, so that they can be mapped alone.
const LARGE_BLOB: u64 = 1 << 16;

/// How to write a program file.
#[derive(Clone, Copy, Default)]
pub struct WriteOptions<'a> {
    /// Whether to compress blobs, which then cannot be used straight from the mapping.
    pub compress: bool,
    /// Told now and then how many bytes of the blobs are written, and of how many.
    pub progress: Option<&'a dyn Fn(u64, u64)>,
}

impl Builder {
    /// Writes the program file at `path`, whole or not at all, and returns its length.
    pub fn save(&self, path: &Path, options: &WriteOptions) -> Result<u64> {
        write_file(path, |out| self.write(out, options))
    }

    /// As [`save`](Self::save), in an earlier version of the format. One that has no room for all that the program
    /// holds is refused.
    pub fn save_in_version(&self, version: u32, path: &Path, options: &WriteOptions) -> Result<u64> {
        if !(1..=VERSION).contains(&version) {
            return Err(Error::Unsupported(format!(
                "this mxray writes format versions 1 to {VERSION}, not {version}"
            )));
        } else if version < 3
            && let Some(what) = self.needs_version_3().or(self.has_schedules().then_some("schedules"))
        {
            return Err(too_old(version, what));
        }
        write_file(path, |out| self.write_version(version, out, options))
    }

    /// The program file's bytes.
    pub fn to_bytes(&self, options: &WriteOptions) -> Result<Bytes> {
        let mut out = Cursor::new(Vec::new());
        self.write(&mut out, options)?;
        Ok(out.into_inner().into())
    }

    /// Writes the program file to an empty `out`, a part of one blob at a time, and returns its
    /// length. The same builder always gives the same bytes.
    pub fn write(&self, out: &mut (impl Write + Seek), options: &WriteOptions) -> Result<u64> {
        self.write_version(VERSION, out, options)
    }

    /// Gives the program the build id that writing it would, if it has none.
    pub(crate) fn settle_build_id(&mut self) -> Result<()> {
        if self.facts.build_id.is_empty() {
            let (tables, hashes) =
                (tables::encode(self)?.archive(VERSION)?, self.blobs.iter().map(Blob::hash));
            self.facts.build_id = build_id(&Summary::of(self), &tables, hashes.collect::<Result<Vec<_>>>()?)?;
        }
        Ok(())
    }

    fn write_version(
        &self,
        version: u32,
        out: &mut (impl Write + Seek),
        options: &WriteOptions,
    ) -> Result<u64> {
        let tables = tables::encode(self)?.archive(version)?;
        let mut writer = Writer { out, position: 0, entries: Vec::new() };
        writer.put(&[0; HEADER_SIZE])?;
        let blobs = writer.blobs(self, options)?;

        let mut summary = Summary::of(self);
        if summary.facts.build_id.is_empty() {
            let hashes =
                blobs.iter().map(|blob| u128::from(blob.hash_high) << 64 | u128::from(blob.hash_low));
            summary.facts.build_id = build_id(&summary, &tables, hashes)?;
        }
        let own = [(META, summary.to_bytes()?.into()), (BLOBS, Record::archive(BLOBS, &blobs)?)];
        for (name, contents) in own.iter().chain(&tables).filter(|(_, contents)| !contents.is_empty()) {
            writer.section(name, true, contents)?;
        }
        for extension in &self.extensions {
            let name = &extension.name;
            check_name(name)?;
            if known_section(name, version).is_some()
                || writer.entries.iter().any(|entry| entry.name == *name)
            {
                return Err(Error::Invalid(format!("the name of the optional section {name} is taken")));
            }
            writer.section(name, false, &extension.data)?;
        }
        writer.finish(version)
    }
}

fn build_id(
    summary: &Summary,
    tables: &[(&str, Bytes)],
    blobs: impl IntoIterator<Item = u128>,
) -> Result<String> {
    let mut hasher = Xxh3::new();
    hasher.update(&summary.to_bytes()?);
    tables.iter().for_each(|(_, table)| hasher.update(table));
    blobs.into_iter().for_each(|hash| hasher.update(&hash.to_le_bytes()));
    Ok(format!("{:032x}", hasher.digest128()))
}

struct Writer<'a, W> {
    out: &'a mut W,
    position: u64,
    entries: Vec<Entry>,
}

impl<W: Write + Seek> Writer<'_, W> {
    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.position += bytes.len() as u64;
        self.out.write_all(bytes)
    }

    fn align(&mut self, alignment: u64) -> io::Result<u64> {
        let padding = self.position.next_multiple_of(alignment) - self.position;
        self.position += io::copy(&mut io::repeat(0).take(padding), self.out)?;
        Ok(self.position)
    }

    fn section(&mut self, name: &str, required: bool, contents: &[u8]) -> io::Result<()> {
        let (offset, seed) = (self.align(SECTION_ALIGNMENT)?, xxh3_64(contents));
        self.entries.push(Entry {
            name: name.to_owned(),
            required,
            offset,
            length: contents.len() as u64,
            seed,
        });
        self.put(contents)?;
        self.put(&pages::checksums(contents, seed))
    }

    fn blobs(&mut self, builder: &Builder, options: &WriteOptions) -> Result<Vec<v1::Blob>> {
        let uses = blob_uses(builder);
        let (mut done, total) =
            (0, builder.blobs.iter().map(|blob| blob.size()).fold(0, u64::saturating_add));
        let mut advance = |bytes: u64| {
            done = bytes.saturating_add(done);
            options.progress.inspect(|progress| progress(done, total));
        };
        let mut records = vec![v1::Blob::default(); builder.blobs.len()];
        let mut written = HashMap::new();
        for section in BLOB_SECTIONS {
            let offset = self.align(SECTION_ALIGNMENT)?;
            for (index, &(_, width)) in uses.iter().enumerate().filter(|(_, used)| used.0 == section) {
                let blob = &builder.blobs[index];
                let (hash, size) = (blob.hash()?, blob.size());
                let (hash_low, hash_high) = (hash as u64, (hash >> 64) as u64);
                if blob.absence().is_some() {
                    advance(size);
                    records[index] =
                        v1::Blob { size, hash_low, hash_high, planes: v3::ABSENT, ..Default::default() };
                    continue;
                }
                records[index] = if let Some(&equal) = written.get(&(hash, size)) {
                    advance(size);
                    equal
                } else {
                    let width = if size.is_multiple_of(width as u64) { width } else { 1 };
                    let place = self.blob(blob, options.compress.then_some(width), &mut advance)?;
                    v1::Blob { size, hash_low, hash_high, ..place }
                };
                written.insert((hash, size), records[index]);
            }
            let length = self.position - offset;
            if length > 0 {
                self.entries.push(Entry {
                    name: section.name().to_owned(),
                    required: true,
                    offset,
                    length,
                    seed: 0,
                });
            }
        }
        Ok(records)
    }

    /// Stores one blob: in planes of `width`, unless its first batch shows that this saves too little.
    fn blob(&mut self, blob: &Blob, width: Option<usize>, advance: &mut dyn FnMut(u64)) -> Result<v1::Blob> {
        let (size, mut batches) = (blob.size(), blob.batches()?);
        let Some(first) = batches.next().transpose()? else { return Ok(v1::Blob::default()) };
        let trial = width.map(|width| planes::encode(&first, width)).transpose()?;
        let mut trial = trial.filter(|stored| stored.len() < first.len() - first.len() / 32);
        let batches = std::iter::once(Ok(first)).chain(batches);
        let Some(width) = width.filter(|_| trial.is_some()) else {
            let offset = self.align(if size >= LARGE_BLOB { 4096 } else { 64 })?;
            for batch in batches {
                let batch = batch?;
                self.put(&batch)?;
                advance(batch.len() as u64);
            }
            return Ok(v1::Blob { offset, stored_size: size, ..v1::Blob::default() });
        };
        let (offset, mut hasher) = (self.position, Xxh3::new());
        for batch in batches {
            let batch = batch?;
            let stored = trial.take().map_or_else(|| planes::encode(&batch, width), Ok)?;
            hasher.update(&stored);
            self.put(&stored)?;
            advance(batch.len() as u64);
        }
        // A blob that compresses too well is padded, or readers would take it for a bomb.
        let least = size / limits::COMPRESSION_RATIO;
        let padding = vec![0; least.saturating_sub(self.position - offset) as usize];
        hasher.update(&padding);
        self.put(&padding)?;
        let (stored_size, checksum) = (self.position - offset, hasher.digest());
        Ok(v1::Blob { offset, stored_size, checksum, planes: width as u64, ..v1::Blob::default() })
    }

    fn finish(mut self, version: u32) -> Result<u64> {
        if self.entries.len() > limits::SECTIONS {
            return Err(Error::Invalid(format!("a file holds at most {} sections", limits::SECTIONS)));
        }
        let mut table = Vec::new();
        self.entries.iter().for_each(|entry| entry.put(&mut table));
        self.align(SECTION_ALIGNMENT)?;
        self.put(&table)?;
        let header = Header {
            version,
            section_count: self.entries.len() as u32,
            length: self.position,
            table_checksum: xxh3_64(&table),
            writer: concat!("mxray ", env!("CARGO_PKG_VERSION")).to_owned(),
        };
        self.out.seek(SeekFrom::Start(0))?;
        self.out.write_all(&header.to_bytes())?;
        Ok(self.position)
    }
}

/// For each blob, its section and the width of its elements.
fn blob_uses(builder: &Builder) -> Vec<(SectionKind, usize)> {
    let mut uses = vec![(SectionKind::Weights, 1); builder.blobs.len()];
    let mut note = |blob: BlobId, section, width| {
        if let Some(used) = uses.get_mut(blob.index()) {
            *used = (section, width);
        }
    };
    for attachment in &builder.attachments {
        note(attachment.blob, SectionKind::Attachments, 1);
    }
    for code in builder.kernels.iter().flat_map(|kernel| &kernel.code) {
        note(code.blob, SectionKind::Code, 1);
    }
    for instruction in &builder.instructions {
        if let (Some(blob), Some(result)) = (instruction.data, instruction.results.first()) {
            note(blob, SectionKind::Weights, result.shape.element.bytes() as usize);
        }
    }
    uses
}
