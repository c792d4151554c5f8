//! Algebra and reshapes. No rule changes a result, but that `x + 0` keeps the sign of a zero `x`.

use crate::eval::{self, Scalar};
use crate::ir::{Binary, Graph, InstructionId, IrError, Op, Rewriter, Unary, Value, View, result_of};

type Rule = fn(&mut Rewriter, InstructionId) -> Option<Result<(), IrError>>;

pub fn run(rewriter: &mut Rewriter) -> Result<(), IrError> {
    let order = rewriter.top_level();
    apply(rewriter, order.iter(), &[drop_no_op, drop_double_negation, square, multiply_by_reciprocal])?;
    // Users come first, so that a whole chain collapses in one rewrite.
    apply(rewriter, order.iter().rev(), &[join_reshapes, join_transposes])
}

fn apply<'a>(
    rewriter: &mut Rewriter,
    order: impl Iterator<Item = &'a InstructionId>,
    rules: &[Rule],
) -> Result<(), IrError> {
    for &id in order {
        if rewriter[id].is_live() && rewriter[id].op.is_pure() {
            rules.iter().find_map(|rule| rule(rewriter, id)).transpose()?;
        }
    }
    Ok(())
}

/// The number that fills a constant.
fn splat(graph: &Graph, value: Value) -> Option<f64> {
    eval::splat(graph.constant(value)?).map(Scalar::as_f64)
}

fn drop_no_op(rewriter: &mut Rewriter, id: InstructionId) -> Option<Result<(), IrError>> {
    let is = |value: Value, number: f64| splat(rewriter, value) == Some(number);
    let (rule, kept) = match (&rewriter[id].op, &rewriter[id].inputs[..]) {
        (Op::Binary(Binary::Add | Binary::Sub), &[x, zero]) if is(zero, 0.0) => ("add-zero", x),
        (Op::Binary(Binary::Add), &[zero, x]) if is(zero, 0.0) => ("add-zero", x),
        (Op::Binary(Binary::Mul | Binary::Div | Binary::Pow), &[x, one]) if is(one, 1.0) => ("times-one", x),
        (Op::Binary(Binary::Mul), &[one, x]) if is(one, 1.0) => ("times-one", x),
        (Op::Select, &[condition, x, _]) if is(condition, 1.0) => ("known-condition", x),
        (Op::Select, &[condition, _, x]) if is(condition, 0.0) => ("known-condition", x),
        (Op::View(View::Transpose { perm }), &[x]) if perm.is_sorted() => ("identity", x),
        (Op::View(View::Slice { steps, .. }), &[x]) if steps.iter().all(|&step| step == 1) => ("identity", x),
        // These do nothing if they leave the shape as it is, which is checked below.
        (
            Op::View(View::Reshape { .. })
            | Op::View(View::Broadcast { .. })
            | Op::Convert { .. }
            | Op::Bitcast { .. },
            &[x],
        )
        | (Op::Reduce { .. } | Op::Concat { .. }, &[x])
        | (Op::Pad { .. }, &[x, _]) => ("identity", x),
        _ => return None,
    };
    (rewriter.shape(kept).packed() == *rewriter.shape(result_of(id))).then(|| {
        rewriter.bypass(rule, result_of(id), kept);
        Ok(())
    })
}

fn drop_double_negation(rewriter: &mut Rewriter, id: InstructionId) -> Option<Result<(), IrError>> {
    let inner = &rewriter[rewriter[id].inputs.first()?.instruction];
    let cancels = matches!(inner.op, Op::Unary(Unary::Neg | Unary::Not)) && inner.op == rewriter[id].op;
    let x = *inner.inputs.first().filter(|_| cancels)?;
    rewriter.bypass("double-negation", result_of(id), x);
    Some(Ok(()))
}

