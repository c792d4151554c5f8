//! Where a line's element comes from, through views and broadcasts. Nothing here writes code.

use super::machine::Index;
use crate::ir::{DType, Extent, Op, Shape, View, dims};
use crate::kernel::{Body, Line};

/// The offset from its argument of a line's element, if views alone lie between.
pub fn memory_offset(body: &Body, line: usize, position: Extent) -> Option<Extent> {
    let (mut line, mut position) = (line, Index::from(position));
    while let Op::View(view) = &body[line].op {
        (line, position) = (body[line].inputs[0], through_view(view, body, line, &position));
    }
    (body[line].op == Op::Parameter).then(|| in_memory(&body[line].shape, &position).constant.0)
}

/// The same for the codes that a line is decoded from, which are the first operand of each step.
pub fn code_offset(body: &Body, line: usize, position: Extent) -> Option<Extent> {
    let (mut line, mut position) = (line, Index::from(position));
    loop {
        let Line { op, inputs, shape } = &body[line];
        (line, position) = match op {
            Op::Parameter => return Some(in_memory(shape, &position).constant.0),
            Op::Gather { axis: 0 } if body[inputs[0]].shape.dims.len() == 1 => (inputs[1], position),
            _ => (*inputs.first()?, in_operand(body, line, inputs[0], &position)?),
        };
    }
}

/// The position of the element that a view or a pointwise line takes from one of its operands.
pub fn in_operand(body: &Body, line: usize, operand: usize, position: &Index) -> Option<Index> {
    match &body[line].op {
        Op::View(view) => Some(through_view(view, body, line, position)),
        op => {
            op.is_pointwise().then(|| broadcast(&body[operand].shape.dims, &body[line].shape.dims, position))
        }
    }
}

pub fn in_memory(shape: &Shape, position: &Index) -> Index {
    position.restride(&shape.dims, &shape.effective_strides())
}

/// The position in `from` of the element that a broadcast brings to `position` of `to`.
pub fn broadcast(from: &[Extent], to: &[Extent], position: &Index) -> Index {
    let (packed, added) = (Shape::new(DType::U8, from).effective_strides(), to.len() - from.len());
    // An axis that is not known to be as long as the result's repeats in the runs where it is 1.
    let stride = |axis: usize| match from[axis] {
        dim if dim == to[added + axis] && dim != 1 => packed[axis],
        dim => packed[axis] * dim.saturating_sub(1).min(1),
    };
    position.restride(to, &dims![vec![0; added], Vec::from_iter((0..from.len()).map(stride))])
}

pub fn through_view(view: &View, body: &Body, line: usize, position: &Index) -> Index {
    let (dims, source) = (&body[line].shape.dims, &body.operand(line, 0).shape);
    let packed = source.packed().effective_strides();
    // A step along an axis of one element is never taken, and may be any number.
    let stepped = |axis: usize, of: usize, step: i64| {
        if dims[axis].most() > 1 { packed[of] * step } else { Extent::ZERO }
    };
    match view {
        View::Transpose { perm } => {
            position.restride(dims, &perm.iter().map(|&axis| packed[axis]).collect::<Vec<_>>())
        }
        View::Broadcast { .. } => broadcast(&source.dims, dims, position),
        View::Slice { starts, steps, .. } => {
            let strides: Vec<_> = (0..dims.len()).map(|axis| stepped(axis, axis, steps[axis])).collect();
            position.restride(dims, &strides)
                + starts.iter().zip(&packed).map(|(&start, stride)| start * stride).sum::<Extent>()
        }
        View::Window { sizes, strides: steps, dilations } => {
            let (first, rank) = (packed.len() - sizes.len(), packed.len());
            let between = (first..rank).map(|axis| stepped(axis, axis, steps[axis - first] as i64));
            let within =
                (first..rank).map(|axis| stepped(axis + sizes.len(), axis, dilations[axis - first] as i64));
            position.restride(
                dims,
                &packed[..first].iter().copied().chain(between).chain(within).collect::<Vec<_>>(),
            )
        }
        View::Reshape { .. } => position.clone(),
    }
}
