//! `mxray size`.

use crate::{
    failure::Result,
    library::WORDING,
    opening::Input,
    output::{self, Format, Top},
};
use mxray_format::{Program, WriteOptions};
use mxray_inspector::{Inspector, report};
use std::io::{BufWriter, Write};

const AFTER_HELP: &str = "\
For a model, the sizes are those of the file that `compile` would write.

Examples:
  mxray size model.mxray
  mxray size cached.mxr --json | jq .waste";

/// Tell where a file's bytes go, which constants waste them, and how scratch memory is used
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    #[command(flatten)]
    top: Top,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

pub fn run(options: Options) -> Result {
    options.input.read(|opened| {
        let content = opened.opened.content();
        if content.is_printed() {
            output::notice("a print holds no weights and no code, so all its bytes count as the program");
        }
        let inspector = if content.holds_program() {
            opened.inspector.clone()
        } else {
            Inspector::new(as_file(opened.inspector.program())?).with_wording(WORDING)
        };

        let size = inspector.size(opened.length())?;
        options.format.print(|printer| report::size(printer, &inspector, &size, options.top.rows()))?;
        output::symbol_caveat([&inspector])
    })
}

/// The program in a temporary file, since its weights need not fit in memory.
fn as_file(program: &Program) -> Result<Program> {
    let mut out = BufWriter::new(tempfile::NamedTempFile::new()?);
    program.to_builder()?.write(&mut out, &WriteOptions::default())?;
    out.flush()?;
    Ok(Program::open(out.get_ref())?)
}
