//! Puts a cut's model together.

use super::Excerpt;
use super::original::Original;
use super::probe::Captured;
use crate::onnx::lower::Held;
use crate::onnx::read::Source;
use crate::onnx::read::proto::OperatorSetIdProto;
use crate::onnx::write::tag::{graph, model, tensor};
use crate::onnx::write::{self, Copier, Field, Kind, Message, ValueType, contents_of, fields};
use crate::{Error, Result};
use mxray_format::Bytes;
use mxray_format::model::{Array, EntityId, TensorId, TensorType};
use prost::Message as _;
use rustc_hash::FxHashSet;
use std::path::Path;

/// Protobuf's readers take no more.
const MAX_BYTES: u64 = i32::MAX as u64;
/// Before this, each initializer must be an input too.
const FIRST_IR_WITH_PRIVATE_WEIGHTS: u64 = 4;

pub struct Assembly<'a> {
    source: &'a Source,
    original: &'a Original<'a>,
    file: &'a Bytes,
    copier: Copier,
    lists_weights: bool,
    /// Of ONNX's own domain; 0 if it is not imported.
    opset: i64,
    names: FxHashSet<&'a str>,
    graph: Message,
    pub excerpt: Excerpt,
}

impl<'a> Assembly<'a> {
    pub fn new(path: &Path, file: &'a Bytes, source: &'a Source, original: &'a Original) -> Self {
        let version = fields(file).filter(|field| field.tag == model::IR_VERSION).last();
        let opsets = contents_of(file, model::OPSET).filter_map(|it| OperatorSetIdProto::decode(it).ok());
        let own = opsets.filter(|it| it.domain.is_empty() || it.domain == "ai.onnx").last();
        Self {
            source,
            original,
            file,
            copier: Copier::new(path, contents_of(file, model::FUNCTION)),
            lists_weights: version.and_then(|it| it.integer()) < Some(FIRST_IR_WITH_PRIVATE_WEIGHTS),
            opset: own.map_or(0, |it| it.version),
            names: source.tensors.iter().map(|it| it.name.as_str()).collect(),
            graph: Message::default().bytes(graph::NAME, "cut"),
            excerpt: Excerpt::default(),
        }
    }

    /// Adds a weight as the file has it. False if it is not there, and so must be computed.
    pub fn add_stored(&mut self, id: TensorId) -> Result<bool> {
        let mentions = self.original.mentions(id);
        let (tag, copy) = match (mentions.and_then(|it| it.initializer.as_ref()), self.original.constant(id))
        {
            (Some(Field { tag: graph::INITIALIZER, contents, .. }), _) => {
                (graph::INITIALIZER, self.copier.copy(Kind::Tensor, contents)?)
            }
            (Some(sparse), _) => (sparse.tag, self.copier.copy(Kind::SparseTensor, &sparse.contents)?),
            // Of two names the later counts.
            (None, Some(value)) => {
                let copy = self.copier.copy(Kind::Tensor, &value)?;
                (graph::INITIALIZER, copy.bytes(tensor::NAME, self.original.name(id)))
            }
            (None, None) => return Ok(false),
        };
        let shape = self.source.stored_array(id).map(|array| array.shape.stored());
        let declared = mentions.and_then(|it| it.declared.clone()).map(ValueType::Declared);
        self.add_weight(id, (tag, copy), shape.map(ValueType::Tensor).or(declared));
        Ok(true)
    }

    /// Adds what a tensor held, as a weight or an input. `widened` gives an array as it will be saved.
    pub fn add_captured(
        &mut self,
        id: TensorId,
        captured: Captured,
        widened: fn(&Array) -> Array,
    ) -> Result<()> {
        let name = self.source.name(id);
        let is_tensor = self.source.declared.get(&id).is_none_or(|it| it.tensor_type.is_some());
        let container = self.original.mentions(id).and_then(|it| it.declared.clone());
        let container = container.filter(|it| !is_tensor && !it.is_empty()).map(ValueType::Declared);
        let (kind, arrays) = match captured.item {
            Held::Tensor(array) if container.is_some() => (container, vec![(name.into(), array)]),
            Held::Tensor(array) if captured.is_constant => {
                let weight = (graph::INITIALIZER, write::tensor(self.original.name(id), &array));
                self.add_weight(id, weight, Some(ValueType::Tensor(array.shape)));
                return Ok(());
            }
            Held::Tensor(array) => {
                self.add_tensor_input(id, array, widened);
                return Ok(());
            }
            Held::Sequence(parts) => {
                let kind = container.or(parts.first().map(|it| ValueType::Sequence(it.shape.element())));
                (kind, (0..).map(|at| format!("{name}.{at}")).zip(parts).collect())
            }
            Held::Nothing => (container, Vec::new()),
        };
        let kind = kind.ok_or_else(|| {
            Error::Unsupported(format!("{name:?} is empty and has no type; cut the node that makes it too"))
        })?;
        self.add(graph::INPUT, write::value_info(self.original.name(id), &kind));
        self.excerpt.inputs.extend(arrays);
        Ok(())
    }

