//! What the values of a program hold, as far as inference has come.

use super::class;
use mxray_format::{
    migraphx,
    model::{Class, EntityId, Instruction, InstructionId, Origin, Role},
};
use std::collections::BTreeSet;

/// Bounds what is tracked for one value, and the neighbours looked at for a node, so that time is linear.
pub const MAX_TRACKED: usize = 256;

/// What a value holds, or what an instruction has at hand.
#[derive(Clone, Default)]
pub struct Held {
    /// The nodes and inputs whose results it is.
    pub nodes: BTreeSet<EntityId>,
    pub literals: BTreeSet<InstructionId>,
    /// Whether it depends on a parameter.
    pub varies: bool,
    /// Whether its instruction only passes its operands on.
    pub passive: bool,
}

pub fn origin(entity: EntityId, role: Role) -> Origin {
    Origin { entity, role, inferred: true, ..Origin::default() }
}

/// The operands that an instruction reads: not the buffer that it fills, nor a view's other operands.
pub fn read_operands(instruction: &Instruction) -> impl Iterator<Item = InstructionId> {
    let is_view = class(instruction) == Class::View;
    let aliased = migraphx::op::aliased_input(instruction);
    let reads =
        move |slot| if is_view { slot == 0 || instruction.op == "identity" } else { Some(slot) != aliased };
    instruction
        .inputs
        .iter()
        .enumerate()
        .filter(move |&(slot, _)| reads(slot))
        .map(|(_, value)| value.instruction)
}
