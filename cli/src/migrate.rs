//! Bringing a program to the newest version of its format, or to the other format.

use crate::{
    context::Context,
    error::{Error, Result},
    open::Opened,
    save::is_compressed,
};
use mxray_format::{
    Category, FileKind, Program, STANDARD_OUTPUT, SectionKind, Setting, VERSION, Wording, inputs,
    migraphx::{Encoding, Export, NEWEST_VERSION},
    model::WithoutWeights,
    write_file,
};
use mxray_inspector::{query::FileInfo, text::counted};
use std::path::{Path, PathBuf};

/// A format that programs are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Ours.
    Mxray,
    /// MIGraphX's.
    Mxr,
}

/// What to make of a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MigrateOptions {
    /// The file to write, which may be the one that is migrated. Without one, there is only the plan.
    pub output: Option<PathBuf>,
    /// The format to write. A file that is replaced keeps its own, and an output named `*.mxr` gets that. A program
    /// that has got its weights back becomes the file that it was, in format and version, unless something says otherwise.
    pub format: Option<Format>,
    /// Write an `.mxr` in the version and encoding that it came in, with its damage repaired.
    pub keep_version: bool,
    /// Write the newest version, even in place of an `.mxr` that an older MIGraphX loads.
    pub upgrade: bool,
    /// Compress the weights, as those of a compressed file are anyway.
    pub compress: bool,
}

/// What migrating a file would change, and what its user should know. Nothing is written yet.
pub struct Migration {
    context: Context,
    program: Program,
    output: Option<PathBuf>,
    is_current: bool,
    plan: Plan,
}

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
    Mxr(Box<Export>),
}

impl Context {
    /// Verifies a program, and works out its migration.
    pub fn migrate(&self, opened: &Opened, options: &MigrateOptions) -> Result<Migration> {
        let (file, program) = (opened.file(), opened.program());
        let output = options.output.clone();
        let replaces = output
            .as_ref()
            .is_some_and(|output| output != STANDARD_OUTPUT && inputs::is_same_file(output, &file.path));
        opened.check_rewritable(replaces)?;
        let request =
            Request { file, program, options, replaces, restored: opened.restored, wording: self.wording };
        let format = request.format()?;
        let plan = self.verify_program(program).and_then(|()| match format {
            Format::Mxray => request.plan_mxray(),
            Format::Mxr => request.plan_mxr(),
        });
        let plan = plan.map_err(|error| error.blame(&file.path))?;
        let is_current = (file.kind, file.version) == (plan.kind, Some(plan.version)) && !plan.adds_something;
        Ok(Migration { context: self.clone(), program: program.clone(), output, is_current, plan })
    }
}

impl Migration {
    /// The kind of file that would be written.
    pub fn kind(&self) -> FileKind {
        self.plan.kind
    }

    /// The version of its format.
    pub fn version(&self) -> u32 {
        self.plan.version
    }

    /// Whether the file is already what would be written.
    pub fn is_current(&self) -> bool {
        self.is_current
    }

    /// What the old file cannot tell, or the new one cannot promise.
    pub fn notes(&self) -> &[String] {
        &self.plan.notes
    }

    /// Writes the file, whole or not at all, and says where.
    pub fn write(&self) -> Result<&Path> {
        let Self { context, program, output, .. } = self;
        let output =
            output.as_ref().ok_or_else(|| Error::new(Category::Usage, "the migration has no output"))?;
        match &self.plan.contents {
            Contents::Mxray { compress } => {
                context.save_in_version(self.plan.version, &program.to_builder()?, output, *compress)?;
            }
            Contents::Mxr(export) => {
                context.during("writing", |_| write_file(output, |out| Ok(export.write(out)?)))?
            }
        }
        Ok(output)
    }
}

struct Request<'a> {
    file: &'a FileInfo,
    program: &'a Program,
    options: &'a MigrateOptions,
    /// Whether the output is the file itself, under whatever name.
    replaces: bool,
    /// What the program lacked, if it has got its weights back.
    restored: Option<WithoutWeights>,
    wording: Wording,
}

