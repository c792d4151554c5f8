//! The values of a file, whether it is written in msgpack or in JSON.

use super::bulk::Bulk;
use crate::{decode_name, model::Blob};
use std::{borrow::Cow, ops::Range};

/// One decoded value. Text borrows from the file, and need not be UTF-8.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    Nil,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Cow<'a, [u8]>),
    Bulk(Box<Bulk>),
    /// Bytes that the program's tables hold, put in their place for writing.
    Stored(Blob),
    List(Vec<Value<'a>>),
    Map(Vec<Field<'a>>),
}

/// An entry of a map.
#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub key: Cow<'a, str>,
    pub value: Value<'a>,
    /// Where the value stands in the file; empty for one that was made up.
    pub span: Range<usize>,
}

/// What is wrong, and at which byte.
#[derive(Debug)]
pub struct Fault {
    pub offset: usize,
    pub reason: String,
}

pub type Parsed<T> = Result<T, Fault>;

impl Fault {
    pub fn new(offset: usize, reason: impl Into<String>) -> Self {
        Self { offset, reason: reason.into() }
    }
}

impl<'a> Field<'a> {
    pub fn new(key: &'a str, value: Value<'a>) -> Self {
        Self { key: key.into(), value, span: 0..0 }
    }
}

impl From<&str> for Value<'_> {
    fn from(text: &str) -> Self {
        Self::Text(text.as_bytes().to_vec().into())
    }
}

impl<'a> Value<'a> {
    /// A map's entries. MIGraphX writes an empty map as an empty list.
    pub fn fields(&self) -> Option<&[Field<'a>]> {
        match self {
            Self::Map(fields) => Some(fields),
            Self::List(items) if items.is_empty() => Some(&[]),
            _ => None,
        }
    }

    pub fn field(&self, key: &str) -> Option<&Field<'a>> {
        self.fields()?.iter().find(|field| field.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.field(key).map(|field| &field.value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Map(fields) = self else { return None };
        fields.iter_mut().find(|field| field.key == key).map(|field| &mut field.value)
    }

    /// Removes a map's entry.
    pub fn take(&mut self, key: &str) -> Option<Self> {
        let Self::Map(fields) = self else { return None };
        Some(fields.remove(fields.iter().position(|field| field.key == key)?).value)
    }

    /// Replaces a map's entry, or adds it at the end.
    pub fn set(&mut self, key: &'a str, value: Self) {
        if let Some(present) = self.get_mut(key) {
            *present = value;
        } else if let Self::Map(fields) = self {
            fields.push(Field::new(key, value));
        }
    }

    /// Puts a map's entries in the order of `keys`, with any others last.
    pub fn arrange(&mut self, keys: &[&str]) {
        if let Self::Map(fields) = self {
            fields.sort_by_key(|field| keys.iter().position(|&key| key == field.key).unwrap_or(keys.len()));
        }
    }

    /// A list's items. An empty list may be written as nil or as an empty map.
    pub fn items(&self) -> Option<&[Self]> {
        match self {
            Self::List(items) => Some(items),
            Self::Map(fields) if fields.is_empty() => Some(&[]),
            Self::Nil => Some(&[]),
            _ => None,
        }
    }

    /// Every item of a list, converted.
    pub fn list<T>(&self, convert: impl FnMut(&Self) -> Option<T>) -> Option<Vec<T>> {
        self.items()?.iter().map(convert).collect()
    }

    pub fn text(&self) -> Option<String> {
        match self {
            Self::Text(bytes) => Some(decode_name(bytes).into_owned()),
            _ => None,
        }
    }

    /// A whole number in the range of `T`. MIGraphX converts freely between integers and floats.
    pub fn integer<T: TryFrom<i128>>(&self) -> Option<T> {
        match *self {
            Self::Int(number) => number.try_into().ok(),
            Self::Float(number) if number.fract() == 0.0 => (number as i128).try_into().ok(),
            _ => None,
        }
    }

    pub fn bulk(&self) -> Option<&Bulk> {
        match self {
            Self::Bulk(bulk) => Some(bulk),
            _ => None,
        }
    }
}
