//! `mxray compile`

use crate::command::{
    compiling::CompileFlags,
    failure::{Failure, Result},
    library::context,
    output, saving,
};
use mxray_format::{Category, Program, STANDARD_OUTPUT, inputs, model::Builder, text, write_file};
use std::{
    io::Write,
    path::{Path, PathBuf},
};

const EXAMPLES: &str = "\
Examples:
  mxray compile model.onnx --dim batch_size=1 --arch gfx942 --arch host
  mxray compile model.onnx -O0 --debug-source onnx --arch host -o debug.mxray
  mxray compile case.txt --passes fold,simplify --emit text

Without --arch the target is this machine's GPU or, with none, gfx942 and host.";

/// Compile an ONNX model, or a program in the text form, to a program file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// An ONNX model, or a program in the text form
    model: PathBuf,
    /// Where to write, or - for standard output [default: the model's name with .mxray, here; for text, -]
    #[arg(short, long, value_name = "OUT", value_parser = saving::file())]
    output: Option<PathBuf>,
    /// Store the weights compressed; they then cannot be mapped
    #[arg(long)]
    compress: bool,
    /// What to write
    #[arg(long, value_name = "KIND", value_enum, default_value_t)]
    emit: Emit,
    /// The passes to run in place of the usual: dce, fold, simplify, batchnorm, cse, fuse, memory
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Option<Vec<String>>,
    /// Print the program as it stood after this pass, or after import
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    print_after: Vec<String>,
    #[command(flatten)]
    flags: CompileFlags,
}

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq)]
enum Emit {
    /// A program file
    #[default]
    Program,
    /// The text form, which needs no LLVM
    Text,
}

pub fn run(options: Options) -> Result {
    let destination = options.destination()?;
    let mut settings = options.flags.options()?;
    settings.passes =
        options.passes.as_ref().map(|names| names.iter().filter(|name| !name.is_empty()).cloned().collect());
    let compiled = if options.emit == Emit::Text {
        if options.compress {
            output::notice("a text is not compressed, so --compress is ignored");
        }
        context().compile_without_code(&options.model, &settings)
    } else {
        context().compile(&options.model, &settings)
    }?;
    print_history(&compiled, &options.print_after)?;
    match (options.emit, destination) {
        (Emit::Program, Some(path)) => Ok(context().save(&compiled, &path, options.compress).map(drop)?),
        (_, destination) => {
            let printer = text::Printer::new(
                &Program::build(compiled)?,
                text::Options { complete: true, ..Default::default() },
            );
            match destination {
                Some(path) => Ok(write_file(&path, |out| printer.print(out).map(drop))?),
                None => output::print(|out| Ok(printer.print(out).map(drop)?)),
            }
        }
    }
}

impl Options {
    /// The file to write; `None` for a text that is printed.
    fn destination(&self) -> Result<Option<PathBuf>> {
        inputs::add(&self.model, "the model");
        if self.emit == Emit::Text {
            let path = self.output.clone().filter(|path| path != STANDARD_OUTPUT);
            return path.map(|path| saving::claim(&path).map(|()| path)).transpose();
        }
        let beside_us = || Path::new(self.model.file_name().unwrap_or_default()).with_extension("mxray");
        let path = self.output.clone().unwrap_or_else(beside_us);
        saving::claim_for_binary(&path).map(|()| Some(path))
    }
}

fn print_history(compiled: &Builder, passes: &[String]) -> Result {
    if passes.is_empty() {
        return Ok(());
    }
    let program = Program::build(compiled.clone())?;
    let ran = program.facts().passes.join(", ");
    let unknown =
        |pass| Failure::new(Category::Usage, format_args!("no pass {pass:?} ran; these did: {ran}"));
    let found = passes.iter().map(|pass| program.facts().find_pass(pass).ok_or_else(|| unknown(pass)));
    let found: Vec<_> = found.collect::<Result<_>>()?;
    output::print(|out| {
        for (name, pass) in passes.iter().zip(found) {
            if passes.len() > 1 {
                writeln!(out, "// after {name}")?;
            }
            text::Printer::new(&program.after_pass(pass)?.program, text::Options::default()).print(out)?;
        }
        Ok(())
    })
}
