//! `mxray size`.

use crate::command::{
    failure::{Failure, Result},
    library::context,
    listing::files_under,
    opening::Input,
    output::{self, Format, Top},
};
use mxray::{Category, report};
use mxray_inspector::text::bytes;

const AFTER_HELP: &str = "\
For a model, the sizes are those of the file that `compile` would write. Of a folder it groups the
files by model, and totals what identical files and repeated weights cost. Nothing is deleted.

Examples:
  mxray size model.mxray --limit 100MB
  mxray size cached.mxr --json | jq .waste
  mxray size ~/.cache/migraphx

The exit status is 1 if the size is past --limit.";

/// Tell where a file's or a folder's bytes go, what wastes them, and how scratch memory is used
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, mut_arg("file", |file| file.value_name("FILE|DIR")))]
pub struct Options {
    /// Fail if it is larger than this: bytes, or such as 100MB or 1.5GiB
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    limit: Option<u64>,
    #[command(flatten)]
    top: Top,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

pub fn run(options: Options) -> Result {
    if options.input.file.is_dir() { folder(&options) } else { file(&options) }
}

fn folder(options: &Options) -> Result {
    let Input { file: folder, flags } = &options.input;
    if flags.onnx.is_some() {
        output::notice("a folder's files are grouped without the model; `mxray info` says which fit it");
    }
    let fleet = context().fleet(&files_under(folder));
    let printed = options.format.print(|printer| report::fleet(printer, &fleet, options.top.rows()));
    options.within_limit(fleet.members().map(|member| member.bytes).sum()).and(printed)
}

fn file(options: &Options) -> Result {
    options.input.read(|view| {
        let (inspector, size) = view.size()?;
        let printed =
            options.format.print(|printer| report::size(printer, &inspector, &size, options.top.rows()));
        options.within_limit(size.total).and(printed)?;
        output::symbol_caveat([&inspector])
    })
}

impl Options {
    /// This counts for more than a closed pipe.
    fn within_limit(&self, size: u64) -> Result {
        let Some(limit) = self.limit.filter(|&limit| size > limit) else { return Ok(()) };
        let (path, excess) = (self.input.file.display(), bytes(size - limit));
        Err(Failure::new(
            Category::NoMatch,
            format!("{path} has {size} bytes, which is {excess} past the limit of {limit}"),
        ))
    }
}
