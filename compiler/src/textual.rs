//! The text form as a front end.

use crate::imported::Imported;
use crate::ir::{Graph, packed_shape};
use crate::{Error, Result};
use mxray_format::{Blob, BlobId, Bytes, Dialect, Draft, Meta, Output, Tensor, TensorId, op, text};
use rustc_hash::FxHashSet;
use std::path::Path;

/// The program that the text at `path` spells, as it is written. Its operators and shapes are checked as
/// compiling would, but no constant is read.
pub fn read_text(path: &Path, bytes: &[u8]) -> Result<Draft> {
    let draft = parse(path, bytes)?;
    if draft.meta.dialect == Dialect::Mxray {
        Graph::lift(&with_zeros_for_data(draft.clone()))?;
    }
    Ok(draft)
}

fn with_zeros_for_data(mut draft: Draft) -> Draft {
    for instruction in draft.instructions.iter_mut().filter(|instruction| instruction.op == op::CONSTANT) {
        if let [Output { shape, .. }] = &mut instruction.results[..] {
            shape.strides = vec![0; shape.dims.len()];
            instruction.data = Some(BlobId::at(draft.blobs.len()));
            draft.blobs.push(Blob::new(Bytes::from(vec![0; shape.bytes() as usize])));
        }
    }
    draft
}

pub fn parse(path: &Path, bytes: &[u8]) -> Result<Draft> {
    let source = std::str::from_utf8(bytes)
        .map_err(|error| Error::Invalid(format!("the text is not UTF-8: {error}")))?;
    let mut draft = text::parse(source, path.parent().unwrap_or(Path::new(".")))?;
    draft.meta.model_name = path.file_stem().unwrap_or_default().to_string_lossy().into();
    draft.meta.model_hash = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(bytes));
    Ok(draft)
}

pub fn import(draft: Draft) -> Result<Imported> {
    if draft.meta.dialect != Dialect::Mxray {
        return Err(Error::Unsupported(
            "this text has MIGraphX's operators, which only MIGraphX compiles".into(),
        ));
    }
    let mut graph = Graph::lift(&draft)?;
    let (mut tensors, mut named) = (Vec::new(), FxHashSet::default());
    graph.bind_tensors(|output| {
        (!output.name.is_empty() && named.insert(output.name.clone())).then(|| {
            tensors.push(Tensor {
                name: output.name.clone(),
                shape: Some(packed_shape(&output.shape)),
                ..Tensor::default()
            });
            TensorId::at(tensors.len() - 1)
        })
    });
    let returned = graph.order(Graph::MAIN).last().map(|&id| graph[id].inputs.clone()).unwrap_or_default();
    let outputs =
        returned.into_iter().map(|value| (graph[value].name.clone(), packed_shape(graph.shape(value))));
    let meta = Meta { outputs: outputs.collect(), ..draft.meta };
    Ok(Imported { graph, entities: draft.entities, tensors, meta, notices: Vec::new() })
}
