//! What happened to a node, from the model to the final program.

use super::{Inspector, InstructionRow, NodeRow, SharedRow, SourceLocation, origins_for};
use crate::Result;
use mxray_format::{Class, EntityId, EntityKind, InstructionId, RewriteId, Tensor, TensorId};
use std::{collections::BTreeMap, sync::Arc};

/// Everything that the file knows about one source entity.
#[derive(Clone, Debug)]
pub struct Story {
    /// The entity and its fate.
    pub node: NodeRow,
    /// The tensors that it reads.
    pub inputs: Vec<TensorRow>,
    /// The tensors that it defines.
    pub outputs: Vec<TensorRow>,
    /// The nodes whose subgraphs or functions hold it, innermost first, each with that graph's name.
    pub callers: Vec<(String, String)>,
    /// The pass and rule that decided its fate.
    pub decided_by: Option<(String, String)>,
    /// The rewrites that touched it, in order; none if the file has no history.
    pub steps: Vec<Step>,
    /// The final instructions outside kernel bodies that stand for it, each with those lines of its
    /// body that do.
    pub places: Vec<(InstructionRow, Vec<InstructionRow>)>,
    /// For an input or an initializer, the instructions that read those.
    pub users: Vec<InstructionRow>,
    /// Where the exporter says that it came from.
    pub source: SourceLocation,
}

/// A source tensor, and where it went.
#[derive(Clone, Debug)]
pub struct TensorRow {
    /// Its record.
    pub tensor: Tensor,
    /// The instruction of the final program that holds its value.
    pub holder: Option<InstructionRow>,
    /// The dispatch inside which it exists without ever being stored.
    pub fused_into: Option<InstructionRow>,
}

/// What one rewrite did to the instructions that stand for a node.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// The rewrite.
    pub rewrite: RewriteId,
    /// Its pass.
    pub pass: String,
    /// Its rule.
    pub rule: String,
    /// The instructions that it retired, with their operators.
    pub took: Vec<(InstructionId, String)>,
    /// The instructions that it made stand for the node, new or not, with their operators.
    pub made: Vec<(InstructionId, String)>,
}

/// A [`Story`] that shares its instructions, so that telling one for each of an instruction's many
/// nodes does not copy all the others each time.
pub(crate) struct Account {
    pub node: NodeRow,
    pub inputs: Vec<Holding>,
    pub outputs: Vec<Holding>,
    pub callers: Vec<(String, String)>,
    pub decided_by: Option<(String, String)>,
    pub steps: Vec<Step>,
    pub places: Vec<Standing>,
    pub users: Arc<Vec<InstructionId>>,
    pub source: SourceLocation,
}

/// An instruction that stands for a node, with those lines of its body that do.
type Standing = (Arc<SharedRow>, Vec<Arc<SharedRow>>);

/// A [`TensorRow`] with only the ids of its instructions.
pub(crate) struct Holding {
    pub tensor: Tensor,
    pub holder: Option<InstructionId>,
    pub fused_into: Option<InstructionId>,
}

impl Inspector {
    /// The story of a node, or of any other source entity.
    pub fn story(&self, id: EntityId) -> Result<Story> {
        let Account { node, inputs, outputs, callers, decided_by, steps, places, users, source } =
            self.account(id)?;
        let tensors =
            |list: Vec<Holding>| -> Result<_> { list.into_iter().map(|one| self.tensor_row(one)).collect() };
        let owned = |row: &Arc<SharedRow>| InstructionRow::clone(row);
        Ok(Story {
            inputs: tensors(inputs)?,
            outputs: tensors(outputs)?,
            places: places
                .iter()
                .map(|(row, lines)| (owned(row), lines.iter().map(owned).collect()))
                .collect(),
            users: users.iter().map(|&id| self.instruction(id)).collect::<Result<_>>()?,
            node,
            callers,
            decided_by,
            steps,
            source,
        })
    }

