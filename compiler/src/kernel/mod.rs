//! A kernel's plan: what fusion decided, and all that code generation starts from.

mod body;

pub use body::{Body, Line};

use crate::ir::{Domain, Graph, InstructionId};

/// Dispatches with equal plans can share their code.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Plan {
    pub body: Body,
    pub domain: Domain,
}

impl Plan {
    /// The plan of an instruction, if it is a dispatch, and the instruction behind each line of its body.
    pub fn of(graph: &Graph, id: InstructionId) -> Option<(Self, Vec<InstructionId>)> {
        let module = *graph[id].submodules.first()?;
        let (domain, order) = (graph[module].domain.clone()?, graph.order(module));
        Some((Self { body: Body::new(graph, &order), domain }, order))
    }
}
