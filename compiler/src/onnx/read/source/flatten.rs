//! Numbers a model's nodes, graph by graph, and resolves the names of its tensors.

use super::order::Dependencies;
use super::scope::{Body, Definition, Scope, look_up};
use super::{BuiltIn, Graph, Source, attributes};
use crate::onnx::fault::some_of;
use crate::onnx::read::data::Reader;
use crate::onnx::read::node::{AttributeValue, Node};
use crate::onnx::read::proto::{
    AttributeProto, Entry, FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto,
    ValueInfoProto, pairs, text,
};
use crate::{Error, Result};
use mxray_format::Bytes;
use mxray_format::model::{Entity, EntityId, EntityKind, Tensor, TensorId};
use prost::Message;
use rustc_hash::FxHashMap;

/// Levels of subgraphs and function calls.
const MAX_DEPTH: usize = 48;
/// Attributes of a node or a function, and opsets of a function: lists that are searched.
const MAX_LIST: usize = 256;
/// The memory that subgraphs and function calls may take, beyond four times the file's size.
const MAX_EXPANSION_BYTES: usize = 1 << 28;
/// About what an entity or a tensor takes in memory, without its strings and attributes.
const RECORD_BYTES: usize = 512;

pub fn flatten(
    model: &ModelProto,
    data: &mut Reader,
    built_in: BuiltIn,
    file_bytes: usize,
) -> Result<Source> {
    let key = |function: &FunctionProto| {
        [domain(&function.domain), function.name.clone(), function.overload.clone()]
    };
    let mut flattener = Flattener {
        functions: model.functions.iter().map(|function| (key(function), function)).collect(),
        opsets: opsets(&model.opset_import),
        data,
        built_in,
        source: Source::default(),
        scopes: Vec::new(),
        dependencies: Dependencies::default(),
        others: Vec::new(),
        allowance: MAX_EXPANSION_BYTES + 4 * file_bytes,
    };
    if model.ir_version < 3 {
        flattener.opsets.entry(Bytes::new()).or_insert(1);
    }
    flattener.scopes.extend(model.graph.as_ref().map(|graph| Scope::new(Body::Graph(graph), String::new())));
    // Each graph adds the scopes of its subgraphs and calls.
    while flattener.source.graphs.len() < flattener.scopes.len() {
        flattener.add_graph(flattener.source.graphs.len())?;
    }
    flattener.finish(model.graph.as_ref().map_or(&[], |graph| &graph.output))
}

struct Flattener<'a> {
    functions: FxHashMap<[Bytes; 3], &'a FunctionProto>,
    opsets: FxHashMap<Bytes, i64>,
    data: &'a mut Reader,
    built_in: BuiltIn,
    source: Source,
    /// One for each of the source's graphs.
    scopes: Vec<Scope<'a>>,
    dependencies: Dependencies,
    /// Initializers and inputs, which are numbered once the nodes are.
    others: Vec<Entity>,
    /// What is left of [`MAX_EXPANSION_BYTES`].
    allowance: usize,
}

