//! A kernel's body without its names and origins: what dispatches must agree on to share code.

use crate::ir::{DType, Extent, Graph, InstructionId, Op, Shape, View};
use rustc_hash::FxHashMap;

/// Parameters first, the return last.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Body(Vec<Line>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Line {
    pub op: Op,
    /// Earlier lines.
    pub inputs: Vec<usize>,
    /// It means nothing for the return.
    pub shape: Shape,
}

impl std::ops::Deref for Body {
    type Target = [Line];

    fn deref(&self) -> &[Line] {
        &self.0
    }
}

impl Body {
    pub(super) fn new(graph: &Graph, order: &[InstructionId]) -> Self {
        let lines: FxHashMap<_, _> = order.iter().copied().zip(0..).collect();
        let line = |&id: &InstructionId| Line {
            op: graph[id].op.clone(),
            inputs: graph[id].inputs.iter().map(|input| lines[&input.instruction]).collect(),
            shape: graph[id]
                .results
                .first()
                .map_or(Shape::new(DType::Bool, []), |result| result.shape.clone()),
        };
        Self(order.iter().map(line).collect())
    }

    /// The lines that the kernel stores.
    pub fn results(&self) -> &[usize] {
        self.last().map_or(&[], |line| &line.inputs)
    }

    /// The line behind each of the kernel's arguments: the parameters, then the results.
    pub fn arguments(&self) -> Vec<usize> {
        self.lines_where(|op| *op == Op::Parameter).chain(self.results().iter().copied()).collect()
    }

    /// The variables in it, by name, which the kernel takes after those.
    pub fn variables(&self) -> Vec<Extent> {
        Extent::variables_of(
            self.iter().flat_map(|line| [line.shape.dims.clone(), line.op.extents()]).flatten(),
        )
    }

    pub fn lines_where(&self, holds: impl Fn(&Op) -> bool) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(move |&line| holds(&self[line].op))
    }

    pub fn operand(&self, line: usize, slot: usize) -> &Line {
        &self[self[line].inputs[slot]]
    }

    /// The first few distinct primitives that do its work, such as `dot_add_erf`.
    pub fn summary(&self) -> String {
        const MAX_WORDS: usize = 5;
        let is_work = |op: &Op| op.is_pure() && op.as_constant().is_none();
        let computes = self.iter().any(|line| is_work(&line.op) && !line.op.only_indexes());
        let mut words = Vec::new();
        for op in self.iter().map(|line| &line.op).filter(|op| is_work(op)) {
            let is_telling = !computes || !op.only_indexes() || matches!(op, Op::View(View::Window { .. }));
            if is_telling && !words.contains(&op.name()) && words.len() < MAX_WORDS {
                words.push(op.name());
            }
        }
        words.join("_")
    }
}
