//! The JSON of things that several reports mention. Its keys are promises; see `docs/json.md`.

use crate::{
    Inspector, Result,
    query::{KernelArgument, KernelCode, NamedRow, SourceLocation, Statistics, Symbol},
};
use mxray_format::{
    code::Occupancy,
    model::{Array, Attribute, Attributes, Element, EntityId, InstructionId, Schedule, Variable},
};
use serde_json::{Value, json};

pub fn names(symbols: &[Symbol]) -> Value {
    symbols.iter().map(|symbol| symbol.name.as_str()).collect()
}

pub fn any_inferred(symbols: &[Symbol]) -> bool {
    symbols.iter().any(|symbol| symbol.inferred)
}

pub fn indices<'a>(ids: impl IntoIterator<Item = &'a InstructionId>) -> Value {
    ids.into_iter().map(|id| id.0).collect()
}

/// What identifies an instruction, followed by the keys of `more`.
pub fn instruction(row: &NamedRow, more: Value) -> Value {
    let own = json!({
        "index": row.id.0,
        "label": row.label,
        "op": row.instruction.op,
        "kernel": row.kernel,
        "symbols": names(&row.symbols),
        "inferred": any_inferred(&row.symbols),
    });
    merged(own, more)
}

/// What identifies a node.
pub fn node(inspector: &Inspector, id: EntityId) -> Result<Value> {
    let node = inspector.node(id)?;
    Ok(json!({ "id": id.0, "symbol": node.symbol, "inferred": inspector.is_inferred(&node)? }))
}

/// The keys of one object, then those of another.
pub fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(keys), Value::Object(more)) = (first.as_object_mut(), second) {
        keys.extend(more);
    }
    first
}

/// `null` for an empty text.
pub fn known(text: &str) -> Value {
    Some(text).filter(|text| !text.is_empty()).into()
}

pub fn pairs(pairs: &[(String, String)]) -> Value {
    pairs.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

pub fn variables(variables: &[Variable]) -> Value {
    variables.iter().map(|it| json!({ "name": it.name, "min": it.least, "max": it.greatest })).collect()
}

pub fn attributes(attributes: &Attributes) -> Value {
    attributes.iter().map(|(name, value)| (name.as_str(), attribute(value))).collect()
}

fn attribute(value: &Attribute) -> Value {
    match value {
        Attribute::Null => Value::Null,
        Attribute::Bool(truth) => (*truth).into(),
        Attribute::Int(number) => serde_json::Number::from_i128(*number).into(),
        Attribute::Float(number) if number.is_finite() => (*number).into(),
        Attribute::Float(number) => number.to_string().into(),
        Attribute::Text(text) => text.as_str().into(),
        Attribute::Bytes(bytes) => bytes.as_slice().into(),
        Attribute::List(items) => items.iter().map(attribute).collect(),
        Attribute::Map(entries) => attributes(entries),
    }
}

pub fn code(code: &KernelCode) -> Value {
    let needs = code.metadata.as_ref().map(|needs| {
        json!({
            "vgprs": needs.vgprs,
            "agprs": needs.agprs,
            "sgprs": needs.sgprs,
            "lds_bytes": needs.lds_bytes,
            "scratch_bytes": needs.scratch_bytes,
            "vgpr_spills": needs.vgpr_spills,
            "sgpr_spills": needs.sgpr_spills,
            "wave_size": needs.wave_size,
        })
    });
    merged(json!({ "bytes": code.size }), needs.into())
}

pub fn schedule(schedule: &Schedule) -> Value {
    let Schedule { name, tile, details, reason, .. } = schedule;
    json!({ "name": name, "tile": tile, "details": known(details), "reason": known(reason) })
}

pub fn occupancy(occupancy: &Occupancy) -> Value {
    json!({
        "waves": occupancy.waves,
        "max_waves": occupancy.most_waves,
        "limits": occupancy.limits.iter().map(|resource| resource.name()).collect::<Value>(),
        "waves_by": occupancy.room.iter().map(|&(resource, waves)| (resource.name(), waves)).collect::<Value>(),
        "workgroups": occupancy.workgroups,
        "per": if occupancy.is_per_wgp { "wgp" } else { "cu" },
        "workgroup": occupancy.workgroup_size,
        "waves_per_workgroup": occupancy.waves_per_workgroup,
    })
}

pub fn arguments(arguments: &[KernelArgument]) -> Value {
    let argument = |argument: &KernelArgument| {
        json!({
            "name": argument.name,
            "shape": argument.shape.to_string(),
            "result": argument.is_result,
            "source": argument.source.instruction.0,
            "kernarg_offset": argument.kernarg_offset,
        })
    };
    arguments.iter().map(argument).collect()
}

pub fn source(source: &SourceLocation) -> Value {
    let frames = source.stack.iter().map(|frame| {
        json!({ "file": frame.file, "line": frame.line, "function": frame.function, "code": known(&frame.code) })
    });
    json!({ "module": source.module, "stack": frames.collect::<Value>() })
}

pub fn nodes(inspector: &Inspector, symbols: &[Symbol]) -> Result<Value> {
    let node = |symbol: &Symbol| {
        let entity = inspector.entity(symbol.entity)?;
        Ok(json!({
            "id": symbol.entity.0,
            "symbol": symbol.name,
            "kind": entity.kind.name(),
            "op_type": entity.op_type,
            "role": symbol.role.name(),
            "inferred": symbol.inferred,
            "source": source(&SourceLocation::of(&entity)),
        }))
    };
    symbols.iter().map(node).collect()
}

pub fn statistics(values: &Statistics) -> Value {
    json!({
        "count": values.count,
        "min": values.range.map(|range| range.0),
        "max": values.range.map(|range| range.1),
        "mean": values.range.map(|_| values.mean),
        "nans": values.nans,
        "infinities": values.infinities,
        "zeros": values.zeros,
        "histogram": values.histogram,
    })
}

/// Those of a packed array, in order. A NaN or an infinity is `null`.
pub fn elements(array: &Array) -> Vec<Value> {
    let (element, count) = (array.shape.element(), array.shape.elements() as usize);
    let wide = array.data.as_chunks().0.iter();
    let numbers = element.read_all(&array.data).take(count);
    match element {
        Element::I64 => wide.map(|&bytes| i64::from_le_bytes(bytes).into()).collect(),
        Element::U64 => wide.map(|&bytes| u64::from_le_bytes(bytes).into()).collect(),
        Element::BOOL => numbers.map(|number| (number != 0.0).into()).collect(),
        _ if element.is_float() => numbers.map(Value::from).collect(),
        _ => numbers.map(|number| (number as i64).into()).collect(),
    }
}
