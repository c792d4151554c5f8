//! `mxray info`.

use crate::{
    failure::{Failure, Result, Status},
    library::context,
    opening::OpenFlags,
    output::Format,
    progress,
};
use mxray::{Content, FileKind, OpenOptions, Opened};
use mxray_inspector::{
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

const UNKNOWN: Content = Content::File(FileKind::Other);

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
            files.extend(files_under(&path).into_iter().map(|file| (file == path, file)));
        } else {
            files.push((true, path));
        }
    }
    let (mut lines, mut worst) = (Vec::new(), Status::Done);
    progress::during("reading", |progress| {
        for (done, (is_named, path)) in (0..).zip(&files) {
            progress.advance(done, files.len() as u64);
            let (line, status) = match examine(path, &flags, |it| {
                Ok(Listed::sound_as(it.file(), it.content(), &it.inspector())?)
            }) {
                Ok(line) => (line, Status::Done),
                Err(fault) => (fault.line(), fault.failure.status),
            };
            lines.push(line);
            worst = if *is_named { worst.max(status) } else { worst };
        }
    });
    if lines.is_empty() {
        crate::output::notice("there are no files there");
    }
    format.print(|printer| report::list(printer, lines))?;
    if worst == Status::Done {
        return Ok(());
    }
    crate::output::error("not every file could be read");
    Err(Failure::silent(worst))
}

/// Prints all about one file. In JSON, one that cannot be read has a line too.
pub fn describe(path: &Path, flags: &OpenFlags, format: Format) -> Result {
    let print = |opened: &Opened| {
        format.print(|printer| report::info_as(printer, opened.file(), opened.content(), &opened.inspector()))
    };
    examine(path, flags, print).map_err(|fault| {
        if !matches!(fault.failure.status, Status::Invalid | Status::Unsupported) {
            return fault.failure;
        }
        if format.json {
            // The file's status counts for more than a closed pipe's.
            let _ = format.print(|printer| report::list(printer, [fault.line()]));
        }
        fault.failure.about(path)
    })
}

/// A file that cannot be read.
struct Fault {
    file: FileInfo,
    content: Content,
    /// A word for its state.
    state: &'static str,
    failure: Failure,
}

impl Fault {
    fn line(&self) -> Listed {
        let message = match &self.failure.error {
            Some(error) if error.path() == Some(&self.file.path) => error.reason().into(),
            Some(error) => error.to_string(),
            None => String::new(),
        };
        Listed::faulty_as(&self.file, self.content, self.state, &message)
    }
}

/// Lends `look` a file's program or, for a model, its source graph.
fn examine<T>(
    path: &Path,
    flags: &OpenFlags,
    look: impl FnOnce(&Opened) -> Result<T>,
) -> Result<T, Box<Fault>> {
    let unreadable = |failure| {
        Box::new(Fault { file: FileInfo::new(path, &[]), content: UNKNOWN, state: "unreadable", failure })
    };
    if path.is_dir()
        && let Err(source) = path.read_dir()
    {
        return Err(unreadable(mxray_format::Error::Read { path: path.into(), source }.into()));
    }
    let mut source = context().identify(path).map_err(|error| unreadable(error.into()))?;
    // A text has its shapes and constants.
    let is_text = source.content() == Content::File(FileKind::Text) && flags.onnx.is_none();
    let options = if is_text { Ok(OpenOptions::default()) } else { flags.options(&source) };
    let opened = options.and_then(|options| Ok(context().read(&mut source, &options)?));
    opened.and_then(|opened| look(&opened)).map_err(|failure| {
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

/// The files in a folder and those inside it, by name, with the folders that cannot be read. Links to
/// folders are not followed, and pipes and devices, which could block, are left out.
fn files_under(folder: &Path) -> Vec<PathBuf> {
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