impl<'a> Flattener<'a> {
    fn add_graph(&mut self, scope: usize) -> Result<()> {
        let (inputs, nodes, outputs, infos): (_, _, Vec<_>, Vec<_>) = match self.scopes[scope].body {
            Body::Graph(graph) => {
                let infos = graph.input.iter().chain(&graph.output).chain(&graph.value_info);
                let outputs = graph.output.iter().map(|output| &output.name);
                (self.add_inputs(scope, graph)?, &graph.node, outputs.collect(), infos.collect())
            }
            Body::Function(function) => (
                Vec::new(),
                &function.node,
                function.output.iter().collect(),
                function.value_info.iter().collect(),
            ),
        };
        let results = self.bind_call(scope);
        let ids: Vec<_> = (0..nodes.len()).map(|at| EntityId::at(self.source.nodes.len() + at)).collect();
        for node in nodes {
            self.add_node(scope, node, &results)?;
        }
        for (&id, node) in ids.iter().zip(nodes) {
            let inputs = node.input.iter().map(|name| self.resolve(scope, Some(id), name));
            self.source.entities[id.index()].inputs = inputs.collect::<Result<_>>()?;
        }
        for info in infos {
            if let Some((tensor, declared)) = self.scopes[scope].tensor(&info.name).zip(info.r#type.as_ref())
            {
                self.source.declared.entry(tensor).or_insert_with(|| declared.clone());
            }
        }
        let resolve = |name| self.resolve(scope, None, name)?.ok_or_else(|| self.undefined(None, name));
        let outputs = outputs.into_iter().map(resolve).collect::<Result<_>>()?;
        self.source.graphs.push(Graph { inputs, nodes: ids, outputs });
        Ok(())
    }

    /// Defines a graph's initializers and inputs, and gives the inputs that have no initializer.
    fn add_inputs(&mut self, scope: usize, graph: &GraphProto) -> Result<Vec<TensorId>> {
        let sparse = graph.sparse_initializer.iter().map(|sparse| (&sparse.values, Some(sparse)));
        for (proto, sparse) in graph.initializer.iter().map(|dense| (dense, None)).chain(sparse) {
            let tensor = self.define(scope, &proto.name, None, None)?;
            let data = match sparse {
                Some(sparse) => self.data.sparse(sparse),
                None => self.data.dense(proto),
            };
            self.source.initializers.insert(tensor, data);
            let entity = self.entity(scope, &proto.name, &proto.doc_string, &proto.metadata_props)?;
            self.others.push(Entity { kind: EntityKind::Initializer, outputs: vec![Some(tensor)], ..entity });
        }
        let (mut inputs, owner) = (Vec::new(), self.scopes[scope].owner);
        for input in &graph.input {
            let earlier = self.scopes[scope].tensor(&input.name);
            if let Some(tensor) = earlier.filter(|tensor| self.source.initializers.contains_key(tensor)) {
                self.source.defaults.extend(owner.is_none().then_some(tensor));
                continue;
            }
            let tensor = self.define(scope, &input.name, None, None)?;
            inputs.push(tensor);
            // A subgraph's inputs come from the node that runs it.
            self.source.tensors[tensor.index()].producer = owner;
            if owner.is_none() {
                let entity = self.entity(scope, &input.name, &input.doc_string, &input.metadata_props)?;
                self.others.push(Entity { kind: EntityKind::Input, outputs: vec![Some(tensor)], ..entity });
            }
        }
        Ok(inputs)
    }

    /// A function's inputs and outputs are the very tensors of its call. Defines the inputs, and gives
    /// the outputs by their names in the body.
    fn bind_call(&mut self, scope: usize) -> FxHashMap<&'a Bytes, TensorId> {
        let Scope { body: Body::Function(function), call: Some((call, _)), names, .. } =
            &mut self.scopes[scope]
        else {
            return FxHashMap::default();
        };
        let Entity { inputs, outputs, .. } = &self.source.entities[call.index()];
        for (at, name) in function.input.iter().enumerate() {
            names.insert(name.clone(), Definition { tensor: inputs.get(at).copied().flatten(), node: None });
        }
        function.output.iter().zip(outputs).filter_map(|(name, &tensor)| Some((name, tensor?))).collect()
    }

