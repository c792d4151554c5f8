//! An operator's printed fields, read so that they print the same again.

use super::lists::{self, DEEPEST, inside};
use crate::migraphx::spelling::spell_value;
use crate::model::{Attribute, Attributes};

/// Each key with its value in `shape=int8_type, {4}, {1},id=main:scratch`. Only a comma before a key ends a value.
pub fn split(fields: &str) -> impl Iterator<Item = (&str, &str)> {
    let fields = fields.strip_suffix(',').unwrap_or(fields);
    let commas = lists::outer_commas(fields).filter(|&comma| keyed(&fields[comma + 1..]).is_some());
    lists::split_at(fields, commas).map(|field| keyed(field).unwrap_or(("", field)))
}

pub fn attributes(fields: &str) -> Attributes {
    split(fields).map(|(key, text)| (key.into(), value(text))).collect()
}

fn keyed(field: &str) -> Option<(&str, &str)> {
    let (key, rest) = field.split_at(field.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
    Some((key, rest.strip_prefix('=').filter(|_| !key.is_empty())?))
}

/// A number or a list if it prints as one, and otherwise the text.
pub fn value(text: &str) -> Attribute {
    nested(text, 0)
}

fn nested(text: &str, depth: u32) -> Attribute {
    let integer = || text.parse::<i64>().map(i128::from).or(text.parse::<u64>().map(i128::from)).ok();
    let list = || {
        let items = lists::items(inside(text, ['{', '}']).filter(|_| depth < DEEPEST)?);
        Some(Attribute::List(items.map(|item| nested(item, depth + 1)).collect()))
    };
    let prints_the_same = |value: &Attribute| spell_value(value) == text;
    (integer().map(Attribute::Int).filter(prints_the_same))
        .or_else(|| text.parse().ok().map(Attribute::Float).or_else(list).filter(prints_the_same))
        .or_else(|| Some(Attribute::Null).filter(prints_the_same))
        .unwrap_or_else(|| Attribute::Text(text.into()))
}
