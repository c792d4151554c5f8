//! What happened to a node, from the model to the final program.

use super::{Inspector, InstructionRow, NodeRow, SourceLocation};
use crate::Result;
use mxray_format::{Class, EntityId, EntityKind, InstructionId, RewriteId, Tensor, TensorId};
use std::collections::{BTreeMap, BTreeSet};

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

impl Inspector {
    /// The story of a node, or of any other source entity.
    pub fn story(&self, id: EntityId) -> Result<Story> {
        let node = self.node(id)?;
        let tensors = |ids: &[Option<TensorId>]| -> Result<Vec<_>> {
            ids.iter().flatten().map(|&id| self.tensor(id)).collect()
        };
        let places = self.places(&node)?;
        let mut users = BTreeSet::new();
        // Finding users reads every instruction, which a node's story must not.
        for (row, _) in places.iter().filter(|_| node.entity.kind != EntityKind::Node) {
            if matches!(row.class, Class::Parameter | Class::Constant) {
                users.extend(self.users(row.id)?);
            }
        }
        Ok(Story {
            inputs: tensors(&node.entity.inputs)?,
            outputs: tensors(&node.entity.outputs)?,
            callers: self.callers(&node)?,
            decided_by: node.entity.decided_by.map(|id| self.pass_and_rule(id)).transpose()?.flatten(),
            steps: self.steps(id)?,
            places,
            users: users.into_iter().map(|id| self.instruction(id)).collect::<Result<_>>()?,
            source: SourceLocation::of(&node.entity),
            node,
        })
    }

    /// A source tensor.
    pub fn tensor(&self, id: TensorId) -> Result<TensorRow> {
        let tensor = self.program.tensor(id)?;
        let holder = tensor.value.map(|value| self.instruction(value.instruction)).transpose()?;
        let dispatch =
            holder.as_ref().map(|row| self.dispatch_of_body(row.instruction.module)).transpose()?;
        let fused_into = dispatch.flatten().map(|id| self.instruction(id)).transpose()?;
        Ok(TensorRow { tensor, holder, fused_into })
    }

    /// The pass and rule of a rewrite, unless the file has no history.
    pub fn pass_and_rule(&self, id: RewriteId) -> Result<Option<(String, String)>> {
        if self.program.rewrite_count() == 0 {
            return Ok(None);
        }
        let rewrite = self.program.rewrite(id)?;
        let pass = self.program.meta().passes.get(rewrite.pass as usize);
        Ok(Some((pass.cloned().unwrap_or_default(), rewrite.rule)))
    }

    fn callers(&self, node: &NodeRow) -> Result<Vec<(String, String)>> {
        let (mut callers, mut inner) = (Vec::new(), node.entity.clone());
        while let Some(id) = inner.parent {
            let outer = self.program.entity(id)?;
            callers.push((outer.symbol(id).into_owned(), inner.parent_graph));
            inner = outer;
        }
        Ok(callers)
    }

    fn steps(&self, node: EntityId) -> Result<Vec<Step>> {
        let mut by_rewrite = BTreeMap::<RewriteId, Step>::new();
        for id in self.program.instructions_of(node)? {
            let instruction = self.program.instruction(id)?;
            let own = instruction.origins.iter().filter(|origin| origin.entity == node);
            let since =
                own.map(|origin| origin.added_by).min().unwrap_or_default().max(instruction.life.made_by);
            by_rewrite.entry(since).or_default().made.push((id, instruction.op.clone()));
            if let Some(end) = instruction.life.ended_by {
                by_rewrite.entry(end).or_default().took.push((id, instruction.op));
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

    fn places(&self, node: &NodeRow) -> Result<Vec<(InstructionRow, Vec<InstructionRow>)>> {
        let mut lines = BTreeMap::<InstructionId, Vec<InstructionRow>>::new();
        for &id in &node.instructions {
            let outermost = self.outermost(id)?;
            let own_lines = lines.entry(outermost).or_default();
            if outermost != id {
                own_lines.push(self.instruction(id)?);
            }
        }
        lines.into_iter().map(|(id, lines)| Ok((self.instruction(id)?, lines))).collect()
    }
}