    fn add_node(
        &mut self,
        scope: usize,
        proto: &'a NodeProto,
        results: &FxHashMap<&Bytes, TensorId>,
    ) -> Result<()> {
        let (id, domain) = (EntityId::at(self.source.nodes.len()), domain(&proto.domain));
        let mut entity = self.entity(scope, &proto.name, &proto.doc_string, &proto.metadata_props)?;
        (entity.op_type, entity.domain) = (text(&proto.op_type), text(&domain));
        for name in &proto.output {
            let defined =
                (!name.is_empty()).then(|| self.define(scope, name, Some(id), results.get(name).copied()));
            entity.outputs.push(defined.transpose()?);
        }
        let mut node = Node { opset: self.opset(scope, &domain)?, ..Node::default() };
        check_list(proto.attribute.len())?;
        for attribute in &proto.attribute {
            let Some(value) = self.attribute(scope, id, attribute)? else { continue };
            self.spend(scope, attributes::footprint(&value))?;
            entity.attributes.push((text(&attribute.name), attributes::show(&value)));
            node.attributes.push((text(&attribute.name), value));
        }
        let function = self.functions.get(&[domain, proto.op_type.clone(), proto.overload.clone()]);
        if let Some(&function) =
            function.filter(|_| !(self.built_in)(&entity.domain, &entity.op_type, node.opset))
        {
            check_list(function.attribute_proto.len().max(function.opset_import.len()))?;
            let callee = Scope::new(Body::Function(function), entity.op_type.clone());
            let body = self.add_scope(scope, id, Scope { call: Some((id, function)), ..callee })?;
            self.spend(body, function.encoded_len())?;
            node.body = Some(body);
        }
        self.source.entities.push(entity);
        self.source.nodes.push(node);
        self.dependencies.add_node();
        Ok(())
    }

    /// The version of a domain that the enclosing function imports, or else the model.
    fn opset(&self, scope: usize, wanted: &Bytes) -> Result<i64> {
        let mut imports = self.scopes[scope].call.iter().flat_map(|(_, function)| &function.opset_import);
        let imported = imports.find(|opset| domain(&opset.domain) == wanted).map(|opset| opset.version);
        // The version of any other domain decides nothing here.
        let version = imported.or(self.opsets.get(wanted).copied()).or((!wanted.is_empty()).then_some(1));
        version.ok_or_else(|| {
            Error::Invalid("the model imports no opset: it is cut short, or needs `opset_import`".into())
        })
    }

    /// `None` if it refers to an attribute that the call leaves out and that has no default.
    fn attribute(
        &mut self,
        scope: usize,
        node: EntityId,
        proto: &'a AttributeProto,
    ) -> Result<Option<AttributeValue>> {
        let call = self.scopes[scope].call;
        if let Some((call, function)) = call.filter(|_| !proto.ref_attr_name.is_empty()) {
            let given = self.source.nodes[call.index()].attribute(&text(&proto.ref_attr_name));
            if let Some(AttributeValue::Graph(_)) = given {
                return Err(Error::Unsupported(format!(
                    "{} passes a graph to a function, which is not supported",
                    self.source.describe(call)
                )));
            }
            let default =
                || function.attribute_proto.iter().find(|default| default.name == proto.ref_attr_name);
            return Ok(given.cloned().or_else(|| Some(attributes::read(default()?, self.data))));
        }
        let Some(graph) = &proto.g else { return Ok(Some(attributes::read(proto, self.data))) };
        let subgraph =
            Scope { outer: Some(scope), call, ..Scope::new(Body::Graph(graph), text(&proto.name)) };
        Ok(Some(AttributeValue::Graph(self.add_scope(scope, node, subgraph)?)))
    }

    fn add_scope(&mut self, within: usize, owner: EntityId, scope: Scope<'a>) -> Result<usize> {
        let depth = self.scopes[within].depth + 1;
        if depth > MAX_DEPTH {
            return Err(Error::Invalid(format!(
                "subgraphs and function calls are nested more than {MAX_DEPTH} deep; does {:?} call itself?",
                scope.label
            )));
        }
        self.scopes.push(Scope { owner: Some(owner), depth, ..scope });
        Ok(self.scopes.len() - 1)
    }

    /// Counts memory outside the main graph: calls that multiply can ask for any amount.
    fn spend(&mut self, scope: usize, bytes: usize) -> Result<()> {
        let left = self.allowance.checked_sub(if scope == 0 { 0 } else { bytes });
        self.allowance = left.ok_or_else(|| {
            Error::Invalid("the model's subgraphs and function calls expand past the limit of 256 MiB".into())
        })?;
        Ok(())
    }

