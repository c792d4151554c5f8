//! Outlines all computation into kernels.
//!
//! Indexing is copied into each kernel that reads through it, as are short formulas of free extents, the decoding of
//! quantised factors and the masks of attention. Every other primitive is computed by exactly one kernel, which it shares
//! with the producers that it can follow element by element.

mod groups;
mod placement;
mod sharing;

use super::attention::Attention;
use crate::ir::{Graph, InstructionId, IrError, Op, Outline, Rewriter, Value, result_of};
use mxray_format::model::ModuleKind;
use placement::{Placement, Placements};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most operands of one `concat`, so that its kernel's pointers fit in scalar registers.
const MAX_CONCAT_OPERANDS: usize = 24;

/// How far to fuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fusion {
    /// Whether a kernel may do the work of several nodes.
    pub across_nodes: bool,
    /// Whether each named tensor is stored, also where no other kernel reads it.
    pub store_all: bool,
    /// Whether to do without fused attention and split sums.
    pub is_plain: bool,
}

pub fn run(rewriter: &mut Rewriter, fusion: Fusion) -> Result<(), IrError> {
    // A kernel must have a result, whichever passes ran before.
    super::dce::run(rewriter)?;
    for id in rewriter.top_level() {
        split_wide_concat(rewriter, id)?;
    }
    for id in rewriter.top_level() {
        expand_broadcast_operands(rewriter, id);
    }
    sharing::pass_starts(rewriter)?;
    for module in rewriter.live_modules(ModuleKind::Graph) {
        let order = rewriter.order(module);
        let attentions =
            if fusion.store_all || fusion.is_plain { Vec::new() } else { attentions(rewriter, &order) };
        let placements = Placements::of(rewriter, &order, &attentions, fusion);
        for group in groups::form(rewriter, &order, &placements, &attentions, fusion) {
            let members: FxHashSet<_> = group.members.iter().copied().collect();
            let is_inside = |id| members.contains(&id) || placements.get(id) == Placement::Inline;
            let body = rewriter.operands_first(group.members.iter().copied(), is_inside);
            rewriter.outline(
                group.rule,
                &Outline { domain: group.domain, body, members: group.members, stored: group.stored },
            );
        }
    }
    Ok(())
}

/// Those that one kernel can do where the second product stands.
fn attentions(graph: &Graph, order: &[InstructionId]) -> Vec<Attention> {
    let (position, mut taken) = (FxHashMap::from_iter(order.iter().zip(0..)), FxHashSet::default());
    let is_free = |found: &Attention| {
        let (members, end) = (found.members(), position[&found.weighing]);
        let is_in_place = |id: InstructionId| (position[&id] <= end) == members.contains(&id);
        let fits = members
            .iter()
            .all(|&id| !taken.contains(&id) && is_in_place(id) && graph.users(id).all(is_in_place));
        taken.extend(members.into_iter().filter(|_| fits));
        fits
    };
    order.iter().filter_map(|&id| Attention::ending_at(graph, id)).filter(is_free).collect()
}

fn split_wide_concat(rewriter: &mut Rewriter, id: InstructionId) -> Result<(), IrError> {
    if !matches!(rewriter[id].op, Op::Concat { .. }) || rewriter[id].inputs.len() <= MAX_CONCAT_OPERANDS {
        return Ok(());
    }
    let (op, mut parts) = (rewriter[id].op.clone(), rewriter[id].inputs.clone());
    let mut patch = rewriter.patch("split-concat");
    while parts.len() > 1 {
        let join = |chunk: &[Value]| {
            if let [only] = chunk { Ok(*only) } else { patch.derive(&[id], op.clone(), chunk) }
        };
        parts = parts.chunks(MAX_CONCAT_OPERANDS).map(join).collect::<Result<_, _>>()?;
    }
    patch.replace(result_of(id), parts[0])
}

/// Only kernels can read a constant that is stored unexpanded.
fn expand_broadcast_operands(rewriter: &mut Rewriter, id: InstructionId) {
    let is_unexpanded = |graph: &Graph, value: Value| !graph.shape(value).strides.is_empty();
    if !rewriter[id].op.is_pure() && rewriter[id].op != Op::Dispatch {
        for (slot, input) in (0..).zip(rewriter[id].inputs.clone()) {
            if is_unexpanded(rewriter, input) {
                rewriter.copy_operand("expand", id, slot);
            }
        }
    }
}