impl Request<'_> {
    fn is_mxr(&self) -> bool {
        matches!(self.file.kind, FileKind::Mxr | FileKind::MxrJson)
    }

    fn format(&self) -> Result<Format> {
        let MigrateOptions { output, format, keep_version, compress, .. } = self.options;
        let wants_mxr = match (format, output.as_ref().filter(|_| !self.replaces)) {
            (Some(format), _) => *format == Format::Mxr,
            (None, Some(path)) => {
                let was_mxr = self.restored.is_some_and(|lack| lack.version.is_none()) && !compress;
                let has = |name| path.extension().is_some_and(|extension| extension == name);
                *keep_version || has("mxr") || was_mxr && !has("mxray")
            }
            (None, None) => self.is_mxr(),
        };
        let misuse = |setting, purpose| {
            Err(Error::new(Category::Usage, format!("{} is for {purpose}", self.wording.name(setting))))
        };
        match wants_mxr {
            true if *compress => misuse(Setting::Compress, ".mxray files; MIGraphX has no such form"),
            true => Ok(Format::Mxr),
            false if *keep_version => misuse(Setting::KeepVersion, "writing .mxr files"),
            false => Ok(Format::Mxray),
        }
    }

    fn plan_mxray(&self) -> Result<Plan> {
        let Self { program, options, wording, .. } = self;
        let mut notes = Vec::new();
        if let Some(layout) = program.layout() {
            if layout.version == 1 && !program.facts().stripped {
                let (history, story) = (wording.name(Setting::History), wording.name(Setting::Story));
                notes.extend([
                    "version 1 has no roles, so each origin's role stays `unknown`".into(),
                    format!(
                        "version 1 has no history, so {history} and {story} cannot show passes or rewrites"
                    ),
                    "compile the model again to get both".into(),
                ]);
            }
            for section in layout.sections.iter().filter(|section| section.kind == SectionKind::Unknown) {
                notes.push(format!("the optional section {} is not known here, and is kept", section.name));
            }
        }
        if self.replaces && self.is_mxr() {
            let (format, keep) = (wording.of(Setting::Format, "mxr"), wording.name(Setting::KeepVersion));
            notes.push(format!("no MIGraphX loads it; `{format} {keep}` brings the old file back"));
        }
        let was_compressed = is_compressed(program)? || self.restored.is_some_and(|lack| lack.compressed);
        let earlier = self.restored.and_then(|lack| lack.version).filter(|_| !options.upgrade);
        Ok(Plan {
            kind: FileKind::Mxray,
            version: earlier.unwrap_or(VERSION),
            // A program that has left its file has had origins attached, and those are worth writing.
            adds_something: program.layout().is_none() || options.compress && !was_compressed,
            notes,
            contents: Contents::Mxray { compress: options.compress || was_compressed },
        })
    }

    fn plan_mxr(&self) -> Result<Plan> {
        let Self { file, program, options, wording, .. } = self;
        if program.facts().without_weights.is_some() {
            let weights = wording.name(Setting::Weights);
            return Err(Error::new(
                Category::Unsupported,
                format!("an .mxr cannot be without its weights; {weights} names a file that holds them"),
            ));
        }
        let stays = self.replaces && self.is_mxr() || self.restored.is_some();
        let keeps_version = options.keep_version || stays && !options.upgrade;
        let export = if keeps_version { Export::in_own_version(program) } else { Export::of(program) }?;
        let mut notes = vec![export.loaded_by()];
        if keeps_version && self.replaces && !options.keep_version && export.version() < NEWEST_VERSION {
            let upgrade = wording.name(Setting::Upgrade);
            notes.push(format!(
                "a file that is replaced keeps its version; {upgrade} makes it {NEWEST_VERSION}"
            ));
        } else if !keeps_version && self.is_mxr() && file.version < Some(export.version()) {
            let keep = wording.name(Setting::KeepVersion);
            notes.push(format!("{keep} writes a file for the MIGraphX that made this one"));
        }
        if export.repairs() > 0 {
            notes.push(format!(
                "repaired: {} that MIGraphX miswrote",
                counted(export.repairs(), "empty blob")
            ));
        }
        notes.extend_from_slice(export.caveats());
        Ok(Plan {
            kind: if export.encoding() == Encoding::Json { FileKind::MxrJson } else { FileKind::Mxr },
            version: export.version(),
            adds_something: export.repairs() > 0,
            notes,
            contents: Contents::Mxr(Box::new(export)),
        })
    }
}
