//! Attributes and shapes as MessagePack.

use crate::model::{Attribute, Attributes, Element, TensorType};
use crate::{Error, Result, limits};
use rmp::encode::{self, ByteBuf};
use rmp::{Marker, decode};

pub fn from_attributes(attributes: &[(String, Attribute)]) -> Result<Vec<u8>> {
    let mut out = ByteBuf::new();
    write_map(&mut out, attributes, 0)?;
    Ok(out.into_vec())
}

pub fn to_attributes(mut bytes: &[u8]) -> Option<Attributes> {
    if bytes.is_empty() {
        return Some(Vec::new());
    }
    read_map(&mut bytes, 0).filter(|_| bytes.is_empty())
}

/// `[type, dims, strides]`, and the spelling after them if there is one.
pub fn from_shape(shape: &TensorType) -> Vec<u8> {
    let mut out = ByteBuf::with_capacity(32);
    let Ok(_) = encode::write_array_len(&mut out, 3 + u32::from(shape.spelling.is_some()));
    let Ok(()) = encode::write_str(&mut out, shape.element.name());
    for list in [&shape.extents, &shape.strides] {
        let Ok(_) = encode::write_array_len(&mut out, list.len() as u32);
        for &number in list {
            let Ok(_) = encode::write_uint(&mut out, number);
        }
    }
    if let Some(spelling) = &shape.spelling {
        let Ok(()) = encode::write_str(&mut out, spelling);
    }
    out.into_vec()
}

pub fn to_shape(mut bytes: &[u8]) -> Option<TensorType> {
    let rest = &mut bytes;
    let numbers = |rest: &mut &[u8]| -> Option<Vec<u64>> {
        (0..decode::read_array_len(rest).ok()?).map(|_| decode::read_int(rest).ok()).collect()
    };
    let fields = decode::read_array_len(rest).ok().filter(|fields| matches!(fields, 3 | 4))?;
    let shape = TensorType {
        element: Element::from_name(read_text(rest)?)?,
        extents: numbers(rest)?,
        strides: numbers(rest)?,
        spelling: if fields == 4 { Some(read_text(rest)?.to_owned()) } else { None },
    };
    (rest.is_empty() && (shape.strides.is_empty() || shape.strides.len() == shape.extents.len()))
        .then_some(shape)
}

/// Pairs of text as attributes.
pub fn from_pairs(pairs: &[(String, String)]) -> Attributes {
    pairs.iter().map(|(key, value)| (key.clone(), Attribute::Text(value.clone()))).collect()
}

pub fn to_pairs(attributes: Attributes) -> Option<Vec<(String, String)>> {
    let pair = |(key, value)| if let Attribute::Text(text) = value { Some((key, text)) } else { None };
    attributes.into_iter().map(pair).collect()
}

fn write_map(out: &mut ByteBuf, entries: &[(String, Attribute)], depth: u32) -> Result<()> {
    let Ok(_) = encode::write_map_len(out, entries.len() as u32);
    for (key, value) in entries {
        let Ok(()) = encode::write_str(out, key);
        write(out, value, depth + 1)?;
    }
    Ok(())
}

fn write(out: &mut ByteBuf, value: &Attribute, depth: u32) -> Result<()> {
    if depth > limits::NESTING {
        return Err(Error::Invalid(format!("an attribute nests more than {} levels deep", limits::NESTING)));
    }
    let Ok(()) = match value {
        Attribute::Null => encode::write_nil(out).map_err(|never| match never {}),
        Attribute::Bool(truth) => encode::write_bool(out, *truth).map_err(|never| match never {}),
        Attribute::Int(number) => match (u64::try_from(*number), i64::try_from(*number)) {
            (Ok(number), _) => encode::write_uint(out, number).map(drop),
            (_, Ok(number)) => encode::write_sint(out, number).map(drop),
            _ => return Err(Error::Invalid(format!("the attribute {number} does not fit in 64 bits"))),
        },
        Attribute::Float(number) => encode::write_f64(out, *number),
        Attribute::Text(text) => encode::write_str(out, text),
        Attribute::Bytes(bytes) => encode::write_bin(out, bytes),
        Attribute::List(items) => {
            let Ok(_) = encode::write_array_len(out, items.len() as u32);
            return items.iter().try_for_each(|item| write(out, item, depth + 1));
        }
        Attribute::Map(entries) => return write_map(out, entries, depth),
    };
    Ok(())
}

// Lists grow as their items are read, so a count that lies costs no memory.
fn read_map(rest: &mut &[u8], depth: u32) -> Option<Attributes> {
    let count = decode::read_map_len(rest).ok()?;
    (0..count).map(|_| Some((read_text(rest)?.to_owned(), read(rest, depth + 1)?))).collect()
}

fn read(rest: &mut &[u8], depth: u32) -> Option<Attribute> {
    use Marker::*;
    Some(match Marker::from_u8(*rest.first()?) {
        _ if depth > limits::NESTING => return None,
        Null => decode::read_nil(rest).map(|()| Attribute::Null).ok()?,
        True | False => Attribute::Bool(decode::read_bool(rest).ok()?),
        F64 => Attribute::Float(decode::read_f64(rest).ok()?),
        FixStr(_) | Str8 | Str16 | Str32 => Attribute::Text(read_text(rest)?.to_owned()),
        Bin8 | Bin16 | Bin32 => {
            let length = decode::read_bin_len(rest).ok()?;
            Attribute::Bytes(rest.split_off(..length as usize)?.to_vec())
        }
        FixArray(_) | Array16 | Array32 => {
            let count = decode::read_array_len(rest).ok()?;
            Attribute::List((0..count).map(|_| read(rest, depth + 1)).collect::<Option<_>>()?)
        }
        FixMap(_) | Map16 | Map32 => Attribute::Map(read_map(rest, depth)?),
        _ => Attribute::Int(decode::read_int(rest).ok()?),
    })
}

fn read_text<'a>(rest: &mut &'a [u8]) -> Option<&'a str> {
    let length = decode::read_str_len(rest).ok()?;
    str::from_utf8(rest.split_off(..length as usize)?).ok()
}
