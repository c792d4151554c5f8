//! `mxray migrate`.

use crate::{
    failure::{Failure, Result, Status},
    opening::Input,
    output, progress,
    saving::{self, Destination},
};
use mxray_format::{FileKind, Program, SectionKind, VERSION, mxr, write_file};
use mxray_inspector::text::safe;
use std::{io::Write, path::Path};

const AFTER_HELP: &str = "\
Prints what is done, and what the old file cannot tell or the new one cannot promise. Migrating a
file that is up to date changes nothing.

Examples:
  mxray migrate old.mxray --in-place
  mxray migrate cache.mxr --onnx model.onnx -o model.mxray
  mxray migrate rocm5.mxr --to mxr --dry-run";

const UNKNOWN_IN_VERSION_1: [&str; 3] = [
    "version 1 has no roles, so each origin's role stays `unknown`",
    "version 1 has no history, so `dump --after` and `trace` cannot show passes or rewrites",
    "compile the model again to get both",
];

/// Bring a program to the newest version of its format, or convert between .mxr and .mxray
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("output", |output| output.required_unless_present_any(["in_place", "dry_run"])))]
pub struct Options {
    #[command(flatten)]
    destination: Destination,
    /// The format to write [default: mxr if OUT is named *.mxr; without -o, that of FILE; else mxray]
    #[arg(long, value_name = "FORMAT")]
    to: Option<Format>,
    /// Store the weights of a .mxray compressed, as those of a compressed FILE are anyway
    #[arg(long)]
    compress: bool,
    /// Check the file and say what would be done, but write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Mxray,
    Mxr,
}

pub fn run(Options { destination, to, compress, dry_run, input }: Options) -> Result {
    let (file, program) = input.flags.load(&input.file)?;
    if destination.replaces(&input.file) && !file.holds_program() {
        return Err(Failure::new(Status::Usage, "the output would replace the model; name another with -o"));
    }
    super::verify::check_program(&program).map_err(|failure| input.blame(failure))?;

    let wants_mxr = match (to, &destination.output) {
        (Some(format), _) => format == Format::Mxr,
        (None, Some(output)) => output.extension().is_some_and(|extension| extension == "mxr"),
        (None, None) => matches!(file.kind, FileKind::Mxr | FileKind::MxrJson),
    };
    if wants_mxr && compress {
        return Err(Failure::new(Status::Usage, "--compress is for .mxray files; MIGraphX has no such form"));
    }
    let (kind, version) =
        if wants_mxr { (FileKind::Mxr, mxr::NEWEST_VERSION) } else { (FileKind::Mxray, VERSION) };
    let was_compressed = saving::is_compressed(&program)?;
    // A program that has left its file has had origins attached, and those are worth writing.
    let adds_nothing = wants_mxr || program.layout().is_some() && (was_compressed || !compress);
    let is_current = (file.kind, file.version) == (kind, Some(version)) && adds_nothing;
    let target = destination.path(&input.file).filter(|_| !(dry_run || is_current && destination.in_place));
    let notes = match wants_mxr {
        true => to_mxr(&program, target),
        false => to_mxray(&program, target, compress || was_compressed),
    };
    let notes = notes.map_err(|failure| input.blame(failure))?;

    let (from, to) = (file.kind.describe(file.version), kind.describe(Some(version)));
    let to = if compress { to + ", compressed" } else { to };
    let change = if is_current { format!("{to}, up to date") } else { format!("{from} -> {to}") };
    let action = target.map_or("nothing written".into(), |path| format!("wrote {}", path.display()));
    let summary = format!("{}: {change}; {action}", input.file.display());
    output::print(|out| {
        writeln!(out, "{}", safe(&summary))?;
        Ok(notes.iter().try_for_each(|note| writeln!(out, "  {}", safe(note)))?)
    })
}

/// Writes the program, if there is a target, and gives what its user should know.
fn to_mxray(program: &Program, target: Option<&Path>, compress: bool) -> Result<Vec<String>> {
    if let Some(target) = target {
        saving::save(&program.to_draft()?, target, compress)?;
    }
    let Some(layout) = program.layout() else { return Ok(Vec::new()) };
    let lost = UNKNOWN_IN_VERSION_1.into_iter().filter(|_| layout.version == 1 && !program.meta().stripped);
    let unknown = layout.sections.iter().filter(|section| section.kind == SectionKind::Unknown);
    let kept = unknown
        .map(|section| format!("the optional section {} is not known here, and is kept", section.name));
    Ok(lost.map(String::from).chain(kept).collect())
}

fn to_mxr(program: &Program, target: Option<&Path>) -> Result<Vec<String>> {
    let export = mxr::Export::of(program)?;
    if let Some(target) = target {
        progress::during("writing", |_| write_file(target, |out| Ok(export.write(out)?)))?;
    }
    Ok(export.caveats().to_vec())
}
