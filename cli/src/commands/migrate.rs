//! `mxray migrate`.

use crate::{
    failure::{Failure, Result, Status},
    opening::Input,
    output, progress,
    saving::{self, Destination},
};
use mxray_format::{FileKind, Program, SectionKind, VERSION, mxr, write_file};
use mxray_inspector::{
    query::FileInfo,
    text::{counted, safe},
};
use std::{io::Write, path::Path};

const AFTER_HELP: &str = "\
Prints what is done, and what the old file cannot tell or the new one cannot promise. Migrating a
file that is up to date changes nothing.

A MIGraphX loads only its own version of .mxr, and no release up to ROCm 7.2.4 loads version 8. So an
.mxr that is replaced keeps its version, and a new one gets version 8, unless a flag says otherwise.

Examples:
  mxray migrate old.mxray --in-place
  mxray migrate cache.mxr --onnx model.onnx -o model.mxray
  mxray migrate broken.mxr --keep-version -o repaired.mxr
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
    /// The format to write [default: that of FILE if it is replaced; mxr if OUT is named *.mxr; else mxray]
    #[arg(long, value_name = "FORMAT")]
    to: Option<Format>,
    /// Write an .mxr in the version and encoding that it came in, with its damage repaired
    #[arg(long)]
    keep_version: bool,
    /// Write an .mxr in version 8, even in place of one that an older MIGraphX loads
    #[arg(long, conflicts_with = "keep_version")]
    upgrade: bool,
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

/// What writing a file would change, and what its user should know.
struct Plan {
    kind: FileKind,
    version: u32,
    /// Whether it would differ from a file that has that kind and version already.
    adds_something: bool,
    notes: Vec<String>,
    contents: Contents,
}

enum Contents {
    Mxray { compress: bool },
    Mxr(mxr::Export),
}

pub fn run(options: Options) -> Result {
    let Options { destination, input, .. } = &options;
    let (file, program) = input.flags.load(&input.file)?;
    destination.claim(&file)?;
    let format = options.format(&file)?;
    super::verify::check_program(&program).map_err(|failure| input.blame(failure))?;
    let plan = match format {
        Format::Mxray => options.plan_mxray(&file, &program),
        Format::Mxr => options.plan_mxr(&file, &program),
    };
    let plan = plan.map_err(|failure| input.blame(failure))?;

    let is_current = (file.kind, file.version) == (plan.kind, Some(plan.version)) && !plan.adds_something;
    let target =
        destination.path(&input.file).filter(|_| !(options.dry_run || is_current && destination.in_place));
    if let Some(target) = target {
        write(&program, &plan.contents, target).map_err(|failure| input.blame(failure))?;
    }

    let (from, to) = (file.kind.describe(file.version), plan.kind.describe(Some(plan.version)));
    let to = if options.compress { to + ", compressed" } else { to };
    let change = match is_current {
        true if format == Format::Mxr && plan.version < mxr::NEWEST_VERSION => {
            format!("{to}, nothing to repair")
        }
        true => format!("{to}, up to date"),
        false => format!("{from} -> {to}"),
    };
    let action = target.map_or("nothing written".into(), |path| format!("wrote {}", path.display()));
    let summary = format!("{}: {change}; {action}", input.file.display());
    output::print(|out| {
        writeln!(out, "{}", safe(&summary))?;
        Ok(plan.notes.iter().try_for_each(|note| writeln!(out, "  {}", safe(note)))?)
    })
}

impl Options {
    fn format(&self, file: &FileInfo) -> Result<Format> {
        let new_file = self.destination.output.as_ref().filter(|_| !self.destination.replaces(&file.path));
        let wants_mxr = match (self.to, new_file) {
            (Some(format), _) => format == Format::Mxr,
            (None, Some(path)) => {
                self.keep_version || path.extension().is_some_and(|extension| extension == "mxr")
            }
            (None, None) => is_mxr(file),
        };
        let misuse = |problem| Err(Failure::new(Status::Usage, problem));
        match wants_mxr {
            true if self.compress => misuse("--compress is for .mxray files; MIGraphX has no such form"),
            true => Ok(Format::Mxr),
            false if self.keep_version => misuse("--keep-version is for writing .mxr files"),
            false => Ok(Format::Mxray),
        }
    }

    fn replaces_mxr(&self, file: &FileInfo) -> bool {
        is_mxr(file) && self.destination.replaces(&file.path)
    }

    fn plan_mxray(&self, file: &FileInfo, program: &Program) -> Result<Plan> {
        let mut notes = Vec::new();
        if let Some(layout) = program.layout() {
            if layout.version == 1 && !program.meta().stripped {
                notes.extend(UNKNOWN_IN_VERSION_1.map(String::from));
            }
            for section in layout.sections.iter().filter(|section| section.kind == SectionKind::Unknown) {
                notes.push(format!("the optional section {} is not known here, and is kept", section.name));
            }
        }
        if self.replaces_mxr(file) {
            notes.push("no MIGraphX loads it; `--to mxr --keep-version` brings the old file back".into());
        }
        let was_compressed = saving::is_compressed(program)?;
        Ok(Plan {
            kind: FileKind::Mxray,
            version: VERSION,
            // A program that has left its file has had origins attached, and those are worth writing.
            adds_something: program.layout().is_none() || self.compress && !was_compressed,
            notes,
            contents: Contents::Mxray { compress: self.compress || was_compressed },
        })
    }

    fn plan_mxr(&self, file: &FileInfo, program: &Program) -> Result<Plan> {
        let keeps_version = self.keep_version || self.replaces_mxr(file) && !self.upgrade;
        let export =
            if keeps_version { mxr::Export::in_own_version(program) } else { mxr::Export::of(program) }?;
        let mut notes = vec![export.loaded_by()];
        if keeps_version && !self.keep_version && export.version() < mxr::NEWEST_VERSION {
            notes.push(format!(
                "a file that is replaced keeps its version; --upgrade makes it {}",
                mxr::NEWEST_VERSION
            ));
        } else if !keeps_version && is_mxr(file) && file.version < Some(export.version()) {
            notes.push("--keep-version writes a file for the MIGraphX that made this one".into());
        }
        if export.repairs() > 0 {
            notes.push(format!(
                "repaired: {} that MIGraphX miswrote",
                counted(export.repairs(), "empty blob")
            ));
        }
        notes.extend_from_slice(export.caveats());
        Ok(Plan {
            kind: if export.encoding() == mxr::Encoding::Json { FileKind::MxrJson } else { FileKind::Mxr },
            version: export.version(),
            adds_something: export.repairs() > 0,
            notes,
            contents: Contents::Mxr(export),
        })
    }
}

fn is_mxr(file: &FileInfo) -> bool {
    matches!(file.kind, FileKind::Mxr | FileKind::MxrJson)
}

fn write(program: &Program, contents: &Contents, target: &Path) -> Result {
    match contents {
        Contents::Mxray { compress } => saving::save(&program.to_draft()?, target, *compress).map(drop),
        Contents::Mxr(export) => {
            Ok(progress::during("writing", |_| write_file(target, |out| Ok(export.write(out)?)))?)
        }
    }
}
