//! Counts a model's records before they are decoded: two bytes of a file can ask for hundreds of memory.

use crate::{Error, Result};
use prost::encoding::{WireType, decode_key, decode_varint};

const MAX_NODES: usize = 500_000;
/// Nodes, attributes, tensors, graphs, functions and declared types together.
const MAX_RECORDS: usize = 2_000_000;
/// Protobuf messages inside one another, as many as `prost` decodes: 32 levels of subgraphs.
const MAX_NESTING: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Record {
    Model,
    Graph,
    Function,
    Node,
    Attribute,
    /// One that holds no other record.
    Leaf,
}

impl Record {
    fn field(self, tag: u32) -> Option<Self> {
        use Record::*;
        Some(match (self, tag) {
            (Model, 7) | (Attribute, 6) => Graph,
            (Model, 25) => Function,
            (Graph, 1) | (Function, 7) => Node,
            (Node, 5) | (Function, 11) => Attribute,
            (Graph, 5 | 11..=13 | 15) | (Function, 12) | (Attribute, 5 | 22) => Leaf,
            _ => return None,
        })
    }
}

/// Refuses a model that is past the limits. Damage is left for the decoder to report.
pub fn check(model: &[u8]) -> Result<()> {
    let (mut nodes, mut records, mut open) = (0, 0, vec![(Record::Model, model)]);
    while let Some((record, rest)) = open.last_mut() {
        let Some((tag, contents)) = next_field(rest) else {
            open.pop();
            continue;
        };
        let Some(inner) = record.field(tag) else { continue };
        nodes += usize::from(inner == Record::Node);
        records += 1;
        open.extend((inner != Record::Leaf).then_some((inner, contents)));
        let excess = match () {
            () if nodes > MAX_NODES => format!("{MAX_NODES} nodes"),
            () if records > MAX_RECORDS => format!("{MAX_RECORDS} nodes, attributes and tensors"),
            () if open.len() > MAX_NESTING => format!("{} levels of subgraphs", (MAX_NESTING - 2) / 3),
            () => continue,
        };
        return Err(Error::Invalid(format!("the model is past the limit of {excess}")));
    }
    Ok(())
}

/// The contents of each field of a message that has this tag, up to any damage.
pub fn fields(mut message: &[u8], tag: u32) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || next_field(&mut message))
        .filter(move |field| field.0 == tag)
        .map(|field| field.1)
}

/// A field's tag and, unless it is a varint, its contents.
fn next_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (tag, wire_type) = decode_key(rest).ok()?;
    let length = match wire_type {
        WireType::Varint => decode_varint(rest).ok().and(Some(0))?,
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::LengthDelimited => decode_varint(rest).ok()?.try_into().ok()?,
        WireType::StartGroup | WireType::EndGroup => 0,
    };
    Some((tag, rest.split_off(..length)?))
}