    pub fn add_node(&mut self, id: EntityId) -> Result<()> {
        let copy = self.copier.copy(Kind::Node, &self.original.node(id))?;
        self.add(graph::NODE, copy);
        self.excerpt.nodes.push(id);
        Ok(())
    }

    pub fn add_output(&mut self, id: TensorId, kind: ValueType) {
        self.add(graph::OUTPUT, write::value_info(self.original.name(id), &kind));
        self.excerpt.outputs.push(self.described(id, Some(kind)));
    }

    /// The model's documentation and metadata stay behind: they may be large or private.
    pub fn finish(self) -> Result<Excerpt> {
        let replaced = [model::DOC, model::GRAPH, model::METADATA, model::TRAINING, model::FUNCTION];
        let kept = fields(self.file).filter(|field| !replaced.contains(&field.tag));
        let whole = kept.fold(Message::default(), |whole, field| whole.verbatim(field.whole));
        let whole = whole
            .bytes(model::DOC, format!("Cut from {} by mxray.", self.source.facts.model_name))
            .message(model::GRAPH, self.graph);
        let whole = self.copier.into_functions()?.fold(whole, |whole, it| whole.message(model::FUNCTION, it));
        if whole.length() > MAX_BYTES {
            return Err(Error::Unsupported(
                "the cut is past the 2 GiB of an ONNX file; choose fewer nodes".into(),
            ));
        }
        Ok(Excerpt { model: whole.into_pieces(), ..self.excerpt })
    }

    /// One of a type that NumPy lacks is taken in the wider type, and cast back.
    fn add_tensor_input(&mut self, id: TensorId, array: Array, widened: fn(&Array) -> Array) {
        let (own, wide) = (self.source.name(id), widened(&array));
        let (element, carrier) = (array.shape.element(), wide.shape.element());
        let mut carried = format!("{own}.{carrier}");
        while self.names.contains(carried.as_str()) {
            carried.push('_');
        }
        let cast = write::cast(carried.clone().into(), self.original.name(id), element, self.opset);
        let (spelling, name, array) = match cast.filter(|_| carrier != element) {
            Some(cast) => {
                self.add(graph::NODE, cast);
                let notice = format!("NumPy has no {element}, so {own:?} is cast from the input {carried:?}");
                self.excerpt.notices.push(notice);
                (carried.clone().into(), carried, wide)
            }
            None => (self.original.name(id), own.into(), array),
        };
        self.add(graph::INPUT, write::value_info(spelling, &ValueType::Tensor(array.shape.clone())));
        self.excerpt.inputs.push((name, array));
    }

    fn add_weight(&mut self, id: TensorId, (tag, weight): (u32, Message), kind: Option<ValueType>) {
        self.add(tag, weight);
        if let Some(kind) = kind.as_ref().filter(|_| self.lists_weights) {
            self.add(graph::INPUT, write::value_info(self.original.name(id), kind));
        }
        self.excerpt.weights.push(self.described(id, kind));
    }

    fn described(&self, id: TensorId, kind: Option<ValueType>) -> (String, TensorType) {
        let spelled = |text: String| TensorType::default().spelled(text);
        let shape = match kind {
            Some(ValueType::Tensor(shape)) if shape.is_fixed() => Some(shape),
            Some(ValueType::Tensor(shape)) => {
                let dims = shape.dims().map(|dim| dim.fixed().map_or("?".into(), |it| it.to_string()));
                Some(spelled(format!("{}[{}]", shape.element(), Vec::from_iter(dims).join(","))))
            }
            Some(ValueType::Sequence(element)) => Some(spelled(format!("sequence of {element}"))),
            Some(ValueType::Declared(_)) | None => self.source.declared_shape(id),
        };
        (self.source.name(id).into(), shape.unwrap_or_else(|| spelled("?".into())))
    }

    fn add(&mut self, tag: u32, part: Message) {
        self.graph = std::mem::take(&mut self.graph).message(tag, part);
    }
}
