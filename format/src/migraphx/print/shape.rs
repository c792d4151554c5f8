//! Printed shapes, read to the types that a file gives for them.

use super::lists::{self, DEEPEST, inside, items};
use crate::migraphx::shape::{element_named, fixed};
use crate::model::{Element, TensorType};

/// Reads `float_type, {2, 3}, {3, 1}`, a dynamic or symbolic shape, or a tuple.
pub fn parse(text: &str) -> Option<TensorType> {
    nested(text, 0)
}

fn nested(text: &str, depth: u32) -> Option<TensorType> {
    if let Some(parts) = inside(text, ['[', ']']).filter(|_| depth < DEEPEST) {
        let starts_part = |&comma: &usize| {
            !parts[comma + 1..].trim_start().starts_with('{') && !parts[..comma].ends_with("dynamic")
        };
        let mut parts = lists::split_at(parts, lists::outer_commas(parts).filter(starts_part));
        let bytes = parts
            .try_fold(0u64, |sum, part| Some(sum.saturating_add(nested(part.trim(), depth + 1)?.bytes())));
        return Some(TensorType::new(Element::OTHER, [bytes?]).spelled(text));
    }
    let braced = |list| inside(list, ['{', '}']).map(items);
    let numbers = |list| braced(list)?.map(|item| item.parse().ok()).collect::<Option<Vec<u64>>>();
    let open = |name, dimensions| {
        let largest: Vec<_> = braced(dimensions)?.map(|it| largest_extent(it).unwrap_or(0)).collect();
        Some(TensorType::new(element_named(name), largest).spelled(text))
    };
    match items(text).take(4).collect::<Vec<_>>()[..] {
        ["dynamic", name, dimensions] => open(name, dimensions),
        [name, lens, strides] if name.ends_with("_type") => match numbers(lens).zip(numbers(strides)) {
            Some((lens, strides)) => fixed(name, lens, strides),
            None => braced(strides).and_then(|_| open(name, lens)),
        },
        _ => None,
    }
}

/// Of `8`, `[1..4]` or `[ 1, 4, {2} ]`.
fn largest_extent(dimension: &str) -> Option<u64> {
    let Some(range) = inside(dimension, ['[', ']']) else { return dimension.parse().ok() };
    range.split_once("..").map(|(_, max)| max).or_else(|| items(range).nth(1))?.parse().ok()
}
