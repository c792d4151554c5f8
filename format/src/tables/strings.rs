//! The string table: items of any length, each after its length, each stored once.

use super::{STRINGS, pack, table::too_large};
use crate::model::{Attribute, Dim, TensorType};
use crate::{Result, limits, section::Pages};
use std::collections::HashMap;
use xxhash_rust::xxh3::xxh3_64;

const PREFIX: usize = size_of::<u32>();

/// The item at `offset`. Offset 0 is the empty one.
pub fn item(table: &Pages, offset: u32) -> Result<&[u8]> {
    if offset == 0 {
        return Ok(&[]);
    }
    let start = (offset as usize).saturating_add(PREFIX);
    let length = bytes::Buf::get_u32_le(&mut table.get(offset as usize..start)?);
    table.get(start..start.saturating_add(length as usize))
}

/// A string table that is being filled.
pub struct Strings {
    pub table: Vec<u8>,
    by_hash: HashMap<u64, u32>,
    referenced: u64,
}

impl Strings {
    pub fn new() -> Self {
        Self { table: vec![0; PREFIX], by_hash: HashMap::new(), referenced: 0 }
    }

    pub fn text(&mut self, text: &str) -> Result<u32> {
        self.add(text.as_bytes())
    }

    pub fn numbers(&mut self, numbers: impl IntoIterator<Item = u32>) -> Result<u32> {
        self.add(&numbers.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())
    }

    pub fn shape(&mut self, shape: &TensorType) -> Result<u32> {
        self.add(&pack::from_shape(shape)?)
    }

    pub fn dims(&mut self, dims: &[Dim]) -> Result<u32> {
        self.add(&pack::from_dims(dims)?)
    }

    pub fn attributes(&mut self, attributes: &[(String, Attribute)]) -> Result<u32> {
        if attributes.is_empty() { Ok(0) } else { self.add(&pack::from_attributes(attributes)?) }
    }

    fn add(&mut self, item: &[u8]) -> Result<u32> {
        if item.is_empty() {
            return Ok(0);
        }
        self.referenced += item.len() as u64;
        let (hash, prefix) = (xxh3_64(item), (item.len() as u32).to_le_bytes());
        let is_same = |offset: &&u32| {
            self.table[**offset as usize..].strip_prefix(&prefix).is_some_and(|rest| rest.starts_with(item))
        };
        // An item is stored again if sharing it once more would pass the limit that readers hold.
        if self.referenced <= limits::referenced_bytes(self.table.len())
            && let Some(&offset) = self.by_hash.get(&hash).filter(is_same)
        {
            return Ok(offset);
        } else if self.table.len() + PREFIX + item.len() > limits::TABLE_BYTES {
            return Err(too_large(STRINGS));
        }
        let offset = self.table.len() as u32;
        self.table.extend(prefix);
        self.table.extend(item);
        self.by_hash.insert(hash, offset);
        Ok(offset)
    }
}
