//! What is selected, and what that means in each pane.

use crate::{
    Inspector, Result,
    query::{Assembly, Stage, origins_for},
    tui::place::Place,
};
use mxray_format::model::{Class, EntityId, Instruction, InstructionId, ModuleId, Role};

/// A node may be named by every instruction, and a key has time to look at only so many.
const MOST_CANDIDATES: usize = 64;

/// A place, with all that is linked to it.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub place: Option<Place>,
    /// The instruction whose body and assembly are shown.
    pub instruction: Option<InstructionId>,
    /// The module that holds that instruction.
    pub module: Option<ModuleId>,
    /// The nodes of that instruction if it is a kernel, in order. Their positions are their tags.
    pub legend: Vec<EntityId>,
    /// The lines of its body that the place is, or belongs to.
    pub lines: Vec<InstructionId>,
    /// The entities that the place is, or stands for, in order.
    pub nodes: Vec<EntityId>,
}

/// What a selection is worked out from, besides its place.
pub struct Context<'a> {
    pub inspector: &'a Inspector,
    pub stage: Option<&'a Stage>,
    /// The instruction that was shown before, which stays if it fits.
    pub previous: Option<InstructionId>,
    /// That instruction's assembly, if it is at hand.
    pub assembly: Option<&'a Assembly>,
    /// For a scope, a node that stands for it.
    pub representative: Option<EntityId>,
}

impl Selection {
    pub fn of(place: Place, context: &Context) -> Result<Self> {
        let Context { inspector, stage, .. } = *context;
        let mut selection = Self { place: Some(place), ..Self::default() };
        match place {
            Place::Node(node) => {
                selection.nodes = vec![node];
                selection.instruction = instruction_for(node, context)?;
            }
            Place::Scope(_) => {
                let found = context.representative.map(|node| instruction_for(node, context));
                selection.instruction = found.transpose()?.flatten();
            }
            Place::Instruction(id) => {
                let outermost = inspector.outermost(id)?;
                selection.instruction = Some(outermost);
                selection.lines.extend((outermost != id).then_some(id));
                selection.nodes = entities(&*inspector.record(id)?);
            }
            Place::Retired(id) => {
                let retired = stage.map(|stage| stage.before.record(id)).transpose()?;
                selection.nodes = entities(&retired.unwrap_or_default());
            }
            Place::Machine(dispatch, offset) => {
                selection.instruction = Some(dispatch);
                if let Some(assembly) = context.assembly.filter(|_| context.previous == Some(dispatch))
                    && let Some(position) = assembly.position_of(offset)
                {
                    let purpose = assembly.purpose(&assembly.rows[position]);
                    selection.lines.clone_from(&purpose.lines);
                    selection.nodes = purpose.symbols.iter().map(|symbol| symbol.entity).collect();
                }
            }
        }
        if let Some(id) = selection.instruction {
            let instruction = inspector.record(id)?;
            selection.module = Some(instruction.module);
            if inspector.class_of(&instruction) == Class::Kernel {
                selection.legend = entities(&instruction);
            }
        }
        Ok(selection)
    }

    pub fn has_node(&self, node: EntityId) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }
}

/// The entities that an instruction stands for, in order, each once.
pub fn entities(instruction: &Instruction) -> Vec<EntityId> {
    let mut entities: Vec<EntityId> = instruction.origins.iter().map(|origin| origin.entity).collect();
    entities.sort_unstable();
    entities.dedup();
    entities
}

/// The instruction to show for a node: the previous one if it names the node, else the first that
/// does its work, else the first that names it.
fn instruction_for(node: EntityId, context: &Context) -> Result<Option<InstructionId>> {
    let inspector = context.inspector;
    if let Some(previous) = context.previous
        && !origins_for(&*inspector.record(previous)?, node).is_empty()
    {
        return Ok(Some(previous));
    }
    let naming = inspector.naming(node)?.into_iter().take(MOST_CANDIDATES);
    let candidates = naming.map(|id| inspector.outermost(id)).collect::<Result<Vec<_>>>()?;
    for &id in &candidates {
        let instruction = inspector.record(id)?;
        let mut own = origins_for(&instruction, node).iter();
        if inspector.class_of(&instruction) == Class::Kernel
            && own.any(|origin| origin.role != Role::Inserted)
        {
            return Ok(Some(id));
        }
    }
    Ok(candidates.first().copied())
}