    pub(crate) fn account(&self, id: EntityId) -> Result<Account> {
        let node = self.node(id)?;
        let tensors = |ids: &[Option<TensorId>]| -> Result<Vec<_>> {
            ids.iter().flatten().map(|&id| self.holding(id)).collect()
        };
        let places = self.places(&node)?;
        // Finding users reads every operand, which a node's story must not.
        let data = places.iter().map(|(row, _)| row).filter(|row| {
            node.entity.kind != EntityKind::Node && matches!(row.class, Class::Parameter | Class::Constant)
        });
        let users = match data.map(|row| row.id).collect::<Vec<_>>()[..] {
            [] => Arc::default(),
            [only] => self.shared_users(only)?,
            ref several => Arc::new(self.users_of_any(several)?),
        };
        Ok(Account {
            inputs: tensors(&node.entity.inputs)?,
            outputs: tensors(&node.entity.outputs)?,
            callers: self.callers(&node)?,
            decided_by: node.entity.decided_by.map(|id| self.pass_and_rule(id)).transpose()?.flatten(),
            steps: self.steps(id)?,
            places,
            users,
            source: SourceLocation::of(&node.entity),
            node,
        })
    }

    /// A source tensor.
    pub fn tensor(&self, id: TensorId) -> Result<TensorRow> {
        self.tensor_row(self.holding(id)?)
    }

    /// The pass and rule of a rewrite, unless the file has no history.
    pub fn pass_and_rule(&self, id: RewriteId) -> Result<Option<(String, String)>> {
        if self.program.rewrite_count() == 0 {
            return Ok(None);
        }
        let rewrite = self.rewrite(id)?;
        let pass = self.program.meta().passes.get(rewrite.pass as usize);
        Ok(Some((pass.cloned().unwrap_or_default(), rewrite.rule.clone())))
    }

    fn holding(&self, id: TensorId) -> Result<Holding> {
        let tensor = self.program.tensor(id)?;
        let holder = tensor.value.map(|value| value.instruction);
        let dispatch = holder.map(|holder| self.dispatch_of_body(self.record(holder)?.module)).transpose()?;
        Ok(Holding { tensor, holder, fused_into: dispatch.flatten() })
    }

    fn tensor_row(&self, Holding { tensor, holder, fused_into }: Holding) -> Result<TensorRow> {
        let row = |id: Option<InstructionId>| id.map(|id| self.instruction(id)).transpose();
        Ok(TensorRow { tensor, holder: row(holder)?, fused_into: row(fused_into)? })
    }

    fn callers(&self, node: &NodeRow) -> Result<Vec<(String, String)>> {
        let (mut callers, mut parent) = (Vec::new(), node.entity.parent);
        let mut graph = node.entity.parent_graph.clone();
        while let Some(id) = parent {
            let outer = self.entity(id)?;
            callers.push((outer.symbol(id).into_owned(), graph));
            (parent, graph) = (outer.parent, outer.parent_graph.clone());
        }
        Ok(callers)
    }

    fn steps(&self, node: EntityId) -> Result<Vec<Step>> {
        let mut by_rewrite = BTreeMap::<RewriteId, Step>::new();
        for id in self.program.instructions_of(node)? {
            let instruction = self.record(id)?;
            let own = origins_for(&instruction, node).iter();
            let since =
                own.map(|origin| origin.added_by).min().unwrap_or_default().max(instruction.life.made_by);
            by_rewrite.entry(since).or_default().made.push((id, instruction.op.clone()));
            if let Some(end) = instruction.life.ended_by {
                by_rewrite.entry(end).or_default().took.push((id, instruction.op.clone()));
            }
        }
        let mut steps = Vec::new();
        for (rewrite, step) in by_rewrite {
            steps.extend(self.pass_and_rule(rewrite)?.map(|(pass, rule)| Step {
                rewrite,
                pass,
                rule,
                ..step
            }));
        }
        Ok(steps)
    }

    fn places(&self, node: &NodeRow) -> Result<Vec<Standing>> {
        let mut lines = BTreeMap::<InstructionId, Vec<_>>::new();
        for &id in &node.instructions {
            let outermost = self.outermost(id)?;
            let own_lines = lines.entry(outermost).or_default();
            if outermost != id {
                own_lines.push(self.row(id)?);
            }
        }
        lines.into_iter().map(|(id, lines)| Ok((self.row(id)?, lines))).collect()
    }
}
