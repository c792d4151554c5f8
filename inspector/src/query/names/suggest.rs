//! The names that a user may have meant.

use crate::text;

const SUGGESTIONS: usize = 5;

/// `; did you mean` and the nearest names, one a line; empty if none is near.
pub(super) fn suggest(query: &str, names: &[String]) -> String {
    let wanted = query.replace(['*', '?'], "").to_lowercase();
    let mut near: Vec<_> =
        names.iter().filter_map(|name| Some((distance(&wanted, &name.to_lowercase())?, name))).collect();
    near.sort_by_key(|&(distance, _)| distance);
    near.dedup();
    let best = near.first().map_or(0, |nearest| nearest.0);
    let shown = near.iter().take_while(|other| other.0 <= best + 1).take(SUGGESTIONS);
    let lines: String = shown.map(|(_, name)| format!("\n  {}", text::safe(name))).collect();
    if lines.is_empty() { lines } else { format!("; did you mean{lines}") }
}

/// How far a name is from what was typed: 0 for the same, 1 if it holds it, else by the edits that
/// it, or as many of its last parts as were typed, would need. `None` if that is too far.
fn distance(wanted: &str, name: &str) -> Option<usize> {
    if name.contains(wanted) {
        return Some(usize::from(name != wanted));
    }
    let parts = wanted.trim_start_matches('/').split('/').count();
    let tail = name.rmatch_indices('/').nth(parts - 1).map_or(name, |(at, _)| &name[at + 1..]);
    let allowed = (wanted.len() / 3).clamp(1, 6);
    [name, tail].into_iter().filter_map(|name| edits(wanted, name, allowed)).min()
}

fn edits(a: &str, b: &str, allowed: usize) -> Option<usize> {
    // Long names mostly agree at both ends, and the rest costs the square of its length.
    const LONGEST_COMPARED: usize = 128;
    let agreeing = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
    if a.len().abs_diff(b.len()) > allowed {
        return None;
    }
    let start: usize = a.chars().zip(b.chars()).map_while(agreeing).sum();
    let (a, b) = (&a[start..], &b[start..]);
    let end: usize = a.chars().rev().zip(b.chars().rev()).map_while(agreeing).sum();
    let (a, b) = (&a[..a.len() - end], &b[..b.len() - end]);
    (a.len() <= LONGEST_COMPARED).then(|| strsim::osa_distance(a, b)).filter(|&edits| edits <= allowed)
}
