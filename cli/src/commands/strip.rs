//! `mxray strip`.

use crate::{
    failure::{Failure, Result, Status},
    opening::Input,
    output,
    saving::{self, Destination},
};
use mxray_format::{Blob, Bytes, Draft, FileKind, Program};
use mxray_inspector::text::bytes;
use std::{collections::BTreeMap, path::Path};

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
    let (file, program) = input.flags.load(&input.file)?;
    let path = destination.path(&input.file).unwrap_or(&input.file);
    let is_named_mxr = path.extension().is_some_and(|extension| extension == "mxr");
    if file.kind != FileKind::Mxray && (destination.replaces(&input.file) || is_named_mxr) {
        return Err(Failure::new(Status::Usage, "a stripped program is a .mxray file; name one with -o"));
    }
    destination.claim(&file)?;
    let size = strip(&program, path).map_err(|failure| input.blame(failure))?;
    output::notice(format_args!("wrote {}: {}, from {}", path.display(), bytes(size), bytes(file.bytes)));
    Ok(())
}

fn strip(program: &Program, path: &Path) -> Result<u64> {
    let mut draft = program.to_draft()?;
    draft.strip();
    strip_code_objects(&mut draft)?;
    saving::save(&draft, path, saving::is_compressed(program)?)
}

fn strip_code_objects(draft: &mut Draft) -> Result {
    let objects =
        draft.kernels.iter().flat_map(|kernel| kernel.code.iter().map(|code| (code.blob, &kernel.symbol)));
    for (id, symbol) in objects.collect::<BTreeMap<_, _>>() {
        let blob = &mut draft.blobs[id.index()];
        match mxray_llvm::strip_dwarf(&blob.bytes()?) {
            Ok(stripped) => *blob = Blob::new(Bytes::from(stripped)),
            Err(error) => output::notice(format_args!("kernel {symbol} is kept as it is: {error}")),
        }
    }
    Ok(())
}
