//! One node of a file, as an instruction whose inputs are still names.

use super::bulk::{Bulk, Layout};
use super::code_object::CodeObject;
use super::shape::{dimension, is_dimension, is_shape, shape, spell_shape};
use super::value::{Fault, Field, Parsed, Value};
use super::{op, skeleton};
use crate::model::{Attribute, Attributes, Element, Instruction, Output, TensorType};

/// The keys that every version has; any other is shown among the attributes.
pub const KEYS: [&str; 9] = [
    "output",
    "name",
    "shape",
    "normalized",
    "literal",
    "operator",
    "inputs",
    "module_inputs",
    "debug_symbols",
];
/// Longer blobs in an operator's fields are shown by their size.
const SHOWN_BYTES: usize = 64;

pub struct Node {
    /// Where its map starts.
    pub offset: usize,
    /// Complete but for what refers to other records.
    pub instruction: Instruction,
    pub inputs: Vec<String>,
    pub modules: Vec<String>,
    pub symbols: Vec<String>,
    pub payload: Option<Payload>,
    /// For a launch, what its code object is; looked at now, while its pages are at hand.
    pub code: Option<CodeObject>,
    /// Whether it holds a miswritten empty blob.
    pub miscounted: bool,
}

/// A constant's data or a kernel's code object.
pub struct Payload {
    pub bulk: Bulk,
    /// What leaves it out of the skeleton.
    pub edits: Vec<skeleton::Edit>,
}

impl Node {
    pub fn label(&self) -> &str {
        &self.instruction.results[0].name
    }
}

/// The keys that lead from a node to its literal, for the operators that hold one.
fn literal_path(op: &str) -> Option<&'static [&'static str]> {
    match op {
        op::LITERAL => Some(&["literal"]),
        op::COPY_LITERAL => Some(&["operator", "literal"]),
        op::GPU_LITERAL => Some(&["operator", "data"]),
        _ => None,
    }
}

/// The keys that lead from a node to its payload.
pub fn payload_path(op: &str) -> Option<Vec<&'static str>> {
    match op {
        op::CODE_OBJECT => Some(vec!["operator", "code_object"]),
        _ => Some([literal_path(op)?, &["data"]].concat()),
    }
}

/// The field that a path of keys leads to.
pub fn follow<'v, 'a>(node: &'v Value<'a>, path: &[&str]) -> Option<&'v Field<'a>> {
    let (last, leading) = path.split_last()?;
    leading.iter().try_fold(node, |value, key| value.get(key))?.field(last)
}

pub fn decode(node: &Value, offset: usize) -> Parsed<Node> {
    let label = required(node, offset, "output", "a name", Value::text)?;
    let name = required(node, offset, "name", "a name", Value::text)?;
    let shape = required(node, offset, "shape", "a shape", shape)?;
    let names = |value: &Value| value.list(Value::text);
    let optional_names = |key| match node.get(key) {
        Some(_) => required(node, offset, key, "a list of names", names),
        None => Ok(Vec::new()),
    };
    let fields = required(node, offset, "operator", "a map", Value::fields)?;

    let payload = payload_path(&name).and_then(|path| follow(node, &path)).and_then(|field| {
        let bulk = field.value.bulk()?;
        Some(Payload { bulk: bulk.clone(), edits: skeleton::edits(bulk, &field.span) })
    });
    let literal = literal_path(&name).and_then(|path| follow(node, path));
    if let Some(literal) = literal {
        check_literal(literal, &shape)?;
    } else if matches!(name.as_str(), op::LITERAL | op::COPY_LITERAL) {
        return Err(Fault::new(offset, "there is no `literal`"));
    }

    let (op, fields) = wrapped_operator(&name, node).unwrap_or((name, fields));
    // What the instruction's own data, result and operands already say is not said again.
    let is_repeat = |field: &&Field| match (op.as_str(), &*field.key) {
        (op::CODE_OBJECT, "expected_inputs" | "output") | (op::LOAD, "shape") => true,
        _ => payload.is_some() && literal.is_some_and(|literal| literal.span == field.span),
    };
    let unknown = node.fields().unwrap_or_default().iter().filter(|field| !KEYS.contains(&&*field.key));
    let mut attributes = attributes(fields.iter().filter(|field| !is_repeat(field)).chain(unknown));
    if op == op::CODE_OBJECT
        && let Some((_, shown)) = attributes.iter_mut().find(|(key, _)| key == "code_object")
    {
        *shown = Attribute::Int(payload.as_ref().map_or(0, |payload| payload.bulk.size as i128));
    }
    let scratch = follow(node, &["operator", "offset"]).filter(|_| op == op::LOAD);
    let scratch = scratch.and_then(|field| field.value.integer());
    let results = vec![Output { name: label, shape, scratch, ..Output::default() }];

    Ok(Node {
        offset,
        code: (op == op::CODE_OBJECT).then(|| CodeObject::of(payload.as_ref().map(|payload| &payload.bulk))),
        instruction: Instruction { op, attributes, results, ..Instruction::default() },
        inputs: required(node, offset, "inputs", "a list of names", names)?,
        modules: optional_names("module_inputs")?,
        symbols: optional_names("debug_symbols")?,
        payload,
        miscounted: !miscounts(node).is_empty(),
    })
}

