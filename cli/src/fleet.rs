//! What many files cost together.

use crate::{
    context::Context,
    error::{Error, Result},
    open::OpenOptions,
};
use mxray_format::{map_file, model::Blob};
use mxray_inspector::query::{Fleet, Member};
use std::{
    collections::{HashMap, HashSet},
    fs::Metadata,
    path::{Path, PathBuf},
};

impl Context {
    /// Groups files by model, and finds those that are identical and the weights that repeat. Links to one file
    /// count once. A file that cannot be read has the reason, and stops nothing.
    pub fn fleet(&self, paths: &[PathBuf]) -> Fleet {
        let mut seen = HashSet::new();
        let mut files: Vec<_> = paths.iter().map(|path| (path, path.metadata().ok())).collect();
        // So that a file goes by its own name, not by a link's.
        files.sort_by_key(|(path, _)| path.is_symlink());
        files.retain(|(_, metadata)| metadata.as_ref().and_then(identity).is_none_or(|it| seen.insert(it)));
        let files: Vec<_> = files
            .into_iter()
            .map(|(path, it)| (path, it.filter(Metadata::is_file).map_or(0, |it| it.len())))
            .collect();
        let mut lengths = HashMap::<u64, usize>::new();
        files.iter().for_each(|&(_, length)| *lengths.entry(length).or_default() += 1);

        let (mut members, mut firsts) = (Vec::<Member>::new(), HashMap::new());
        let (total, mut done) = (files.iter().map(|file| file.1).sum(), 0);
        self.during("comparing", |progress| {
            for (path, length) in files {
                let hash = (length > 0 && lengths[&length] > 1).then(|| Blob::new(map_file(path)?).hash());
                let first = hash
                    .and_then(|hash| hash.ok())
                    .map(|hash| *firsts.entry((length, hash)).or_insert(members.len()));
                members.push(match first.and_then(|first| members.get(first)) {
                    Some(first) => first.copied_to(path),
                    None => member(path, length)
                        .unwrap_or_else(|error| Member::other(path, length, Some(error.reason()))),
                });
                done += length;
                progress(done, total);
            }
        });
        Fleet::of(members)
    }
}

fn member(path: &Path, length: u64) -> Result<Member, Error> {
    let quiet = Context::new();
    let mut source = quiet.identify(path)?;
    let names_files = quiet.partitions(&source)?.iter().any(|partition| partition.file_name().is_some());
    if !names_files {
        quiet.enter_partition_if_clear(&mut source, &OpenOptions::default())?;
    }
    match quiet.stored(&mut source, &OpenOptions::default())? {
        Some(program) => Ok(Member::program(path, length, &quiet.opened(&source, program).inspector())?),
        None => Ok(Member::other(path, length, None)),
    }
}

#[cfg(unix)]
fn identity(file: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> Option<(u64, u64)> {
    None
}
