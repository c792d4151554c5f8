//! Changes that are alike, so that a report can say them once.

use super::{Category, Change};
use crate::text;
use indexmap::IndexMap;
use mxray_format::model::Element;

/// The changes to one subject, and to those that differ from it only in their numbers.
pub struct Repeat<'a> {
    /// With `*` for each number that varies.
    pub subject: String,
    pub first: &'a [Change],
    pub times: usize,
    /// Whether the others have the very numbers of the first.
    pub is_exact: bool,
}

/// What changed and how often, the commonest first. A change of the element type alone is named as such.
pub fn tally(changes: &[Change]) -> Vec<(String, usize)> {
    let mut counts = IndexMap::<String, usize>::new();
    for change in changes {
        let how = match (&change.before[..], &change.after[..]) {
            ([], _) => " added".into(),
            (_, []) => " removed".into(),
            ([before], [after]) => {
                retyping(before, after).map(|[from, to]| format!(" {from} → {to}")).unwrap_or_default()
            }
            _ => String::new(),
        };
        *counts.entry(format!("{}{how}", change.property)).or_default() += 1;
    }
    counts.sort_by(|_, a, _, b| b.cmp(a));
    counts.into_iter().collect()
}

/// The first two types that differ, if nothing but types does.
fn retyping<'a>(before: &'a str, after: &'a str) -> Option<[&'a str; 2]> {
    let [before, after] =
        [before, after].map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()).collect::<Vec<_>>());
    let mut differing = before.iter().zip(&after).filter(|(a, b)| a != b).map(|(&a, &b)| [a, b]);
    let only_types = differing.clone().flatten().all(|word| Element::from_name(word).is_some());
    differing.next().filter(|_| only_types && before.len() == after.len())
}

/// The changes of one category by subject. If it `folds`, subjects that changed alike are one.
pub fn repeats(changes: &[Change], folds: bool) -> Vec<Repeat<'_>> {
    let mut alike = IndexMap::<_, Vec<(String, &[Change])>>::new();
    for (at, group) in
        changes.chunk_by(|a, b| (&a.subject, a.instruction) == (&b.subject, b.instruction)).enumerate()
    {
        let subject = text::abbreviate(&group[0].subject);
        let key = if folds {
            Ok((without_numbers(&subject), group.iter().map(gist).collect::<Vec<_>>()))
        } else {
            Err(at)
        };
        alike.entry(key).or_default().push((subject, group));
    }
    let repeat = |alike| {
        let (subjects, groups): (Vec<_>, Vec<&[Change]>) = Vec::into_iter(alike).unzip();
        let is_equal = |group: &&[Change]| {
            group.iter().zip(groups[0]).all(|(a, b)| (&a.before, &a.after) == (&b.before, &b.after))
        };
        Repeat {
            subject: pattern(&subjects),
            first: groups[0],
            times: groups.len(),
            is_exact: groups.iter().all(is_equal),
        }
    };
    alike.into_values().map(repeat).collect()
}

/// What must be equal in changes that are alike. Names have their layers' numbers, and each weight its own statistics.
fn gist(change: &Change) -> (&str, [Vec<String>; 2]) {
    let varies = change.category == Category::Fusion || matches!(&*change.property, "inputs" | "values");
    let blur =
        |line: &String| if varies { without_numbers(line).replace(['-', '.'], "") } else { line.clone() };
    (&change.property, [&change.before, &change.after].map(|lines| lines.iter().map(blur).collect()))
}

/// Runs of digits, and what lies between them.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| str::from_utf8(run).unwrap_or_default())
}

fn without_numbers(text: &str) -> String {
    pieces(text)
        .map(|piece| if piece.starts_with(|c: char| c.is_ascii_digit()) { "0" } else { piece })
        .collect()
}

fn pattern(names: &[String]) -> String {
    let mut shared: Vec<_> = pieces(&names[0]).collect();
    for name in &names[1..] {
        shared
            .iter_mut()
            .zip(pieces(name))
            .filter(|(own, other)| **own != *other)
            .for_each(|(own, _)| *own = "*");
    }
    shared.concat()
}
