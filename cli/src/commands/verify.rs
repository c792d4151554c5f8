//! `mxray verify`.

use crate::{
    compiling::CompileFlags,
    failure::{Failure, Result, Status},
    opening::{Mapped, OpenFlags},
    output, progress,
};
use mxray_compiler::ImportOptions;
use mxray_format::{BlobId, Code, FileKind, KernelId, Program};
use mxray_inspector::text::{bytes, counted, safe};
use mxray_llvm::CodeObject;
use std::io::Write;
use std::path::{Path, PathBuf};

const AFTER_HELP: &str = "\
A .mxray file has a checksum on every byte. MIGraphX files and models have none, so a changed weight
goes unseen there: only their structure is checked. A text must be one that `compile` takes.
Nothing is run.

Example:
  $ mxray verify good.mxray bad.mxray
  good.mxray: ok: mxray program, version 2, 91.2 MB, every checksum matches
  error: bad.mxray: damaged file: weights: the checksum of blob 7 does not match

The exit status is 3 if any file is damaged, else 4 if any is of a later version.";

/// Check files for damage, and name the part that has it
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// Programs, MIGraphX files or ONNX models
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

pub fn run(Options { files }: Options) -> Result {
    let mut statuses = Vec::new();
    for path in files {
        let shown =
            |found| output::print(|out| Ok(writeln!(out, "{}: ok: {found}", safe(&path.to_string_lossy()))?));
        // A closed pipe is no reason to pass the remaining files unchecked.
        if let Err(failure) = check(&path).map_err(|failure| failure.about(&path)).and_then(shown)
            && failure.status != Status::Done
        {
            statuses.push(failure.status);
            failure.report();
        }
    }
    statuses.into_iter().min().map_or(Ok(()), |status| Err(Failure::silent(status)))
}

/// What was found, if the file is sound.
fn check(path: &Path) -> Result<String> {
    let mut mapped = Mapped::open(path)?;
    let size = bytes(mapped.file.bytes);
    let program = match OpenFlags::default().stored_program(&mut mapped)? {
        Some(program) => program,
        None if mapped.file.kind == FileKind::Text => check_text(&mut mapped)?,
        None => return Ok(format!("ONNX model, {size}, {}", check_model(mapped)?)),
    };
    check_program(&program)?;
    let coverage = if program.layout().is_some() {
        "every checksum matches"
    } else {
        (0..program.blob_count()).try_for_each(|blob| {
            program.blob(BlobId(blob))?.batches()?.try_for_each(|batch| batch.map(drop))
        })?;
        "well-formed (it has no checksums)"
    };
    check_code(&program)?;
    Ok(format!("{}, {size}, {coverage}", mapped.file.kind.describe(mapped.file.version)))
}

/// Checks every checksum and record.
pub fn check_program(program: &Program) -> Result {
    Ok(progress::during("verifying", |progress| {
        program.verify(&|done, total| progress.advance(done, total))
    })?)
}

fn check_code(program: &Program) -> Result {
    for id in (0..program.kernel_count()).map(KernelId) {
        let kernel = program.kernel(id)?;
        for Code { target, blob } in &kernel.code {
            let object = program.blob(*blob)?.bytes()?;
            if let Err(error) = CodeObject::parse(&object).and_then(|object| object.code(&kernel.symbol)) {
                return Err(Failure::new(
                    Status::Invalid,
                    format_args!("kernel {} for {target}: {error}", kernel.symbol),
                ));
            }
        }
    }
    Ok(())
}

/// A text is sound if it compiles as far as machine code. One from a pipe cannot be compiled.
fn check_text(mapped: &mut Mapped) -> Result<Program> {
    if mapped.file.path.is_file() {
        mxray_compiler::compile(&mapped.file.path, &mxray_compiler::Options::default(), &|_, _| {})?;
    }
    mapped.uncompiled(&CompileFlags::default())
}

fn check_model(Mapped { file, contents }: Mapped) -> Result<String> {
    let model = mxray_compiler::read_model(&file.path, contents, &ImportOptions::default())?;
    if let Some(damage) = model.damage {
        return Err(damage.into());
    }
    let gaps = match model.unsupported.len() {
        0 => String::new(),
        count => format!("; `mxray info` lists {}", counted(count, "unsupported operator")),
    };
    Ok(format!("well-formed (it has no checksums){gaps}"))
}
