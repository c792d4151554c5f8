//! A cut that was written.

use super::Printer;
use crate::{
    Result,
    document::{Document, Table},
    query::CutOutline,
    text,
};
use mxray_format::model::TensorType;
use serde_json::{Value, json};
use std::path::PathBuf;

/// The text names no more nodes, or tensors of a kind, than this.
const MAX_LISTED: usize = 12;

/// What a cut holds, and the path and length of its model and of its inputs.
pub fn cut(printer: &mut Printer, outline: &CutOutline, files: &[(PathBuf, u64); 2]) -> Result<()> {
    let tensors = [("inputs", &outline.inputs), ("weights", &outline.weights), ("outputs", &outline.outputs)];
    let document = || {
        let (mut document, mut table) = (Document::default(), Table::plain());
        table.fields("nodes", shortened(outline.nodes.iter().cloned()));
        for (key, list) in tensors {
            table.fields(key, shortened(list.iter().map(|(name, shape)| format!("{name}  {shape}"))));
        }
        table.fields(
            "wrote",
            files.iter().map(|(path, bytes)| format!("{}  {}", path.display(), text::bytes(*bytes))),
        );
        document.table(0, table);
        Ok(document)
    };
    printer.report(document, || {
        let files =
            files.iter().map(|(path, bytes)| json!({ "path": path.to_string_lossy(), "bytes": bytes }));
        let mut object = json!({ "files": files.collect::<Value>(), "nodes": outline.nodes });
        let tensor =
            |(name, shape): &(String, TensorType)| json!({ "name": name, "shape": shape.to_string() });
        for (key, list) in tensors {
            object[key] = list.iter().map(tensor).collect();
        }
        Ok(object)
    })
}

fn shortened(lines: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = lines.len().saturating_sub(MAX_LISTED);
    lines.take(MAX_LISTED).chain((more > 0).then(|| format!("and {more} more")))
}
