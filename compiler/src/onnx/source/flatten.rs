//! Numbers a model's nodes, graph by graph, and resolves the names of its tensors.

use super::order::Dependencies;
use super::{Graph, Source, attributes};
use crate::onnx::data::Reader;
use crate::onnx::node::{AttributeValue, Node};
use crate::onnx::ops;
use crate::onnx::proto::{
    AttributeProto, Entry, FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto,
    ValueInfoProto, pairs, text,
};
use crate::{Error, Result};
use mxray_format::{Bytes, Entity, EntityId, EntityKind, Tensor, TensorId};
use prost::Message;
use rustc_hash::FxHashMap;

/// Levels of subgraphs and function calls.
const MAX_DEPTH: usize = 48;
/// The memory that expanding function calls may take, beyond a multiple of the file's size.
const MAX_EXPANSION_BYTES: usize = 1 << 28;
/// About what a node takes in memory, without its strings and attributes.
const NODE_BYTES: usize = 1024;

pub fn flatten(model: &ModelProto, data: &mut Reader, file_bytes: usize) -> Result<Source> {
    let key = |function: &FunctionProto| {
        [domain(&function.domain), function.name.clone(), function.overload.clone()]
    };
    let mut flattener = Flattener {
        functions: model.functions.iter().map(|function| (key(function), function)).collect(),
        opsets: opsets(&model.opset_import),
        data,
        source: Source::default(),
        scopes: Vec::new(),
        dependencies: Dependencies::default(),
        others: Vec::new(),
        allowance: MAX_EXPANSION_BYTES + 4 * file_bytes,
    };
    if model.ir_version < 3 {
        flattener.opsets.entry(Bytes::new()).or_insert(1);
    }
    flattener.scopes.extend(model.graph.as_ref().map(|graph| Scope::new(Body::Graph(graph))));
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
    source: Source,
    /// One for each of the source's graphs.
    scopes: Vec<Scope<'a>>,
    dependencies: Dependencies,
    /// Initializers and inputs, which are numbered once the nodes are.
    others: Vec<Entity>,
    /// What is left of [`MAX_EXPANSION_BYTES`].
    allowance: usize,
}

