//! The lines between the two products of an attention, in the forms that fusion accepts.

use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::Register;
use crate::codegen::pointwise::round;
use crate::ir::{Binary, Compare, Extent, Op, Reduction, Unary, View};
use crate::kernel::Body;

pub struct Softmax {
    /// What the first product has become once it is scaled and masked.
    pub scores: usize,
    /// The greatest of a row, each less that, its exponential, and the sum of those.
    pub peak: usize,
    pub shift: usize,
    pub exponential: usize,
    pub total: usize,
    /// By the total. A part of the keys has none, and leaves that to the kernel that joins the parts.
    pub division: Option<usize>,
    /// The lines from there to the second product: conversions, and selections of zero for a row without a softmax.
    tail: Vec<usize>,
    /// Whether a score can be −∞ whatever its product, and is so wherever it is for a product of 0.
    pub may_hide_keys: bool,
}

impl Softmax {
    pub fn of(body: &Body, [scoring, weighing]: [usize; 2]) -> Self {
        let reduction = |wanted: Reduction| {
            let mut lines =
                body.lines_where(move |op| matches!(op, Op::Reduce { kind, .. } if *kind == wanted));
            lines.next().expect("fusion found a softmax")
        };
        let (peak, total) = (reduction(Reduction::Max), reduction(Reduction::Sum));
        let (scores, exponential) = (body[peak].inputs[0], body[total].inputs[0]);
        let source = |&line: &usize| match (&body[line].op, &body[line].inputs[..]) {
            _ if line == exponential => None,
            (Op::Select, [_, _, weights]) => Some(*weights),
            (_, inputs) => inputs.first().copied(),
        };
        let mut tail = Vec::from_iter(std::iter::successors(Some(body[weighing].inputs[0]), source));
        tail.reverse();
        Self {
            scores,
            peak,
            shift: body[exponential].inputs[0],
            exponential,
            total,
            division: tail.iter().copied().find(|&line| body[line].op == Op::Binary(Binary::Div)),
            tail,
            may_hide_keys: may_hide_keys(body, scoring, scores),
        }
    }

    /// Into how many parts the keys are divided.
    pub fn parts(&self, body: &Body) -> Extent {
        let dims = &body[self.scores].shape.dims;
        if self.division.is_none() { dims[dims.len() - 3] } else { Extent::ONE }
    }

    /// Weights as the second product takes them. They are rounded before they are divided by their total, not after.
    pub fn rounded<'f>(&self, elements: &Elements<'f>, weights: Register<'f>) -> Register<'f> {
        self.tail.iter().fold(weights, |weights, &line| match elements.body[line].op {
            Op::Convert { to } => elements.for_line(line, || round(weights, to)),
            _ => weights,
        })
    }

    /// The second product's results, from its sums and the total of their weights.
    pub fn normalised<'f>(
        &self,
        elements: &Elements<'f>,
        sums: Register<'f>,
        total: Register<'f>,
    ) -> Register<'f> {
        self.tail.iter().fold(sums, |sums, &line| match elements.body[line].op {
            Op::Binary(Binary::Div) => elements.for_line(line, || sums * (total.like(1.0) / total)),
            Op::Select => {
                // A row that sees no key has a total of 0. Its weights are NaN, as are those of a row whose total is.
                let condition = elements.body[line].inputs[0];
                let predicate =
                    if elements.body[condition].op == Op::Compare(Compare::Ne) { "ueq" } else { "oeq" };
                let is_void = elements.for_line(condition, || total.compare(predicate, 0.0));
                elements.for_line(line, || sums.unless(is_void, 0.0))
            }
            _ => sums,
        })
    }
}

fn may_hide_keys(body: &Body, scoring: usize, scores: usize) -> bool {
    let (mut follows, mut is_masked) = (vec![false; scores + 1], false);
    follows[scoring] = true;
    for line in scoring + 1..=scores {
        let from = Vec::from_iter(body[line].inputs.iter().map(|&input| follows[input]));
        follows[line] = from.contains(&true);
        match (&body[line].op, &from[..]) {
            _ if !follows[line] => {}
            (Op::Select, [false, ..])
            | (Op::Binary(Binary::Add), _)
            | (Op::Binary(Binary::Sub), [_, false]) => is_masked = true,
            (Op::Binary(Binary::Mul), [true, false] | [false, true])
            | (Op::Binary(Binary::Div), [_, false])
            | (Op::Unary(Unary::Tanh) | Op::Convert { .. } | Op::Pad { .. }, _)
            | (Op::View(View::Reshape { .. } | View::Transpose { .. }), _) => {}
            _ => return false,
        }
    }
    is_masked
}
