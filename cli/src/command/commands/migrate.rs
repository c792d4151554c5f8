//! `mxray migrate`.

use crate::command::{failure::Result, library::context, opening::Input, output, saving::Destination};
use mxray::{FileKind, MigrateOptions};
use mxray_format::migraphx::NEWEST_VERSION;
use mxray_inspector::text::safe;
use std::io::Write;

const AFTER_HELP: &str = "\
Prints what is done, and what the old file cannot tell or the new one cannot promise. Migrating a
file that is up to date changes nothing.

A MIGraphX loads only its own version of .mxr, and no release up to ROCm 7.2.4 loads version 8. So an
.mxr that is replaced keeps its version, and a new one gets version 8, unless a flag says otherwise.

With --weights, a program that was stripped of them becomes the file that it was, byte for byte.

Examples:
  mxray migrate old.mxray --in-place
  mxray migrate cache.mxr --onnx model.onnx -o model.mxray
  mxray migrate broken.mxr --keep-version -o repaired.mxr
  mxray migrate light.mxray --weights model.mxray -o whole.mxray
  mxray migrate rocm5.mxr --to mxr --dry-run";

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
    /// Write the newest version, even in place of an .mxr that an older MIGraphX loads, or with --weights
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

pub fn run(options: Options) -> Result {
    let Options { destination, input, .. } = &options;
    let opened = input.flags.load(&input.file)?;
    let file = opened.file();
    opened.check_rewritable(destination.replaces(&input.file))?;
    destination.claim(file)?;
    let migration = context().migrate(&opened, &options.request())?;
    let action = if options.dry_run || migration.is_current() && destination.in_place {
        "nothing written".into()
    } else {
        format!("wrote {}", migration.write().map_err(|error| error.blame(&input.file))?.display())
    };

    let (from, to) = (file.kind.describe(file.version), migration.kind().describe(Some(migration.version())));
    let to = if options.compress { to + ", compressed" } else { to };
    let change = match migration.is_current() {
        true if migration.kind() != FileKind::Mxray && migration.version() < NEWEST_VERSION => {
            format!("{to}, nothing to repair")
        }
        true => format!("{to}, up to date"),
        false if input.flags.weights.is_some() => format!("{from} -> {to}, with its weights"),
        false => format!("{from} -> {to}"),
    };
    let summary = format!("{}: {change}; {action}", input.file.display());
    output::print(|out| {
        writeln!(out, "{}", safe(&summary))?;
        Ok(migration.notes().iter().try_for_each(|note| writeln!(out, "  {}", safe(note)))?)
    })
}

impl Options {
    fn request(&self) -> MigrateOptions {
        let mut request = MigrateOptions::default();
        request.output = self.destination.path(&self.input.file).map(Into::into);
        request.format = self.to.map(|format| match format {
            Format::Mxray => mxray::Format::Mxray,
            Format::Mxr => mxray::Format::Mxr,
        });
        request.keep_version = self.keep_version;
        request.upgrade = self.upgrade;
        request.compress = self.compress;
        request
    }
}
