//! `mxray strip`.

use crate::{
    failure::{Failure, Result},
    library::context,
    opening::Input,
    output,
    saving::Destination,
};
use mxray::{Category, FileKind};
use mxray_inspector::text::bytes;

const AFTER_HELP: &str = "\
The machine code stays byte for byte. So does the build id, which `mxray info` shows: keep the
original, and trace an address from the stripped program there.

Example:
  mxray strip model.mxray -o deploy.mxray";

/// Remove a program's symbols, source graph, history and DWARF
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, mut_group("Destination", |group| group.required(true)))]
pub struct Options {
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    input: Input,
}

pub fn run(Options { destination, input }: Options) -> Result {
    let opened = input.flags.load(&input.file)?;
    let file = opened.file();
    let path = destination.path(&input.file).unwrap_or(&input.file);
    opened.check_rewritable(destination.replaces(&input.file))?;
    let is_named_mxr = path.extension().is_some_and(|extension| extension == "mxr");
    if file.kind != FileKind::Mxray && (destination.replaces(&input.file) || is_named_mxr) {
        return Err(Failure::new(Category::Usage, "a stripped program is a .mxray file; name one with -o"));
    }
    destination.claim(file)?;
    let size = context().strip(opened.program(), path).map_err(|error| error.blame(&input.file))?;
    output::notice(format_args!("wrote {}: {}, from {}", path.display(), bytes(size), bytes(file.bytes)));
    Ok(())
}