fn required<'v, 'a, T>(
    map: &'v Value<'a>,
    offset: usize,
    key: &str,
    what: &str,
    convert: impl FnOnce(&'v Value<'a>) -> Option<T>,
) -> Parsed<T> {
    let field = map.field(key).ok_or_else(|| Fault::new(offset, format!("there is no `{key}`")))?;
    convert(&field.value).ok_or_else(|| Fault::new(field.span.start, format!("`{key}` is not {what}")))
}

/// The operator that a `ref::op` or `cpu::op` wraps, under the name that MIGraphX prints for it.
fn wrapped_operator<'v, 'a>(name: &str, node: &'v Value<'a>) -> Option<(String, &'v [Field<'a>])> {
    let (target, wrapper) = (name.strip_suffix("::op")?, node.get("operator")?);
    Some((format!("{target}::{}", wrapper.get("name")?.text()?), wrapper.get("operator")?.fields()?))
}

/// MIGraphX believes a literal's shape, and reads past data that is too short.
fn check_literal(literal: &Field, result: &TensorType) -> Parsed<()> {
    let Some(data) = literal.value.field("data") else {
        let holds_nothing = result.bytes() == 0 || literal.value.get("sub").is_some();
        let is_stored_elsewhere = literal.key == "data";
        return (holds_nothing || is_stored_elsewhere)
            .then_some(())
            .ok_or_else(|| Fault::new(literal.span.start, "the literal has no `data`"));
    };
    let bulk = required(&literal.value, data.span.start, "data", "a blob", Value::bulk)?;
    let own = required(&literal.value, literal.span.start, "shape", "a shape", shape)?;
    let misfit = [&own, result]
        .into_iter()
        .find(|shape| shape.element != Element::OTHER && shape.bytes() != bulk.size as u64);
    match misfit {
        Some(shape) if !matches!(bulk.layout, Layout::Miscounted(_)) => {
            let reason = format!(
                "the literal has {} bytes, but `{}` takes {}",
                bulk.size,
                spell_shape(shape),
                shape.bytes()
            );
            Err(Fault::new(data.span.start, reason))
        }
        _ => Ok(()),
    }
}

/// Where the counts of the miswritten empty blobs in a value stand.
pub fn miscounts(value: &Value) -> Vec<usize> {
    match value {
        Value::Bulk(bulk) if let Layout::Miscounted(offset) = bulk.layout => vec![offset],
        Value::List(items) => items.iter().flat_map(miscounts).collect(),
        Value::Map(fields) => fields.iter().flat_map(|field| miscounts(&field.value)).collect(),
        _ => Vec::new(),
    }
}

fn attributes<'v, 'a: 'v>(fields: impl IntoIterator<Item = &'v Field<'a>>) -> Attributes {
    fields.into_iter().map(|field| (field.key.to_string(), attribute(&field.value))).collect()
}

/// A value as it is, but for shapes and dimensions, which become MIGraphX's words for them.
pub fn attribute(value: &Value) -> Attribute {
    match value {
        Value::Nil => Attribute::Null,
        Value::Bool(truth) => Attribute::Bool(*truth),
        Value::Int(number) => Attribute::Int(*number),
        Value::Float(number) => Attribute::Float(*number),
        Value::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) => Attribute::Text(text.into()),
            Err(_) => Attribute::Bytes(bytes.to_vec()),
        },
        Value::Bulk(bulk) if bulk.size <= SHOWN_BYTES => Attribute::Bytes(bulk.head(SHOWN_BYTES)),
        Value::Bulk(bulk) => Attribute::Text(format!("<{} bytes>", bulk.size)),
        Value::Stored(blob) => Attribute::Text(format!("<{} bytes>", blob.size())),
        Value::List(items) => Attribute::List(items.iter().map(attribute).collect()),
        Value::Map(fields) => {
            let as_shape = is_shape(value).then(|| shape(value)).flatten().map(|shape| spell_shape(&shape));
            let words = as_shape.or_else(|| is_dimension(value).then(|| dimension(value)).flatten());
            words.map_or_else(|| Attribute::Map(attributes(fields)), Attribute::Text)
        }
    }
}
