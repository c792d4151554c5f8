//! `mxray info`.

use crate::command::{
    failure::{Failure, Result, Status},
    library::context,
    listing::{self, Fault},
    opening::OpenFlags,
    output::{self, Format},
};
use mxray::{Category, Compared, Content, Context, FileKind, Fit, Model};
use mxray_inspector::report::{self, Listed, Subject};
use std::path::{Path, PathBuf};

const AFTER_HELP: &str = "\
A model is read but not compiled. Code is not checked: `mxray verify` does that. With --onnx each
program's weights are compared with the model's, and its status is ok, stale or foreign.

Examples:
  mxray info model.mxray
  mxray info ~/.cache/migraphx --onnx model.onnx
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
    let (model, entries) = (model(&flags)?, listing::entries(paths));
    let (mut lines, mut worst) = (Vec::new(), Status::Done);
    let list = |subject: &Subject, _: &[_]| {
        Ok((Listed::of(subject)?, misfit(subject).map_or(Status::Done, |it| it.status)))
    };
    listing::each(
        &entries,
        |context, entry| examine(context, &entry.path, &flags, model.as_ref(), list),
        |entry, outcome| {
            let (line, status) = outcome.unwrap_or_else(|fault| (fault.line(), fault.failure.status));
            lines.push(line);
            worst = if entry.is_named { worst.max(status) } else { worst };
        },
    );
    if lines.is_empty() {
        output::notice("there are no files there");
    }
    format.print(|printer| report::list(printer, lines))?;
    if worst == Status::Done {
        return Ok(());
    }
    output::error(if model.is_some() {
        "not every file could be read with this model"
    } else {
        "not every file could be read"
    });
    Err(Failure::silent(worst))
}

/// Prints all about one file. In JSON, one that cannot be read has a line too.
pub fn describe(path: &Path, flags: &OpenFlags, format: Format) -> Result {
    let print = |subject: &Subject, notices: &[String]| {
        notices.iter().for_each(output::notice);
        if subject.comparison.is_some_and(|comparison| comparison.fit == Fit::Stale) {
            output::notice("the program is stale; `mxray verify` with the same arguments lists the weights");
        }
        format.print(|printer| report::describe(printer, subject))?;
        Ok(misfit(subject))
    };
    match examine(&context(), path, flags, model(flags)?.as_ref(), print) {
        Ok(misfit) => misfit.map_or(Ok(()), |failure| Err(failure.about(path))),
        Err(fault) if !matches!(fault.failure.status, Status::Invalid | Status::Unsupported) => {
            Err(fault.failure)
        }
        Err(fault) => {
            if format.json {
                // The file's status counts for more than a closed pipe's.
                let _ = format.print(|printer| report::list(printer, [fault.line()]));
            }
            Err(fault.failure.about(path))
        }
    }
}

fn model(flags: &OpenFlags) -> Result<Option<Model>> {
    Ok(flags.onnx.as_ref().map(|path| context().model(path)).transpose()?)
}

/// Another model's file fails, as with every command that attaches a model.
fn misfit(subject: &Subject) -> Option<Failure> {
    let foreign = subject.comparison.filter(|comparison| comparison.fit == Fit::Foreign);
    foreign.map(|comparison| Failure::new(Category::Invalid, &comparison.reason))
}

/// Lends `look` a file's program or, for a model, its source graph, with the notices of comparing it.
fn examine<T>(
    context: &Context,
    path: &Path,
    flags: &OpenFlags,
    model: Option<&Model>,
    look: impl FnOnce(&Subject, &[String]) -> Result<T>,
) -> Result<T, Box<Fault>> {
    listing::examine(path, |source| {
        // A text has its shapes and constants.
        let is_text = source.content() == Content::File(FileKind::Text);
        let mut options = if is_text { Default::default() } else { flags.options(source)? };
        options.model = None;
        let mut opened = context.read(source, &options)?;
        if !opened.program().facts().variables.is_empty() {
            opened = flags.narrow(opened)?;
        }
        let compared = model.map(|model| context.compare(&opened, model)).transpose()?.flatten();
        let (opened, comparison, notices) = match &compared {
            Some(Compared { opened, comparison, notices, .. }) => (opened, Some(comparison), &notices[..]),
            None => (&opened, None, &[][..]),
        };
        let inspector = opened.inspector();
        let mut subject = Subject::new(opened.file(), opened.content(), &inspector);
        (subject.comparison, subject.partition) = (comparison, opened.partition());
        look(&subject, notices)
    })
}
