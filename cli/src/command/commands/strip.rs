//! `mxray strip`.

use crate::command::{
    failure::{Failure, Result},
    library::context,
    opening::Input,
    output,
    saving::Destination,
};
use mxray::{Category, FileKind, StripOptions};
use mxray_inspector::text::bytes;

const AFTER_HELP: &str = "\
The machine code stays byte for byte. So does the build id, which `mxray info` shows: keep the
original, and trace an address from the stripped program there.

Without its weights a program can still be read by every command. Constants of up to 16 elements
stay in it, as do the hash, shape and statistics of the others. --weights brings them back.

Examples:
  mxray strip model.mxray -o deploy.mxray
  mxray strip cache.mxr --onnx model.onnx --only weights -o report.mxray";

/// Remove a program's symbols, source graph, history and DWARF, or its weights
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, mut_group("Destination", |group| group.required(true)))]
pub struct Options {
    #[command(flatten)]
    destination: Destination,
    /// What to remove
    #[arg(long, value_name = "PART,…", value_delimiter = ',', ignore_case = true, default_value = "symbols")]
    only: Vec<Part>,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// With the source graph, history and DWARF
    Symbols,
    /// The values of constants of more than 16 elements
    Weights,
}

pub fn run(Options { destination, only, input }: Options) -> Result {
    let opened = input.flags.load(&input.file)?;
    let file = opened.file();
    let path = destination.path(&input.file).unwrap_or(&input.file);
    opened.check_rewritable(destination.replaces(&input.file))?;
    let is_named_mxr = path.extension().is_some_and(|extension| extension == "mxr");
    if file.kind != FileKind::Mxray && (destination.replaces(&input.file) || is_named_mxr) {
        return Err(Failure::new(Category::Usage, "a stripped program is a .mxray file; name one with -o"));
    }
    destination.claim(file)?;
    let mut parts = StripOptions::default();
    [parts.symbols, parts.weights] = [Part::Symbols, Part::Weights].map(|part| only.contains(&part));
    let size = context().strip(&opened, parts, path).map_err(|error| error.blame(&input.file))?;
    output::notice(format_args!("wrote {}: {}, from {}", path.display(), bytes(size), bytes(file.bytes)));
    Ok(())
}
