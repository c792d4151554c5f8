//! Commands over many files, of which a bad one stops nothing.

use crate::command::{
    failure::{Failure, Result, Status},
    library::{context, side_context},
    progress,
};
use mxray::{Content, Context, FileKind, Source, query::FileInfo};
use mxray_inspector::report::Listed;
use rayon::prelude::*;
use std::path::{Path, PathBuf};

const UNKNOWN: Content = Content::File(FileKind::Other);

/// Each takes its own memory, and more would only wait for the disk.
const AT_ONCE: usize = 4;

pub struct Entry {
    pub path: PathBuf,
    /// Whether the user named it, and not just a folder that holds it.
    pub is_named: bool,
}

/// A file that cannot be read.
pub struct Fault {
    file: FileInfo,
    content: Content,
    /// A word for its state.
    state: &'static str,
    pub failure: Failure,
}

/// The files among some paths, and those under the folders.
pub fn entries(paths: Vec<PathBuf>) -> Vec<Entry> {
    let under = |named: PathBuf| {
        let files = if named.is_dir() { files_under(&named) } else { vec![named.clone()] };
        files.into_iter().map(move |path| Entry { is_named: path == named, path })
    };
    paths.into_iter().flat_map(under).collect()
}

/// The files in a folder and those inside it, by name, with the folders that cannot be read. Links to
/// folders are not followed, and pipes and devices, which could block, are left out.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(inner) = pending.pop() {
        let Ok(entries) = inner.read_dir() else {
            files.push(inner);
            continue;
        };
        for entry in entries.flatten() {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(path);
            } else if path.is_file() || !path.exists() {
                files.push(path);
            }
        }
    }
    files.sort();
    files
}

/// Works on a few files at a time, and hands `take` the outcomes in order.
pub fn each<T: Send>(
    entries: &[Entry],
    work: impl Fn(&Context, &Entry) -> T + Sync,
    mut take: impl FnMut(&Entry, T),
) {
    if let [only] = entries {
        return take(only, work(&context(), only));
    }
    progress::during("reading", |progress| {
        for (done, few) in (0..).step_by(AT_ONCE).zip(entries.chunks(AT_ONCE)) {
            progress.advance(done, entries.len() as u64);
            let outcomes: Vec<_> = few.par_iter().map(|entry| work(&side_context(), entry)).collect();
            few.iter().zip(outcomes).for_each(|(entry, outcome)| take(entry, outcome));
        }
    });
}

/// Lends `look` a file whose kind is known.
pub fn examine<T>(path: &Path, look: impl FnOnce(&mut Source) -> Result<T>) -> Result<T, Box<Fault>> {
    let unreadable = |failure| {
        Box::new(Fault { file: FileInfo::new(path, &[]), content: UNKNOWN, state: "unreadable", failure })
    };
    if path.is_dir()
        && let Err(source) = path.read_dir()
    {
        return Err(unreadable(mxray_format::Error::Read { path: path.into(), source }.into()));
    }
    let mut source = context().identify(path).map_err(|error| unreadable(error.into()))?;
    look(&mut source).map_err(|failure| {
        let (file, content) = (source.file().clone(), source.content());
        let state = match failure.status {
            Status::Unsupported => "unsupported",
            // An empty file is what a killed writer leaves.
            Status::Invalid if content == UNKNOWN && file.bytes > 0 => "unknown",
            Status::Invalid => "damaged",
            _ => "unreadable",
        };
        Box::new(Fault {
            file: FileInfo { version: source.stated_version(), ..file },
            content,
            state,
            failure,
        })
    })
}

impl Fault {
    /// Whether it is no program or model at all.
    pub fn is_unknown(&self) -> bool {
        self.state == "unknown"
    }

    pub fn line(&self) -> Listed {
        let message = match &self.failure.error {
            Some(error) if error.path() == Some(&self.file.path) => error.reason().into(),
            Some(error) => error.to_string(),
            None => String::new(),
        };
        Listed::faulty_as(&self.file, self.content, self.state, &message)
    }
}
