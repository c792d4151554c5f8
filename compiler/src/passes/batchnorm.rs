//! Folds a scale and a shift for each channel, which is what a BatchNorm comes to, into the weights
//! and the bias of the convolution before it.

use crate::eval::{self, Scalar};
use crate::ir::{
    Array, Binary, DType, Graph, InstructionId, IrError, Op, Rewriter, Unary, Value, View, dims, result_of,
};

/// A constant under construction, and the instructions that went into it.
#[derive(Clone)]
struct Term {
    array: Array,
    from: Vec<InstructionId>,
}

/// `mul`, `add` or `sub` of a constant for each channel.
struct Step {
    id: InstructionId,
    binary: Binary,
    constant: Term,
}

pub fn run(rewriter: &mut Rewriter) -> Result<(), IrError> {
    for id in rewriter.top_level() {
        // Rounding scaled weights to `f16` or `bf16` would cost accuracy that an epilogue keeps.
        if !matches!(rewriter[id].op, Op::Convolution { to: None, .. })
            || !matches!(rewriter.shape(result_of(id)).dtype, DType::F32 | DType::F64)
        {
            continue;
        }
        let steps: Vec<_> =
            std::iter::successors(next_step(rewriter, id), |step| next_step(rewriter, step.id)).collect();
        if let Some(weights) = term(rewriter, rewriter[id].inputs[1])
            && steps.iter().any(|step| step.binary == Binary::Mul)
        {
            fold(rewriter, id, weights, &steps)?;
        }
    }
    Ok(())
}

fn fold(
    rewriter: &mut Rewriter,
    convolution: InstructionId,
    weights: Term,
    steps: &[Step],
) -> Result<(), IrError> {
    // The convolution's own bias is no node to fold: its addition goes on.
    let own_bias = steps.first().filter(|step| step.binary == Binary::Add).map(|step| step.id);
    let (Some((weights, bias)), Some(last)) = (folded(weights, steps, own_bias), steps.last()) else {
        return Ok(());
    };
    let (op, x) = (rewriter[convolution].op.clone(), rewriter[convolution].inputs[0]);
    let mut patch = rewriter.patch("scale-into-weights");
    let weights = patch.derive(&weights.from, Op::Constant(weights.array), &[])?;
    let mut result = patch.derive(&[convolution], op, &[x, weights])?;
    if let Some(bias) = bias {
        let bias = patch.derive(&bias.from, Op::Constant(bias.array), &[])?;
        result =
            patch.derive(&[own_bias.unwrap_or(convolution)], Op::Binary(Binary::Add), &[result, bias])?;
    }
    patch.replace(result_of(last.id), result)
}

/// The weights and the bias that do the steps' work, if they do it as accurately.
fn folded(weights: Term, steps: &[Step], own_bias: Option<InstructionId>) -> Option<(Term, Option<Term>)> {
    let (mut scale, mut bias): (Option<Term>, Option<Term>) = (None, None);
    for step in steps {
        let mut constant = step.constant.clone();
        constant.from.extend(Some(step.id).filter(|&id| Some(id) != own_bias));
        bias = match (bias, step.binary) {
            (None, Binary::Mul) => None,
            (None, Binary::Sub) => Some(apply(Op::Unary(Unary::Neg), [constant.clone()])?),
            (None, _) => Some(constant.clone()),
            (Some(bias), Binary::Mul) => Some(product(bias, constant.clone())?),
            (Some(bias), binary) => {
                Some(apply(Op::Binary(binary), [bias, constant.clone()]).filter(is_finite)?)
            }
        };
        if step.binary == Binary::Mul {
            scale = Some(scale.map_or(Some(constant.clone()), |scale| product(scale, constant))?);
        }
    }
    let (scale, mut dims) = (scale?, vec![1; weights.array.shape.dims.len()]);
    dims[0] = scale.array.shape.elements();
    Some((product(weights, apply(Op::View(View::Reshape { dims: dims![dims] }), [scale])?)?, bias))
}

/// The step that alone uses the result of `id`.
fn next_step(graph: &Graph, id: InstructionId) -> Option<Step> {
    let user = graph.users(id).next().filter(|_| graph[id].use_count() == 1)?;
    let Op::Binary(binary @ (Binary::Add | Binary::Sub | Binary::Mul)) = graph[user].op else { return None };
    if binary == Binary::Sub && graph[user].inputs[0].instruction != id {
        return None;
    }
    let other = *graph[user].inputs.iter().find(|input| input.instruction != id)?;
    let (dims, result) = (&graph.shape(other).dims, &graph.shape(result_of(id)).dims);
    let skipped = result.len().checked_sub(dims.len())?;
    let fits =
        dims.iter().enumerate().all(|(axis, &dim)| dim == 1 || (axis + skipped == 1 && dim == result[1]));
    // An infinite scale would turn a zero weight into a NaN.
    Some(Step { id: user, binary, constant: fits.then(|| term(graph, other))?.filter(is_finite)? })
}

/// The product, unless an element of it overflows or underflows where the scaled result need not.
fn product(a: Term, b: Term) -> Option<Term> {
    let product = apply(Op::Binary(Binary::Mul), [a.clone(), b.clone()])?;
    let is_single = product.array.shape.dtype == DType::F32;
    let is_normal = |x: f64| if is_single { (x as f32).is_normal() } else { x.is_normal() };
    if eval::elements(&product.array).all(|element| is_normal(element.as_f64())) {
        return Some(product);
    }
    // A zero is right only where a factor is zero.
    let [a, b] = [a, b].map(|term| apply(Op::Convert { to: DType::Bool }, [term]));
    let should_be_normal = apply(Op::Binary(Binary::And), [a?, b?])?;
    let is_right =
        |(element, normal): (Scalar, Scalar)| is_normal(element.as_f64()) || normal == Scalar::Int(0);
    let is_kept = eval::elements(&product.array).zip(eval::elements(&should_be_normal.array)).all(is_right);
    is_kept.then_some(product)
}

fn is_finite(constant: &Term) -> bool {
    eval::elements(&constant.array).all(|element| element.as_f64().is_finite())
}

/// A constant, or the reshape of one that folding left in place.
fn term(graph: &Graph, value: Value) -> Option<Term> {
    let constant =
        |value: Value| Some(Term { array: graph.constant(value)?.clone(), from: vec![value.instruction] });
    match &graph[value.instruction].op {
        op @ Op::View(View::Reshape { .. }) => {
            let mut reshaped = apply(op.clone(), [constant(graph[value.instruction].inputs[0])?])?;
            reshaped.from.push(value.instruction);
            Some(reshaped)
        }
        _ => constant(value),
    }
}

fn apply<const N: usize>(op: Op, terms: [Term; N]) -> Option<Term> {
    let array = eval::apply(&op, &terms.each_ref().map(|term| &term.array)).ok()?;
    Some(Term { array, from: terms.into_iter().flat_map(|term| term.from).collect() })
}
