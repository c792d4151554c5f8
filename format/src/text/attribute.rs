//! Attributes as text.

use super::cursor::Cursor;
use crate::model::Attribute;
use crate::words::Word;
use crate::{Result, limits};
use std::fmt::{self, Display};

/// Prints the value as the text form does: `[1,0]`, `1e-5`, `constant`, `"any text"`, `{a=1}`.
impl Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) if number.is_nan() => f.write_str("nan"),
            Self::Float(number) => {
                // ONNX's floats are f32, and `1e-5f` reads better than `9.999999747378752e-6`.
                let single = *number as f32;
                let (long, short) = (format!("{number:?}"), format!("{single:?}f"));
                f.write_str(if f64::from(single) == *number && short.len() < long.len() {
                    &short
                } else {
                    &long
                })
            }
            Self::Text(text) => Word(text, matches!(from_word(text), Some(Self::Text(_)))).fmt(f),
            Self::Bytes(bytes) => {
                f.write_str("x\"")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
                f.write_str("\"")
            }
            Self::List(items) => write_list(f, ["[", "]"], items.iter()),
            Self::Map(entries) => write_list(f, ["{", "}"], entries.iter().map(Entry)),
        }
    }
}

fn write_list(
    f: &mut fmt::Formatter<'_>,
    [open, close]: [&str; 2],
    items: impl Iterator<Item: Display>,
) -> fmt::Result {
    f.write_str(open)?;
    for (at, item) in items.enumerate() {
        write!(f, "{}{item}", if at == 0 { "" } else { "," })?;
    }
    f.write_str(close)
}

/// Prints `key=value`.
pub struct Entry<'a>(pub &'a (String, Attribute));

impl Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, value) = self.0;
        // A bare word with an `@` would read as one of MIGraphX's labels.
        write!(f, "{}={value}", Word(key, !key.contains('@')))
    }
}

pub fn parse_entry(cursor: &mut Cursor, depth: u32) -> Result<(String, Attribute)> {
    let key = cursor.name("an attribute's name")?;
    cursor.expect("=")?;
    Ok((key, parse(cursor, depth + 1)?))
}

fn parse(cursor: &mut Cursor, depth: u32) -> Result<Attribute> {
    if depth > limits::NESTING {
        cursor.fail(format!("an attribute nests more than {} levels deep", limits::NESTING))
    } else if cursor.at("[") {
        cursor.list(["[", "]"], |cursor| parse(cursor, depth + 1)).map(Attribute::List)
    } else if cursor.at("{") {
        cursor.list(["{", "}"], |cursor| parse_entry(cursor, depth)).map(Attribute::Map)
    } else if cursor.at("\"") {
        cursor.name("text").map(Attribute::Text)
    } else if cursor.eat("x\"") {
        let bytes = if cursor.at("\"") {
            Vec::new()
        } else {
            cursor.word("pairs of hexadecimal digits", from_hex)?
        };
        cursor.expect("\"").map(|()| Attribute::Bytes(bytes))
    } else {
        cursor.word("a value", from_word)
    }
}

fn from_hex(digits: &str) -> Option<Vec<u8>> {
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok()).collect()
}

fn from_word(word: &str) -> Option<Attribute> {
    let is_number =
        matches!(word, "inf" | "nan") || word.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
    Some(match word {
        "null" => Attribute::Null,
        "true" | "false" => Attribute::Bool(word == "true"),
        _ if !is_number => Attribute::Text(word.to_owned()),
        _ => match (word.parse::<i128>(), word.parse()) {
            (Ok(number), _) => {
                (i64::MIN.into()..=u64::MAX.into()).contains(&number).then_some(Attribute::Int(number))?
            }
            (_, Ok(number)) => Attribute::Float(number),
            _ => Attribute::Float(word.strip_suffix('f')?.parse::<f32>().ok()?.into()),
        },
    })
}
