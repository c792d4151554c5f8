//! The largest few of some amount, by node and by scope. `size` and `profile` share these.

use crate::{
    document::{Link, Table},
    query::{Child, ScopeTree},
};
use std::{cmp::Reverse, collections::HashSet};

/// The positions of the `top` largest amounts above zero, largest first.
pub fn largest(amounts: &[u64], top: usize) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..amounts.len()).filter(|&at| amounts[at] > 0).collect();
    positions.sort_by_key(|&at| Reverse(amounts[at]));
    positions.truncate(top);
    positions
}

/// What the rows of a table leave out: how many more have an amount, and their sum.
pub fn remainder(amounts: &[u64], shown: &[usize]) -> Option<(usize, u64)> {
    let shown: HashSet<_> = shown.iter().collect();
    let others = (0..amounts.len()).filter(|at| amounts[*at] > 0 && !shown.contains(at));
    others.map(|at| (1, amounts[at])).reduce(|a, b| (a.0 + b.0, a.1.saturating_add(b.1)))
}

/// Adds the `top` largest scopes as an indented tree in the model's order, each after its `cells`.
pub fn scope_rows(
    table: &mut Table,
    tree: &ScopeTree,
    sums: &[u64],
    top: usize,
    cells: impl Fn(usize) -> Vec<String>,
) {
    // A scope is at least as large as those inside it and comes before them, so it is shown if they are.
    let shown: HashSet<usize> = largest(sums, top.saturating_add(1)).into_iter().collect();
    // Each entry is a scope or, after the scopes inside it, how many of those are left out.
    let mut pending = vec![(0, 0)];
    while let Some((at, left_out)) = pending.pop() {
        let scope = &tree.scopes[at];
        if left_out > 0 {
            let blanks = cells(at).into_iter().map(|_| String::new());
            table.row(blanks.chain([format!("{}({left_out} more)", "  ".repeat(scope.depth))]));
            continue;
        }
        if let Some(depth) = scope.depth.checked_sub(1) {
            table.row(cells(at).into_iter().chain([format!("{}{}", "  ".repeat(depth), scope.name)]));
            table.about(Link::Scope(at), sums[at]);
        }
        let inner = scope.children.iter().filter_map(|child| match *child {
            Child::Scope(inner) if sums[inner] > 0 => Some(inner),
            _ => None,
        });
        let (listed, others): (Vec<usize>, Vec<usize>) = inner.partition(|inner| shown.contains(inner));
        pending.extend((!listed.is_empty() && !others.is_empty()).then_some((at, others.len())));
        pending.extend(listed.into_iter().rev().map(|inner| (inner, 0)));
    }
}
