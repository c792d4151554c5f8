//! The source graph, and the links from instructions to it.

use super::attribute::Attributes;
use super::ids::{EntityId, RewriteId, TensorId, Value};
use super::named::named_enum;
use super::tensor::TensorType;
use std::borrow::Cow;

/// A key of a node's metadata, since [`Fate`] cannot grow.
const OUTSIDE: &str = "mxray.outside";
/// Another, whose value is the node's result in terms of the variables.
const EXTENTS: &str = "mxray.extents";
/// Another, whose value says why the node is opaque.
const OBSTACLE: &str = "mxray.obstacle";

/// A node, initializer, input or output of the source graph.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entity {
    /// Which of those it is.
    pub kind: EntityKind,
    /// A label: it may be empty or repeat.
    pub name: String,
    /// A node's operator; empty if not known.
    pub op_type: String,
    /// The operator's domain; empty for ONNX's own.
    pub domain: String,
    /// A node's attributes. Large tensors and subgraphs are described, not held.
    pub attributes: Attributes,
    /// The tensors that it reads; `None` where an optional one is left out.
    pub inputs: Vec<Option<TensorId>>,
    /// The tensors that it defines.
    pub outputs: Vec<Option<TensorId>>,
    /// The node whose subgraph holds it, or whose function call it is a part of.
    pub parent: Option<EntityId>,
    /// The parent's attribute (`then_branch`) or function that holds it.
    pub parent_graph: String,
    /// Its doc string.
    pub doc: String,
    /// Its metadata, as key and value.
    pub metadata: Vec<(String, String)>,
    /// What became of it.
    pub fate: Fate,
    /// The rewrite that decided its fate.
    pub decided_by: Option<RewriteId>,
}

impl Entity {
    /// Its name or, if it has none, `OpType#id`.
    pub fn symbol(&self, id: EntityId) -> Cow<'_, str> {
        if self.name.is_empty() { format!("{}#{id}", self.op_type).into() } else { (&self.name).into() }
    }

    /// Whether it is a node of the model that lies outside the program, which is one part of that model.
    pub fn is_outside(&self) -> bool {
        self.fate == Fate::Unknown && self.metadata.iter().any(|(key, _)| key == OUTSIDE)
    }

    /// Makes it one that [is outside](Self::is_outside).
    pub fn put_outside(&mut self) {
        self.fate = Fate::Unknown;
        self.metadata.retain(|(key, _)| key != OUTSIDE);
        self.metadata.push((OUTSIDE.into(), String::new()));
    }

    /// For a node that only decides a shape: its result in terms of the variables, such as `[batch,384]`.
    pub fn extents(&self) -> Option<&str> {
        let known =
            self.metadata.iter().find(|(key, _)| key == EXTENTS).filter(|_| self.fate == Fate::Folded);
        known.map(|(_, extents)| extents.as_str())
    }

    /// Gives it [`extents`](Self::extents).
    pub fn set_extents(&mut self, extents: String) {
        self.metadata.retain(|(key, _)| key != EXTENTS);
        self.metadata.push((EXTENTS.into(), extents));
    }

    /// Why it could not be compiled.
    pub fn obstacle(&self) -> Option<&str> {
        self.metadata.iter().find(|(key, _)| key == OBSTACLE).map(|(_, reason)| reason.as_str())
    }

    /// Gives it an [`obstacle`](Self::obstacle).
    pub fn set_obstacle(&mut self, reason: String) {
        self.metadata.retain(|(key, _)| key != OBSTACLE);
        self.metadata.push((OBSTACLE.into(), reason));
    }

    /// The word for what became of it: its fate's, or `outside`.
    pub fn fate_name(&self) -> &'static str {
        if self.is_outside() { "outside" } else { self.fate.name() }
    }
}

/// A tensor of the source graph.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tensor {
    /// Its name in the model.
    pub name: String,
    /// Its shape, where known.
    pub shape: Option<TensorType>,
    /// The node, initializer or input that defines it.
    pub producer: Option<EntityId>,
    /// Where it went: the value of the final program that holds it. That is one in a kernel's body
    /// if the tensor is never stored.
    pub value: Option<Value>,
}

impl Tensor {
    /// A tensor of which only the name is known so far.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// Says that an instruction stands for a source entity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    /// The entity.
    pub entity: EntityId,
    /// In what way.
    pub role: Role,
    /// The rewrite that put it on this instruction.
    pub added_by: RewriteId,
    /// Whether it was worked out afterwards, not recorded by the compiler.
    pub inferred: bool,
    /// For a node of an ONNX function, the calling node. [`Entity::parent`] leads on from there.
    pub call_site: Option<EntityId>,
}

named_enum! {
    /// The kinds of source entity.
    EntityKind {
        /// An operator's application.
        #[default]
        Node = "node",
        /// A weight.
        Initializer = "initializer",
        /// A graph's input.
        Input = "input",
        /// A graph's output.
        Output = "output",
    }
}

named_enum! {
    /// How an instruction stands for an entity.
    Role {
        /// It does the node's work, or is the input or output.
        Computes = "computes",
        /// It is a constant that holds the node or initializer.
        Folded = "folded",
        /// It was inserted on the node's behalf, as a copy or a cast is.
        Inserted = "inserted",
        /// It does the work of a node that was a duplicate of another.
        Merged = "merged",
        /// The file does not say.
        #[default]
        Unknown = "unknown",
    }
}

named_enum! {
    /// What became of a node: the first of these that holds.
    Fate {
        /// It does work at run time.
        Kernel = "kernel",
        /// It became indexing.
        View = "view",
        /// It was evaluated while compiling.
        Folded = "folded",
        /// It is a duplicate of another node.
        Merged = "merged",
        /// It does nothing, or nothing uses it.
        Removed = "removed",
        /// It is not supported.
        Opaque = "opaque",
        /// The file does not say.
        #[default]
        Unknown = "unknown",
    }
}
