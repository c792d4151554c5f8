//! Which lines of one print are still there in the next. Labels do not tell, since each print counts anew.
//!
//! This is patience diff with a bounded depth, so that no two lists cost the square of their length. The layers of a
//! model repeat every line, so a line is an anchor if it is as frequent on both sides, not only if it is unique.

use std::{collections::HashMap, hash::Hash, ops::Range};

const DEEPEST: u32 = 8;

/// For each new item, the position of an equal old one. The positions rise.
pub fn align<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<Option<usize>> {
    let mut partners = vec![None; new.len()];
    let mut pending = vec![(0..old.len(), 0..new.len(), 0)];
    while let Some((mut before, mut after, depth)) = pending.pop() {
        let are_open = |before: &Range<usize>, after: &Range<usize>| !before.is_empty() && !after.is_empty();
        while are_open(&before, &after) && old[before.start] == new[after.start] {
            partners[after.start] = Some(before.start);
            (before.start, after.start) = (before.start + 1, after.start + 1);
        }
        while are_open(&before, &after) && old[before.end - 1] == new[after.end - 1] {
            (before.end, after.end) = (before.end - 1, after.end - 1);
            partners[after.end] = Some(before.end);
        }
        if !are_open(&before, &after) || depth == DEEPEST {
            continue;
        }
        let anchors = longest_rise(&candidates(&old[before.clone()], &new[after.clone()]));
        let mut from = (before.start, after.start);
        for &(in_old, in_new) in &anchors {
            let (in_old, in_new) = (before.start + in_old, after.start + in_new);
            partners[in_new] = Some(in_old);
            pending.push((from.0..in_old, from.1..in_new, depth + 1));
            from = (in_old + 1, in_new + 1);
        }
        pending.extend((!anchors.is_empty()).then_some((from.0..before.end, from.1..after.end, depth + 1)));
    }
    partners
}

/// Pairs each item's occurrences in their order: of the items that are as frequent on both sides, else of all.
fn candidates<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<(usize, usize)> {
    let mut places = HashMap::<&T, [Vec<usize>; 2]>::new();
    for (side, items) in [old, new].into_iter().enumerate() {
        items.iter().enumerate().for_each(|(at, item)| places.entry(item).or_default()[side].push(at));
    }
    let is_even = |[old, new]: &[Vec<usize>; 2]| old.len() == new.len();
    let any_is_even = places.values().any(is_even);
    let chosen = places.into_values().filter(|places| is_even(places) || !any_is_even);
    let mut pairs: Vec<_> = chosen.flat_map(|[old, new]| old.into_iter().zip(new)).collect();
    pairs.sort_unstable_by_key(|&(_, in_new)| in_new);
    pairs
}

/// The most pairs that rise in their first number, as all do in their second.
fn longest_rise(pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let (mut ends, mut previous) = (Vec::<usize>::new(), Vec::new());
    for (at, pair) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].0 < pair.0);
        previous.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = at,
            None => ends.push(at),
        }
    }
    let chain = std::iter::successors(ends.last().copied(), |&at| previous[at]);
    let mut rise: Vec<_> = chain.map(|at| pairs[at]).collect();
    rise.reverse();
    rise
}

#[cfg(test)]
mod tests {
    use super::align;

    fn kept(old: &str, new: &str) -> String {
        let partners = align(old.as_bytes(), new.as_bytes());
        assert!(partners.iter().flatten().is_sorted_by(|a, b| a < b));
        partners.into_iter().map(|at| at.map_or('+', |at| old.as_bytes()[at] as char)).collect()
    }

    #[test]
    fn repeated_layers_keep_their_lines_around_a_change_in_each() {
        assert_eq!(kept("xabcabcabcy", "zaBcaBcaBcw"), "+a+ca+ca+c+");
        assert_eq!(kept("xaxaxa", "yayaw"), "+a+a+");
    }

    #[test]
    fn a_line_that_moved_is_a_new_one() {
        assert_eq!(kept("abcde", "bcdae"), "bcd+e");
    }
}