fn square(rewriter: &mut Rewriter, id: InstructionId) -> Option<Result<(), IrError>> {
    let (Op::Binary(Binary::Pow), &[x, exponent]) = (&rewriter[id].op, &rewriter[id].inputs[..]) else {
        return None;
    };
    (splat(rewriter, exponent)? == 2.0 && rewriter.shape(x).dims == rewriter.shape(result_of(id)).dims).then(
        || {
            let mut patch = rewriter.patch("square");
            let product = patch.derive(&[id], Op::Binary(Binary::Mul), &[x, x])?;
            patch.replace(result_of(id), product)
        },
    )
}

/// Only for a power of two, whose reciprocal is exact in every float type.
fn multiply_by_reciprocal(rewriter: &mut Rewriter, id: InstructionId) -> Option<Result<(), IrError>> {
    let (Op::Binary(Binary::Div), &[x, divisor]) = (&rewriter[id].op, &rewriter[id].inputs[..]) else {
        return None;
    };
    let (number, shape) = (splat(rewriter, divisor)?, rewriter.shape(divisor).fixed()?);
    let is_exact = (-14..=14).any(|power| number.abs() == 2f64.powi(power));
    (is_exact && shape.dtype.is_float() && shape.elements() == 1).then(|| {
        let reciprocal = eval::array_of(shape.dtype, shape.dims, [Scalar::Float(1.0 / number)]);
        let mut patch = rewriter.patch("reciprocal");
        let reciprocal = patch.derive(&[divisor.instruction, id], Op::Constant(reciprocal), &[])?;
        let product = patch.derive(&[id], Op::Binary(Binary::Mul), &[x, reciprocal])?;
        patch.replace(result_of(id), product)
    })
}

/// Two or more instructions of one primitive that end in `last` and feed nothing else, last first.
fn chain(graph: &Graph, last: InstructionId) -> Option<Vec<InstructionId>> {
    let earlier = |&id: &InstructionId| {
        let producer = graph[id].inputs[0].instruction;
        (graph[producer].op.primitive() == graph[last].op.primitive() && graph[producer].use_count() == 1)
            .then_some(producer)
    };
    Some(std::iter::successors(Some(last), earlier).collect::<Vec<_>>()).filter(|chain| chain.len() > 1)
}

fn join_reshapes(rewriter: &mut Rewriter, id: InstructionId) -> Option<Result<(), IrError>> {
    let Op::View(View::Reshape { dims }) = rewriter[id].op.clone() else { return None };
    let chain = chain(rewriter, id)?;
    let cancels = rewriter.shape(rewriter[*chain.last()?].inputs[0]).dims == dims;
    Some(collapse(rewriter, "join-reshapes", &chain, (!cancels).then_some(Op::View(View::Reshape { dims }))))
}

fn join_transposes(rewriter: &mut Rewriter, id: InstructionId) -> Option<Result<(), IrError>> {
    let Op::View(View::Transpose { mut perm }) = rewriter[id].op.clone() else { return None };
    let chain = chain(rewriter, id)?;
    for &earlier in &chain[1..] {
        let Op::View(View::Transpose { perm: first }) = &rewriter[earlier].op else { return None };
        perm.iter_mut().for_each(|axis| *axis = first[*axis]);
    }
    Some(collapse(
        rewriter,
        "join-transposes",
        &chain,
        (!perm.is_sorted()).then_some(Op::View(View::Transpose { perm })),
    ))
}

/// Replaces a chain by one view, or by nothing.
fn collapse(
    rewriter: &mut Rewriter,
    rule: &str,
    chain: &[InstructionId],
    view: Option<Op>,
) -> Result<(), IrError> {
    let (end, source) = (result_of(chain[0]), rewriter[chain[chain.len() - 1]].inputs[0]);
    let Some(view) = view else {
        rewriter.bypass(rule, end, source);
        return Ok(());
    };
    let mut patch = rewriter.patch(rule);
    let joined = patch.derive(chain, view, &[source])?;
    patch.replace(end, joined)
}