    fn entity(&mut self, scope: usize, name: &Bytes, doc: &Bytes, metadata: &[Entry]) -> Result<Entity> {
        let (parent, parent_graph) = (self.scopes[scope].owner, self.scopes[scope].label.clone());
        self.spend(scope, RECORD_BYTES * (1 + metadata.len() / 8) + parent_graph.len())?;
        let (name, doc, metadata) = (text(name), text(doc), pairs(metadata).collect());
        Ok(Entity { name, doc, metadata, parent, parent_graph, ..Entity::default() })
    }

    /// Gives a name to a new tensor, or to the output of a call that it stands for.
    fn define(
        &mut self,
        scope: usize,
        name: &Bytes,
        node: Option<EntityId>,
        alias: Option<TensorId>,
    ) -> Result<TensorId> {
        self.spend(scope, RECORD_BYTES)?;
        let tensor = alias.unwrap_or_else(|| {
            let mut tensor = Tensor::new(text(name));
            tensor.producer = node;
            self.source.tensors.push(tensor);
            TensorId::at(self.source.tensors.len() - 1)
        });
        match self.scopes[scope].names.insert(name.clone(), Definition { tensor: Some(tensor), node }) {
            Some(_) => {
                Err(Error::Invalid(format!("tensor {:?} is defined twice; rename one of them", text(name))))
            }
            None => Ok(tensor),
        }
    }

    /// The tensor that a node, or else the graph's output, means by a name.
    fn resolve(&mut self, scope: usize, user: Option<EntityId>, name: &Bytes) -> Result<Option<TensorId>> {
        if name.is_empty() {
            return Ok(None);
        }
        let (definition, reader) =
            look_up(&self.scopes, scope, user, name).ok_or_else(|| self.undefined(user, name))?;
        if let Some((reader, writer)) = reader.zip(definition.node) {
            self.dependencies.add(reader, writer);
        }
        Ok(definition.tensor)
    }

    fn undefined(&self, user: Option<EntityId>, name: &Bytes) -> Error {
        let user = user.map_or("a graph's output".into(), |node| self.source.describe(node));
        Error::Invalid(format!(
            "{user} needs the undefined tensor {:?}; add the input, initializer or node that makes it",
            text(name)
        ))
    }

    fn finish(mut self, outputs: &[ValueInfoProto]) -> Result<Source> {
        self.others.sort_by_key(|entity| entity.kind);
        for entity in std::mem::take(&mut self.others) {
            for tensor in entity.outputs.iter().flatten() {
                self.source.tensors[tensor.index()].producer = Some(EntityId::at(self.source.entities.len()));
            }
            self.source.entities.push(entity);
        }
        for (output, tensor) in outputs.iter().zip(self.source.main().outputs.clone()) {
            let entity = self.entity(0, &output.name, &output.doc_string, &output.metadata_props)?;
            self.source.outputs.push(EntityId::at(self.source.entities.len()));
            self.source.entities.push(Entity {
                kind: EntityKind::Output,
                inputs: vec![Some(tensor)],
                ..entity
            });
        }
        for graph in 0..self.source.graphs.len() {
            let sorted = self.dependencies.sort(&self.source.graphs[graph].nodes);
            self.source.graphs[graph].nodes = sorted.map_err(|members| cycle(&self.source, &members))?;
        }
        Ok(self.source)
    }
}

/// ONNX's own domain has two spellings.
fn domain(name: &Bytes) -> Bytes {
    if name == "ai.onnx" { Bytes::new() } else { name.clone() }
}

fn opsets(imports: &[OperatorSetIdProto]) -> FxHashMap<Bytes, i64> {
    imports.iter().map(|opset| (domain(&opset.domain), opset.version)).collect()
}

fn check_list(length: usize) -> Result<()> {
    if length <= MAX_LIST {
        return Ok(());
    }
    Err(Error::Invalid(format!("a node or a function is past the limit of {MAX_LIST} attributes or opsets")))
}

fn cycle(source: &Source, members: &[EntityId]) -> Error {
    let names = some_of(members.iter().map(|&node| source.describe(node)));
    Error::Invalid(format!("the graph has a cycle through {names}; no node may depend on its own output"))
}
