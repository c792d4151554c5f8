//! `mxray info`.

use crate::{
    failure::{Failure, Result, Status},
    opening::{Mapped, OpenFlags},
    output::Format,
    progress,
};
use mxray_format::{FileKind, Program};
use mxray_inspector::{
    Inspector,
    query::FileInfo,
    report::{self, Listed},
};
use std::path::{Path, PathBuf};

const AFTER_HELP: &str = "\
A model is read but not compiled. Weights and code are not checked: `mxray verify` does that.

Examples:
  mxray info model.mxray
  mxray info ~/.cache/migraphx
  mxray info cache --json | jq -r 'select(.status == \"damaged\") | .path'

A bad file does not stop a list. The exit status is then 3 or 4 only if it was named, not just in a folder.";

/// Describe a file, or list several or a folder of them
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// Programs, models, or folders to search
    #[arg(value_name = "FILE|DIR", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    flags: OpenFlags,
}

pub fn run(Options { paths, format, flags }: Options) -> Result {
    if let [path] = &paths[..]
        && !path.is_dir()
    {
        return describe(path, &flags, format);
    }
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(files_under(&path)?.into_iter().map(|file| (file, false)));
        } else {
            files.push((path, true));
        }
    }
    let (mut lines, mut worst) = (Vec::new(), Status::Done);
    progress::during("reading", |progress| {
        for (done, (path, is_named)) in (0..).zip(&files) {
            progress.advance(done, files.len() as u64);
            let (line, status) = list(path, &flags);
            lines.push(line);
            worst = if *is_named { worst.max(status) } else { worst };
        }
    });
    if lines.is_empty() {
        crate::output::notice("there are no files there");
    }
    format.print(|printer| report::list(printer, lines))?;
    if worst == Status::Done { Ok(()) } else { Err(Failure::new(worst, "not every file could be read")) }
}

/// Prints all about one file.
pub fn describe(path: &Path, flags: &OpenFlags, format: Format) -> Result {
    let mut mapped = Mapped::open(path)?;
    let inspector = Inspector::new(read(&mut mapped, flags).map_err(|failure| failure.about(path))?);
    format.print(|printer| report::info(printer, &mapped.file, &inspector))
}

/// A file's program or, for a model, its source graph.
fn read(mapped: &mut Mapped, flags: &OpenFlags) -> Result<Program> {
    flags.stored_program(mapped)?.map_or_else(|| mapped.uncompiled(&flags.compile), Ok)
}

fn list(path: &Path, flags: &OpenFlags) -> (Listed, Status) {
    let faulty = |file: &FileInfo, word, failure: Failure| {
        let reason =
            failure.message.strip_prefix(&format!("{}: ", path.display())).unwrap_or(&failure.message);
        (Listed::faulty(file, word, reason), failure.status)
    };
    let mut mapped = match Mapped::open(path) {
        Ok(mapped) => mapped,
        Err(failure) => {
            let file = FileInfo::new(path, &[]);
            return faulty(&file, "unreadable", failure);
        }
    };
    let line = read(&mut mapped, flags)
        .and_then(|program| Ok(Listed::sound(&mapped.file, &Inspector::new(program))?));
    match (line, &mapped.file) {
        (Ok(line), _) => (line, Status::Done),
        (Err(failure), file) if failure.status == Status::Unsupported => faulty(file, "unsupported", failure),
        // An empty file is what a killed writer leaves.
        (Err(failure), file) if file.kind == FileKind::Other && file.bytes > 0 => {
            faulty(file, "unknown", failure)
        }
        (Err(failure), file) => faulty(file, "damaged", failure),
    }
}

/// The files in a folder and those inside it, by name. Links to folders are not followed, and pipes
/// and devices, which could block, are left out.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(inner) = pending.pop() {
        let entries = match inner.read_dir() {
            Ok(entries) => entries,
            Err(source) => {
                let failure = Failure::from(mxray_format::Error::Read { path: inner.clone(), source });
                if inner == folder {
                    return Err(failure);
                }
                crate::output::notice(failure.message);
                continue;
            }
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
    Ok(files)
}
