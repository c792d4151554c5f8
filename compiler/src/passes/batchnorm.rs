//! Folds a scale and a shift for each channel, which is what a BatchNorm comes to, into the weights
//! and the bias of the convolution before it.

use crate::eval;
use crate::ir::{Binary, Graph, IrError, Op, Rewriter, infer, result_of};
use mxray_format::{Array, DType, InstructionId, Value};

/// A constant under construction, and the instructions that went into it.
#[derive(Clone)]
struct Term {
    array: Array,
    from: Vec<InstructionId>,
}

/// `mul` or `add` of a constant for each channel.
struct Step {
    id: InstructionId,
    binary: Binary,
    constant: Term,
}

pub fn run(rewriter: &mut Rewriter) -> Result<(), IrError> {
    for id in rewriter.top_level() {
        if !matches!(rewriter[id].op, Op::Convolution { .. })
            || !rewriter.shape(result_of(id)).dtype.is_float()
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
    let (mut scale, mut bias): (Option<Term>, Option<Term>) = (None, None);
    for step in steps {
        let mut constant = step.constant.clone();
        constant.from.extend(Some(step.id).filter(|&id| Some(id) != own_bias));
        let combine = |so_far: Option<Term>| {
            so_far.map(|so_far| apply(Op::Binary(step.binary), [so_far, constant.clone()])).transpose()
        };
        if step.binary == Binary::Mul {
            (scale, bias) = (combine(scale)?.or(Some(constant.clone())), combine(bias)?);
        } else {
            bias = combine(bias)?.or(Some(constant));
        }
    }
    let (Some(scale), Some(last)) = (scale, steps.last()) else { return Ok(()) };
    let mut dims = vec![1; weights.array.shape.dims.len()];
    dims[0] = scale.array.shape.elements();
    let weights = apply(Op::Binary(Binary::Mul), [weights, apply(Op::Reshape { dims }, [scale])?])?;
    // Scaled weights can leave the range of `f16` although the scaled result does not.
    if weights.array.shape.dtype == DType::F16 && !(is_finite(&weights) && bias.iter().all(is_finite)) {
        return Ok(());
    }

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

/// The step that alone uses the result of `id`.
fn next_step(graph: &Graph, id: InstructionId) -> Option<Step> {
    let user = graph.users(id).next().filter(|_| graph[id].use_count() == 1)?;
    let Op::Binary(binary @ (Binary::Add | Binary::Mul)) = graph[user].op else { return None };
    let other = *graph[user].inputs.iter().find(|input| input.instruction != id)?;
    let (dims, result) = (&graph.shape(other).dims, &graph.shape(result_of(id)).dims);
    let skipped = result.len().checked_sub(dims.len())?;
    let fits =
        dims.iter().enumerate().all(|(axis, &dim)| dim == 1 || (axis + skipped == 1 && dim == result[1]));
    // An infinite scale would turn a zero weight into a NaN.
    Some(Step { id: user, binary, constant: fits.then(|| term(graph, other))?.filter(is_finite)? })
}

fn is_finite(constant: &Term) -> bool {
    eval::elements(&constant.array).all(|element| element.as_f64().is_finite())
}

/// A constant, or the reshape of one that folding left in place.
fn term(graph: &Graph, value: Value) -> Option<Term> {
    let constant =
        |value: Value| Some(Term { array: graph.constant(value)?.clone(), from: vec![value.instruction] });
    match &graph[value.instruction].op {
        op @ Op::Reshape { .. } => {
            let mut reshaped = apply(op.clone(), [constant(graph[value.instruction].inputs[0])?]).ok()?;
            reshaped.from.push(value.instruction);
            Some(reshaped)
        }
        _ => constant(value),
    }
}

fn apply<const N: usize>(op: Op, terms: [Term; N]) -> Result<Term, IrError> {
    let shape = infer(&op, &terms.each_ref().map(|term| &term.array.shape))?;
    let array = eval::evaluate(&op, &terms.each_ref().map(|term| &term.array), &shape)?;
    Ok(Term { array, from: terms.into_iter().flat_map(|term| term.from).collect() })
}