#[derive(Clone, Copy)]
enum Body<'a> {
    Graph(&'a GraphProto),
    Function(&'a FunctionProto),
}

struct Scope<'a> {
    body: Body<'a>,
    /// The node that holds or calls it, and the attribute or the function's name.
    owner: Option<(EntityId, String)>,
    /// The scope whose tensors it sees. A function sees none.
    outer: Option<usize>,
    /// The innermost call that it is a part of.
    call: Option<(EntityId, &'a FunctionProto)>,
    depth: usize,
    names: FxHashMap<Bytes, Definition>,
}

#[derive(Clone, Copy)]
struct Definition {
    /// `None` for a function's input that the call leaves out.
    tensor: Option<TensorId>,
    node: Option<EntityId>,
}

impl<'a> Scope<'a> {
    fn new(body: Body<'a>) -> Self {
        Self { body, owner: None, outer: None, call: None, depth: 0, names: FxHashMap::default() }
    }
}

impl<'a> Flattener<'a> {
    fn add_graph(&mut self, scope: usize) -> Result<()> {
        let (inputs, nodes, outputs, infos): (_, _, Vec<_>, Vec<_>) = match self.scopes[scope].body {
            Body::Graph(graph) => {
                let infos = graph.value_info.iter().chain(&graph.output).chain(&graph.input);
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
            let tensor = self.scopes[scope].names.get(&info.name).and_then(|definition| definition.tensor);
            self.source.declared.extend(tensor.zip(info.r#type.clone()));
        }
        let resolve =
            |name| self.resolve(scope, None, name)?.ok_or_else(|| undefined("an output of a graph is", name));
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
            let entity = self.entity(scope, &proto.name, &proto.doc_string, &proto.metadata_props);
            self.others.push(Entity { kind: EntityKind::Initializer, outputs: vec![Some(tensor)], ..entity });
        }
        let (mut inputs, owner) = (Vec::new(), self.scopes[scope].owner.as_ref().map(|owner| owner.0));
        for input in &graph.input {
            let earlier = self.scopes[scope].names.get(&input.name).and_then(|definition| definition.tensor);
            if let Some(tensor) = earlier.filter(|tensor| self.source.initializers.contains_key(tensor)) {
                self.source.defaults.extend(owner.is_none().then_some(tensor));
                continue;
            }
            let tensor = self.define(scope, &input.name, None, None)?;
            inputs.push(tensor);
            // A subgraph's inputs come from the node that runs it.
            self.source.tensors[tensor.index()].producer = owner;
            if owner.is_none() {
                let entity = self.entity(scope, &input.name, &input.doc_string, &input.metadata_props);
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
        let mut entity = self.entity(scope, &proto.name, &proto.doc_string, &proto.metadata_props);
        (entity.op_type, entity.domain) = (text(&proto.op_type), text(&domain));
        for name in &proto.output {
            let defined =
                (!name.is_empty()).then(|| self.define(scope, name, Some(id), results.get(name).copied()));
            entity.outputs.push(defined.transpose()?);
        }
        let call = self.scopes[scope].call;
        let imported = call
            .iter()
            .flat_map(|call| &call.1.opset_import)
            .find(|opset| self::domain(&opset.domain) == domain);
        let opset = imported.map(|opset| opset.version).or_else(|| self.opsets.get(&domain).copied());
        if opset.is_none() && domain.is_empty() {
            return Err(Error::Invalid(
                "the model imports no opset: it is cut short, or needs `opset_import`".into(),
            ));
        }
        let mut node = Node { opset: opset.unwrap_or(1), ..Node::default() };
        for attribute in &proto.attribute {
            node.attributes
                .extend(self.attribute(scope, id, attribute)?.map(|value| (text(&attribute.name), value)));
        }
        entity.attributes =
            node.attributes.iter().map(|(name, value)| (name.clone(), attributes::show(value))).collect();
        node.row = ops::find(&entity.domain, &entity.op_type, node.opset);
        let function = self.functions.get(&[domain, proto.op_type.clone(), proto.overload.clone()]);
        if let Some(&function) = function.filter(|_| node.row.is_none()) {
            let callee = Scope { call: Some((id, function)), ..Scope::new(Body::Function(function)) };
            node.body = Some(self.add_scope(scope, (id, entity.op_type.clone()), callee)?);
            self.spend(function.encoded_len())?;
        }
        if call.is_some() {
            self.spend(
                NODE_BYTES + node.attributes.iter().map(|pair| attributes::footprint(&pair.1)).sum::<usize>(),
            )?;
        }
        self.source.entities.push(entity);
        self.source.nodes.push(node);
        self.dependencies.add_node();
        Ok(())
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
        let subgraph = Scope { outer: Some(scope), call, ..Scope::new(Body::Graph(graph)) };
        Ok(Some(AttributeValue::Graph(self.add_scope(scope, (node, text(&proto.name)), subgraph)?)))
    }

    fn add_scope(&mut self, within: usize, owner: (EntityId, String), scope: Scope<'a>) -> Result<usize> {
        let depth = self.scopes[within].depth + 1;
        if depth > MAX_DEPTH {
            return Err(Error::Invalid(format!(
                "subgraphs and function calls are nested more than {MAX_DEPTH} deep; does {:?} call itself?",
                owner.1
            )));
        }
        self.scopes.push(Scope { owner: Some(owner), depth, ..scope });
        Ok(self.scopes.len() - 1)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        let too_much =
            || Error::Invalid("the model's function calls expand to more than 256 MiB of nodes".into());
        self.allowance = self.allowance.checked_sub(bytes).ok_or_else(too_much)?;
        Ok(())
    }

    fn entity(&self, scope: usize, name: &Bytes, doc: &Bytes, metadata: &[Entry]) -> Entity {
        let (parent, parent_graph) = self.scopes[scope].owner.clone().unzip();
        let (name, doc, metadata) = (text(name), text(doc), pairs(metadata).collect());
        Entity {
            name,
            doc,
            metadata,
            parent,
            parent_graph: parent_graph.unwrap_or_default(),
            ..Entity::default()
        }
    }

    /// Gives a name to a new tensor, or to the output of a call that it stands for.
    fn define(
        &mut self,
        scope: usize,
        name: &Bytes,
        node: Option<EntityId>,
        alias: Option<TensorId>,
    ) -> Result<TensorId> {
        let tensor = alias.unwrap_or_else(|| {
            self.source.tensors.push(Tensor { name: text(name), producer: node, ..Tensor::default() });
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
        let (mut scope, mut reader) = (&self.scopes[scope], user);
        let definition = loop {
            match (scope.names.get(name), scope.outer) {
                (Some(definition), _) => break definition,
                (None, Some(outer)) => {
                    (reader, scope) = (scope.owner.as_ref().map(|owner| owner.0), &self.scopes[outer])
                }
                (None, None) => {
                    let user = user.map(|node| format!("{} reads", self.source.describe(node)));
                    return Err(undefined(user.as_deref().unwrap_or("an output of a graph is"), name));
                }
            }
        };
        if let Some((reader, writer)) = reader.zip(definition.node) {
            self.dependencies.add(reader, writer);
        }
        Ok(definition.tensor)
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
            let entity = self.entity(0, &output.name, &output.doc_string, &output.metadata_props);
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

fn undefined(user: &str, name: &Bytes) -> Error {
    Error::Invalid(format!(
        "{user} the undefined tensor {:?}; add the input, initializer or node that makes it",
        text(name)
    ))
}

fn cycle(source: &Source, members: &[EntityId]) -> Error {
    let names = crate::onnx::failures::some_of(members.iter().map(|&node| source.describe(node)));
    Error::Invalid(format!("the graph has a cycle through {names}; no node may depend on its own output"))
}
