//! Code objects and listings, as files.

use super::Inspector;
use crate::{Error, Result, text};
use mxray_format::{
    Bytes, inputs,
    model::{AttachmentKind, InstructionId, KernelId},
    write_file,
};
use std::{
    collections::{HashMap, HashSet},
    io::Write,
    path::{Path, PathBuf},
};

/// File systems allow 255 bytes, and a name needs room for its target and ending.
const LONGEST_PART: usize = 100;

/// A code object or a listing that was written.
#[derive(Clone, Debug)]
pub struct Extracted {
    /// Where.
    pub path: PathBuf,
    /// What.
    pub contents: Bytes,
    /// A code object's symbol and target.
    pub kernel: Option<(String, String)>,
    /// The instructions that launch it.
    pub dispatches: Vec<InstructionId>,
}

impl Inspector {
    /// Writes the code objects for `targets`, or for all if that is empty, into `folder`, with the
    /// listings that their DWARF names. A damaged program leaves nothing there, nor does a name
    /// that one of the [inputs] has.
    pub fn extract(&self, targets: &[String], folder: &Path) -> Result<Vec<Extracted>> {
        let files = files(self, targets, folder)?;
        if files.is_empty() {
            let reason = (self.program.kernel_count() > 0).then(|| self.explain_no_code(KernelId(0)));
            let reason =
                reason.transpose()?.flatten().map(|reason| format!(": {reason}")).unwrap_or_default();
            return Err(Error::NoMatch(format!("the program holds no code objects{reason}")));
        }
        files.iter().try_for_each(|file| inputs::check_output(&file.path))?;
        std::fs::create_dir_all(folder)
            .map_err(|source| mxray_format::Error::Write { path: folder.into(), source })?;
        for file in &files {
            write_file(&file.path, |out| Ok(out.write_all(&file.contents)?))?;
        }
        Ok(files)
    }
}

fn files(inspector: &Inspector, targets: &[String], folder: &Path) -> Result<Vec<Extracted>> {
    let program = inspector.program();
    let targets = targets.iter().map(|target| Ok(inspector.with_target(target)?.target().to_owned()));
    let targets = targets.collect::<Result<Vec<_>>>()?;
    let (mut files, mut taken) = (Vec::new(), HashSet::new());
    // Names that differ only in case are one name on some file systems.
    let mut unique = |stem: &str, ending: &str, tag: &str| {
        let names = (0..).map(|tries| match tries {
            0 => format!("{stem}{ending}"),
            1 => format!("{stem}.{tag}{ending}"),
            _ => format!("{stem}.{tag}.{tries}{ending}"),
        });
        names.into_iter().find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
    };

    // Listings come first: DWARF finds them by name, so theirs must not change.
    for listing in program.attachments()?.into_iter().filter(|file| file.kind == AttachmentKind::Listing) {
        let is_plain = !listing.name.contains(|c| matches!(c, '/' | '\\') || text::is_hazard(c))
            && listing.name.ends_with(".txt")
            && listing.name.len() <= 255;
        let name = if is_plain {
            unique(&listing.name, "", "copy")
        } else {
            unique(&tame(&listing.name), ".txt", "copy")
        };
        files.push(Extracted {
            path: folder.join(name),
            contents: program.blob(listing.blob)?.bytes()?,
            kernel: None,
            dispatches: Vec::new(),
        });
    }
    let mut written = HashMap::<_, usize>::new();
    for id in (0..program.kernel_count()).map(KernelId) {
        let (kernel, dispatches) = (program.get(id)?, inspector.dispatches(id)?);
        let tag = dispatches.first().map_or("unused".into(), InstructionId::to_string);
        for code in
            kernel.code.into_iter().filter(|code| targets.is_empty() || targets.contains(&code.target))
        {
            // An object with several kernels goes by its first.
            if let Some(&at) = written.get(&code.blob) {
                files[at].dispatches.extend(&dispatches);
                continue;
            }
            written.insert(code.blob, files.len());
            let ending =
                format!(".{}.{}", tame(&code.target), if code.target == "host" { "so" } else { "hsaco" });
            let name = unique(&tame(&kernel.symbol), &ending, &tag);
            let kernel = Some((kernel.symbol.clone(), code.target));
            files.push(Extracted {
                path: folder.join(name),
                contents: program.blob(code.blob)?.bytes()?,
                kernel,
                dispatches: dispatches.clone(),
            });
        }
    }
    Ok(files)
}

/// A name that stays in its folder, is not hidden, and needs no quotes in a shell.
fn tame(name: &str) -> String {
    let tame = name.chars().take(LONGEST_PART).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    if name.is_empty() { "unnamed".into() } else { tame.collect() }
}
