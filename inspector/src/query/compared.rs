//! A comparison's tensors, placed on the nodes that make them and the instructions that hold them.

use super::Inspector;
use crate::Result;
use mxray_format::model::{EntityId, InstructionId};
use mxray_runtime::run::{ComparedTensor, Comparison};
use std::{collections::HashMap, sync::Arc};

/// A comparison, by node and by instruction.
pub(crate) struct Compared {
    pub comparison: Comparison,
    nodes: HashMap<EntityId, Holdings>,
    instructions: HashMap<InstructionId, Holdings>,
}

/// Which of a tensor's two errors is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    Local,
    Accumulated,
}

/// The greatest error of some tensors.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Deviation {
    pub error: f64,
    /// Whether any of them is a cause, which depends on the local error whichever is meant.
    pub has_cause: bool,
}

/// The compared tensors of one node or instruction.
#[derive(Default)]
pub(crate) struct Holdings {
    /// Their positions in the comparison.
    tensors: Vec<usize>,
    local: Option<Deviation>,
    accumulated: Option<Deviation>,
}

impl Inspector {
    /// The same, with how a run of the program compares with a reference, for the interface to show.
    pub fn with_comparison(self, comparison: Comparison) -> Result<Self> {
        let (mut nodes, mut instructions) = (HashMap::<_, Holdings>::new(), HashMap::<_, Holdings>::new());
        for (at, tensor) in comparison.tensors.iter().enumerate() {
            if let Some(node) = self.maker(tensor.tensor)?.1 {
                nodes.entry(node).or_default().add(at, tensor);
            }
            for holder in self.holders_of(tensor)? {
                instructions.entry(holder).or_default().add(at, tensor);
            }
        }
        Ok(Self { compared: Some(Arc::new(Compared { comparison, nodes, instructions })), ..self })
    }

    pub(crate) fn compared(&self) -> Option<&Compared> {
        self.compared.as_deref()
    }

    /// Its own instruction, the one that it is a view of, the line and the dispatch of that, and a kernel that spoils it.
    fn holders_of(&self, tensor: &ComparedTensor) -> Result<Vec<InstructionId>> {
        let source = self.source(tensor.value)?;
        let mut holders = vec![
            tensor.value.instruction,
            source.instruction,
            self.line_of(source)?.instruction,
            self.outermost(source.instruction)?,
        ];
        holders.extend(tensor.kernel.filter(|kernel| kernel.1 > tensor.tolerance).map(|kernel| kernel.0));
        holders.sort_unstable();
        holders.dedup();
        Ok(holders)
    }
}

impl Compared {
    pub fn of_node(&self, node: EntityId) -> Option<&Holdings> {
        self.nodes.get(&node)
    }

    pub fn of_instruction(&self, id: InstructionId) -> Option<&Holdings> {
        self.instructions.get(&id)
    }

    /// The causes first, and each kind by its error.
    pub fn worst_first(&self, holdings: &Holdings, kind: ErrorKind) -> Vec<&ComparedTensor> {
        let mut tensors = Vec::from_iter(holdings.tensors.iter().map(|&at| &self.comparison.tensors[at]));
        let error = |tensor| Deviation::of(tensor, kind).unwrap_or_default().error;
        tensors.sort_by(|a, b| b.is_cause().cmp(&a.is_cause()).then(error(b).total_cmp(&error(a))));
        tensors
    }
}

impl Holdings {
    /// `None` if that error is known for none of them.
    pub fn deviation(&self, kind: ErrorKind) -> Option<Deviation> {
        match kind {
            ErrorKind::Local => self.local,
            ErrorKind::Accumulated => self.accumulated,
        }
    }

    fn add(&mut self, at: usize, tensor: &ComparedTensor) {
        let with = |known: Option<Deviation>, kind| {
            known.into_iter().chain(Deviation::of(tensor, kind)).reduce(Deviation::joined)
        };
        self.tensors.push(at);
        self.local = with(self.local, ErrorKind::Local);
        self.accumulated = with(self.accumulated, ErrorKind::Accumulated);
    }
}

impl Deviation {
    fn of(tensor: &ComparedTensor, kind: ErrorKind) -> Option<Self> {
        let error = match kind {
            ErrorKind::Local => tensor.local_error()?,
            ErrorKind::Accumulated => tensor.accumulated.error,
        };
        Some(Self { error, has_cause: tensor.is_cause() })
    }

    pub fn joined(self, other: Self) -> Self {
        Self { error: self.error.max(other.error), has_cause: self.has_cause || other.has_cause }
    }
}
