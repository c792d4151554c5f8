//! The text form as a front end.

use crate::imported::Imported;
use crate::ir::{Graph, packed_shape};
use crate::{Error, Result};
use mxray_format::{Dialect, Draft, Meta, Tensor, TensorId, text};
use rustc_hash::FxHashSet;
use std::path::Path;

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
