//! How the time or the bytes of one instruction are divided among its nodes.

use super::Inspector;
use crate::Result;
use mxray_format::model::{Entity, EntityId, Fate, Instruction, InstructionId, Role, TensorId, TensorType};

impl Inspector {
    /// The nodes that bear an instruction's costs: those that it computes, leaving out views,
    /// duplicates and the like unless it has no others.
    pub(crate) fn cost_bearers(&self, instruction: &Instruction) -> Result<Vec<EntityId>> {
        let (mut nodes, mut working) = (Vec::new(), Vec::new());
        for origin in instruction.origins.iter().filter(|origin| origin.entity.0 < self.program.node_count())
        {
            nodes.push(origin.entity);
            let computes = matches!(origin.role, Role::Computes | Role::Unknown);
            if computes && self.entity(origin.entity)?.fate == Fate::Kernel {
                working.push(origin.entity);
            }
        }
        let mut bearers = if working.is_empty() { nodes } else { working };
        bearers.dedup();
        Ok(bearers)
    }

    /// An instruction's time, divided among its nodes by their counts of operations, so that a bias
    /// does not look as slow as the product that it is fused into. Without their shapes, evenly.
    pub(crate) fn time_by_node(&self, id: InstructionId, time: u64) -> Result<Vec<(EntityId, u64)>> {
        let nodes = self.cost_bearers(&*self.record(id)?)?;
        let counts = nodes.iter().map(|&node| self.operations(&*self.entity(node)?));
        Ok(match counts.collect::<Result<Option<Vec<u64>>>>()? {
            Some(counts) => nodes.into_iter().zip(divide(time, &counts)).collect(),
            None => even_shares(time, &nodes),
        })
    }

    /// Those of the products and convolutions among an instruction's nodes; `None` if it has none that are known.
    pub(super) fn multiply_adds(&self, instruction: &Instruction) -> Result<Option<u64>> {
        let mut sum = None;
        for node in self.cost_bearers(instruction)? {
            let node = self.entity(node)?;
            if ["MatMul", "Gemm", "Conv"].iter().any(|word| node.op_type.contains(word)) {
                let Some(count) = self.operations(&node)? else { return Ok(None) };
                sum = Some(count.saturating_add(sum.unwrap_or(0)));
            }
        }
        Ok(sum)
    }

    /// Roughly how many operations a node takes, at least 1; `None` if its shapes are not known.
    fn operations(&self, node: &Entity) -> Result<Option<u64>> {
        let shape = |ports: &[Option<TensorId>], at: usize| -> Result<Option<TensorType>> {
            let tensor = ports.get(at).copied().flatten().map(|id| self.program.get(id)).transpose()?;
            Ok(tensor.and_then(|tensor| tensor.shape))
        };
        let Some(result) = shape(&node.outputs, 0)? else { return Ok(None) };
        let per_row = |whole: &TensorType, rows: Option<&u64>| whole.elements().checked_div(*rows?);
        let per_result = match node.op_type.as_str() {
            "MatMul" | "MatMulInteger" | "QLinearMatMul" => {
                shape(&node.inputs, 0)?.and_then(|a| a.extents().last().copied())
            }
            "Gemm" => shape(&node.inputs, 0)?.and_then(|a| per_row(&a, result.extents().first())),
            op @ ("Conv" | "ConvInteger" | "ConvTranspose" | "QLinearConv") => {
                let filters = shape(&node.inputs, if op == "QLinearConv" { 3 } else { 1 })?;
                filters.and_then(|filters| per_row(&filters, filters.extents().first()))
            }
            op if op.starts_with("Reduce") || op.starts_with("Arg") || op.ends_with("Pool") => {
                shape(&node.inputs, 0)?.and_then(|input| input.elements().checked_div(result.elements()))
            }
            _ => None,
        };
        Ok(Some(result.elements().saturating_mul(per_result.unwrap_or(1)).max(1)))
    }
}

/// Each of `among` with as even a share of `total` as whole numbers allow.
pub(super) fn even_shares<T: Copy>(total: u64, among: &[T]) -> Vec<(T, u64)> {
    among.iter().copied().zip(divide(total, &vec![1; among.len()])).collect()
}

/// For each of `count` parties, the sum of its [even shares](even_shares) of several totals.
pub(super) fn summed_even_shares(totals: impl Iterator<Item = u64>, count: usize) -> Vec<u64> {
    // A remainder of n gives one more to each of the first n.
    let (mut shares, mut each) = (vec![0; count], 0u64);
    for total in totals.filter(|_| count > 0) {
        each = each.saturating_add(total / count as u64);
        shares[(total % count as u64) as usize] += 1;
    }
    for share in shares.iter_mut().rev() {
        (*share, each) = (each, each.saturating_add(*share));
    }
    shares
}

/// Shares in proportion to positive weights, rounded so that they add up to `total`.
fn divide(total: u64, weights: &[u64]) -> Vec<u64> {
    let mut weight_left: u128 = weights.iter().copied().map(u128::from).sum();
    let mut left = total;
    let share = |&weight: &u64| {
        let share = (u128::from(left) * u128::from(weight)).div_ceil(weight_left) as u64;
        (left, weight_left) = (left - share, weight_left - u128::from(weight));
        share
    };
    weights.iter().map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_of_several_totals_are_those_of_each() {
        let totals = [0, 1, 7, 10, 12, 1000];
        for count in 0..9 {
            let share = |at: usize| totals.iter().map(|&total| divide(total, &vec![1; count])[at]).sum();
            assert_eq!(
                summed_even_shares(totals.into_iter(), count),
                Vec::<u64>::from_iter((0..count).map(share))
            );
        }
    }

    #[test]
    fn shares_add_up() {
        assert_eq!(divide(10, &[1, 1, 1]), [4, 3, 3]);
        assert_eq!(divide(1000, &[384, 1, 15]), [960, 3, 37]);
        assert_eq!(divide(u64::MAX, &[u64::MAX, u64::MAX]), [1 << 63, (1 << 63) - 1]);
    }
}
