//! Writing a program file, for the commands that make one.

use crate::{failure::Result, progress};
use mxray_format::{BlobId, Draft, Program, WriteOptions};
use std::path::{Path, PathBuf};

/// Where a changed copy of `FILE` goes.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Destination {
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Replace FILE. It stays as it is until the new one is complete
    #[arg(long)]
    pub in_place: bool,
}

impl Destination {
    pub fn path<'a>(&'a self, input: &'a Path) -> Option<&'a Path> {
        self.output.as_deref().or(self.in_place.then_some(input))
    }

    /// Whether the output is `input` itself, under whatever name.
    pub fn replaces(&self, input: &Path) -> bool {
        self.path(input).is_some_and(|output| is_same_file(output, input))
    }
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// Writes `draft` to `path`, whole or not at all, and gives the file's length.
pub fn save(draft: &Draft, path: &Path, compress: bool) -> Result<u64> {
    Ok(progress::during("writing", |progress| {
        let advance = |done, total| progress.advance(done, total);
        draft.save(path, &WriteOptions { compress, progress: Some(&advance) })
    })?)
}

/// Whether a program's file was written with `--compress`.
pub fn is_compressed(program: &Program) -> Result<bool> {
    for blob in (0..program.blob_count()).map(BlobId) {
        if program.blob_storage(blob)?.is_some_and(|storage| storage.compressed) {
            return Ok(true);
        }
    }
    Ok(false)
}
