//! Code objects and listings, as files.

use super::{
    Printer, json,
    printer::{Table, some_of},
};
use crate::{Error, Inspector, Result, text};
use mxray_format::{AttachmentKind, BlobId, InstructionId, KernelId, write_file};
use serde_json::json;
use std::{collections::HashSet, io::Write, path::Path};

/// File systems allow 255 bytes, and a name needs room for its ending.
const LONGEST_STEM: usize = 160;

struct File {
    name: String,
    blob: BlobId,
    /// A code object's symbol and target.
    kernel: Option<(String, String)>,
    dispatches: Vec<InstructionId>,
}

/// Writes the code objects for `targets`, or for all if that is empty, and the listings that their
/// DWARF names into `folder`, and lists them.
pub fn extract(printer: &mut Printer, inspector: &Inspector, targets: &[String], folder: &Path) -> Result<()> {
    let files = files(inspector, targets)?;
    if files.is_empty() {
        return Err(Error::NoMatch("the program holds no code objects".into()));
    }
    // All is checked before anything is written, so that damage leaves no partial output.
    let contents = files.iter().map(|file| inspector.program().blob(file.blob)?.bytes());
    let contents = contents.collect::<Result<Vec<_>, _>>()?;
    std::fs::create_dir_all(folder).map_err(|source| mxray_format::Error::Write { path: folder.into(), source })?;
    for (file, bytes) in files.iter().zip(&contents) {
        write_file(&folder.join(&file.name), |out| Ok(out.write_all(bytes)?))?;
    }

    let mut table = Table::new(&[">size", "dispatches", "file"]);
    for (file, bytes) in files.iter().zip(&contents) {
        let path = folder.join(&file.name);
        if printer.is_json() {
            printer.json(json!({
                "path": path.to_string_lossy(),
                "bytes": bytes.len(),
                "kernel": file.kernel.as_ref().map(|(symbol, _)| symbol),
                "target": file.kernel.as_ref().map(|(_, target)| target),
                "dispatches": json::indices(&file.dispatches),
            }))?;
        } else {
            let dispatches = some_of(file.dispatches.iter().map(|id| format!("@{id}")), 3);
            table.row([text::bytes(bytes.len() as u64), dispatches, path.display().to_string()]);
        }
    }
    printer.table(0, &table)
}

fn files(inspector: &Inspector, targets: &[String]) -> Result<Vec<File>> {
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
        let name = if is_plain { unique(&listing.name, "", "copy") } else { unique(&tame(&listing.name), ".txt", "copy") };
        files.push(File { name, blob: listing.blob, kernel: None, dispatches: Vec::new() });
    }
    for id in (0..program.kernel_count()).map(KernelId) {
        let (kernel, dispatches) = (program.kernel(id)?, inspector.dispatches(id)?);
        let tag = dispatches.first().map_or("unused".into(), InstructionId::to_string);
        for code in kernel.code.into_iter().filter(|code| targets.is_empty() || targets.contains(&code.target)) {
            let ending = format!(".{}.{}", tame(&code.target), if code.target == "host" { "so" } else { "hsaco" });
            let name = unique(&tame(&kernel.symbol), &ending, &tag);
            let kernel = Some((kernel.symbol.clone(), code.target));
            files.push(File { name, blob: code.blob, kernel, dispatches: dispatches.clone() });
        }
    }
    Ok(files)
}

/// A name that stays in its folder, is not hidden, and needs no quotes in a shell.
fn tame(name: &str) -> String {
    let tame = name.chars().take(LONGEST_STEM).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    if name.is_empty() { "unnamed".into() } else { tame.collect() }
}
