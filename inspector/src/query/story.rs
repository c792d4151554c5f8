//! What happened to a node, from the model to the final program.

use super::{Inspector, NamedRow, NodeRow, SourceLocation, origins_for};
use crate::Result;
use mxray_format::model::{Class, EntityId, EntityKind, InstructionId, RewriteId, Tensor, TensorId};
use std::{collections::BTreeMap, sync::Arc};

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

/// Everything that the file knows about one source entity.
///
/// It shares its instructions, so that giving one for each of an instruction's many nodes does not copy
/// all the others each time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Account {
    /// The entity and its fate.
    pub node: NodeRow,
    /// The tensors that it reads.
    pub inputs: Vec<Holding>,
    /// The tensors that it defines.
    pub outputs: Vec<Holding>,
    /// The nodes whose subgraphs or functions hold it, innermost first, each with that graph's name.
    pub callers: Vec<(String, String)>,
    /// The pass and rule that decided its fate.
    pub decided_by: Option<(String, String)>,
    /// The rewrites that touched it, in order; none if the file has no history.
    pub steps: Vec<Step>,
    /// The final instructions outside kernel bodies that stand for it.
    pub places: Vec<Standing>,
    /// For an input or an initializer, the instructions that read those.
    pub users: Arc<Vec<InstructionId>>,
    /// Where the exporter says that it came from.
    pub source: SourceLocation,
}

/// An instruction that stands for a node, with those lines of its body that do.
type Standing = (Arc<NamedRow>, Vec<Arc<NamedRow>>);

/// A source tensor, and where it went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Holding {
    /// Its record.
    pub tensor: Tensor,
    /// The instruction of the final program that holds its value.
    pub holder: Option<InstructionId>,
    /// The dispatch inside which it exists without ever being stored.
    pub fused_into: Option<InstructionId>,
}

impl Inspector {
    /// The story of a node, or of any other source entity.
    pub fn account(&self, id: EntityId) -> Result<Account> {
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

    /// The pass and rule of a rewrite, unless the file has no history.
    pub fn pass_and_rule(&self, id: RewriteId) -> Result<Option<(String, String)>> {
        if self.program.rewrite_count() == 0 {
            return Ok(None);
        }
        let rewrite = self.rewrite(id)?;
        let pass = self.program.facts().passes.get(rewrite.pass as usize);
        Ok(Some((pass.cloned().unwrap_or_default(), rewrite.rule.clone())))
    }

    /// A source tensor.
    pub fn holding(&self, id: TensorId) -> Result<Holding> {
        let tensor = self.program.get(id)?;
        let holder = tensor.value.map(|value| value.instruction);
        let dispatch = holder.map(|holder| self.dispatch_of_body(self.record(holder)?.module)).transpose()?;
        Ok(Holding { tensor, holder, fused_into: dispatch.flatten() })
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
                own_lines.push(self.shared_row(id)?);
            }
        }
        lines.into_iter().map(|(id, lines)| Ok((self.shared_row(id)?, lines))).collect()
    }
}
