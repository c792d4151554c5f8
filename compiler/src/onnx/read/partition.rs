//! The compiled programs that ONNX Runtime leaves in a model, as its EPContext nodes.

use super::census::fields;
use super::data::locate;
use super::proto::{NodeProto, text};
use crate::{Error, Result};
use mxray_format::{Bytes, map_file};
use prost::Message;
use std::path::{Path, PathBuf};

const GRAPH: u32 = 7;
const NODE: u32 = 1;
const OPERATOR: u32 = 4;

/// A part of a model that an execution provider has compiled.
#[derive(Clone, Debug)]
pub struct Partition {
    name: String,
    provider: String,
    model: PathBuf,
    /// The program or, if it is not embedded, the name of its file.
    context: Bytes,
    is_embedded: bool,
}

/// The partitions of the model that `path` holds as `bytes`, found without decoding its other nodes.
/// A node that only shares another's program is none.
pub fn partitions(path: &Path, bytes: &Bytes) -> Result<Vec<Partition>> {
    let nodes = fields(bytes, GRAPH).flat_map(|graph| fields(graph, NODE)).enumerate();
    let mut found = Vec::new();
    for (at, node) in nodes.filter(|(_, node)| fields(node, OPERATOR).any(|name| name == b"EPContext")) {
        let damaged = |error| Error::Invalid(format!("node {at}, an EPContext, is damaged ({error})"));
        let node = NodeProto::decode(bytes.slice_ref(node)).map_err(damaged)?;
        let attribute = |name: &str| node.attribute.iter().find(|attribute| attribute.name == name);
        let string = |name| attribute(name).and_then(|attribute| attribute.s.clone()).unwrap_or_default();
        let partition = Partition {
            name: if node.name.is_empty() { format!("EPContext#{at}") } else { text(&node.name) },
            provider: text(&string("source")),
            model: path.into(),
            context: string("ep_cache_context"),
            is_embedded: attribute("embed_mode").is_none_or(|mode| mode.i() != 0),
        };
        found.extend((!partition.context.is_empty()).then_some(partition));
    }
    Ok(found)
}

impl Partition {
    /// Its node's name or, if that has none, `EPContext#id`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Who compiled it, if the node says.
    pub fn provider(&self) -> Option<&str> {
        Some(&*self.provider).filter(|name| !name.is_empty())
    }

    /// The name of the file that holds it; `None` if the model does.
    pub fn file_name(&self) -> Option<String> {
        (!self.is_embedded).then(|| text(&self.context))
    }

    /// The program's bytes. A file of its own must lie in the model's folder.
    pub fn contents(&self) -> Result<Bytes> {
        let Some(name) = self.file_name() else { return Ok(self.context.clone()) };
        let file =
            locate(&self.model, &name).map_err(|fault| fault.about(format_args!("node {:?}", self.name)))?;
        Ok(map_file(&file)?)
    }
}
