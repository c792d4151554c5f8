//! Attributes, shapes and counts as MessagePack.

use crate::model::{Arithmetic, Attribute, Attributes, Dim, Element, Form, TensorType};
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

/// `[type, dims, strides]`, and after them the spelling and the free dimensions as far as it has any.
pub fn from_shape(shape: &TensorType) -> Result<Vec<u8>> {
    let mut out = ByteBuf::with_capacity(32);
    let fields = if shape.free.is_some() { 5 } else { 3 + u32::from(shape.spelling.is_some()) };
    let Ok(_) = encode::write_array_len(&mut out, fields);
    let Ok(()) = encode::write_str(&mut out, shape.element.name());
    for list in [&shape.extents, &shape.strides] {
        let Ok(_) = encode::write_array_len(&mut out, list.len() as u32);
        for &number in list {
            let Ok(_) = encode::write_uint(&mut out, number);
        }
    }
    if fields > 3 {
        write(&mut out, &shape.spelling.clone().map_or(Attribute::Null, Attribute::Text), 0)?;
    }
    if let Some(dims) = &shape.free {
        write(&mut out, &Attribute::List(dims.iter().map(from_dim).collect()), 0)?;
    }
    Ok(out.into_vec())
}

pub fn to_shape(mut bytes: &[u8]) -> Option<TensorType> {
    let rest = &mut bytes;
    let numbers = |rest: &mut &[u8]| -> Option<Vec<u64>> {
        (0..decode::read_array_len(rest).ok()?).map(|_| decode::read_int(rest).ok()).collect()
    };
    let fields = decode::read_array_len(rest).ok().filter(|fields| matches!(fields, 3..=5))?;
    let shape = TensorType {
        element: Element::from_name(read_text(rest)?)?,
        extents: numbers(rest)?,
        strides: numbers(rest)?,
        spelling: match fields {
            3 => None,
            5 if rest.first() == Some(&Marker::Null.to_u8()) => decode::read_nil(rest).map(|()| None).ok()?,
            _ => Some(read_text(rest)?.to_owned()),
        },
        free: if fields == 5 { Some(read_dims(rest)?.into()) } else { None },
    };
    let agree = |dims: &[Dim]| {
        let is_bound = |(dim, &extent): (&Dim, &u64)| dim.fixed().is_none_or(|own| own == extent);
        let is_needed = dims.iter().any(|dim| dim.fixed().is_none());
        is_needed && dims.len() == shape.rank() && dims.iter().zip(&shape.extents).all(is_bound)
    };
    let has_strides = shape.strides.is_empty() || shape.strides.len() == shape.rank();
    (rest.is_empty() && has_strides && shape.free.as_deref().is_none_or(agree)).then_some(shape)
}

pub fn from_dims(dims: &[Dim]) -> Result<Vec<u8>> {
    let mut out = ByteBuf::new();
    if !dims.is_empty() {
        write(&mut out, &Attribute::List(dims.iter().map(from_dim).collect()), 0)?;
    }
    Ok(out.into_vec())
}

pub fn to_dims(mut bytes: &[u8]) -> Option<Vec<Dim>> {
    if bytes.is_empty() { Some(Vec::new()) } else { read_dims(&mut bytes).filter(|_| bytes.is_empty()) }
}

fn read_dims(rest: &mut &[u8]) -> Option<Vec<Dim>> {
    if let Attribute::List(items) = read(rest, 0)? { items.iter().map(to_dim).collect() } else { None }
}

/// A number, a variable's name, or `[sign, operands…]`.
fn from_dim(dim: &Dim) -> Attribute {
    match &dim.0 {
        Form::Fixed(extent) => Attribute::Int((*extent).into()),
        Form::Variable(name) => Attribute::Text(name.to_string()),
        Form::Combined(arithmetic, operands) => {
            let sign = Attribute::Text(arithmetic.sign().into());
            Attribute::List([sign].into_iter().chain(operands.iter().map(from_dim)).collect())
        }
    }
}

fn to_dim(value: &Attribute) -> Option<Dim> {
    match value {
        Attribute::Int(extent) => u64::try_from(*extent).ok().map(Dim::from),
        Attribute::Text(name) => Some(Dim::variable(name)),
        Attribute::List(items) if let [Attribute::Text(sign), _, _, ..] = &items[..] => {
            let operands = items[1..].iter().map(to_dim).collect::<Option<_>>()?;
            Some(Dim(Form::Combined(Arithmetic::from_sign(sign)?, operands)))
        }
        _ => None,
    }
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
