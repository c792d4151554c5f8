//! Brings the records of an older file, or of a JSON one, into the form that version 8 writes.

use super::NEWEST_VERSION;
use super::node::KEYS;
use super::shape::{is_dimension, is_shape};
use super::value::{Field, Value};

const HEADER_KEYS: [&str; 4] = ["version", "migraphx_version", "targets", "contexts"];
const SHAPE_KEYS: [&str; 6] = ["type", "sub_shapes", "lens", "strides", "dynamic_dimensions", "dyn_strides"];

pub fn header(header: &mut Value) {
    header.set("version", Value::Int(NEWEST_VERSION.into()));
    if header.get("migraphx_version").is_none() {
        header.set("migraphx_version", "unknown".into());
    }
    if let Some(target) = header.take("target") {
        let compiled = target.text().is_some_and(|name| !name.is_empty());
        let context = header.take("context").unwrap_or(Value::Nil);
        let target = Value::Map(vec![Field::new("name", target)]);
        header.set("targets", Value::List(Vec::from_iter(compiled.then_some(target))));
        header.set("contexts", Value::List(Vec::from_iter(compiled.then_some(context))));
    }
    header.arrange(&HEADER_KEYS);
}

pub fn node(node: &mut Value) {
    let name = node.get("name").and_then(Value::text).unwrap_or_default();
    if name.starts_with("check_context") {
        node.set("name", name.replace("version_1::", "").as_str().into());
    } else if name == "ref::dot" {
        let fields = node.take("operator").unwrap_or(Value::Map(Vec::new()));
        node.set("name", "ref::op".into());
        node.set(
            "operator",
            Value::Map(vec![Field::new("name", "dot".into()), Field::new("operator", fields)]),
        );
    }
    node.arrange(&KEYS);
    shapes_within(node);
}

/// Upgrades every shape and dynamic dimension, also those inside literals and operators' fields.
fn shapes_within(value: &mut Value) {
    if is_dimension(value) {
        return dimension(value);
    }
    if is_shape(value) {
        for key in SHAPE_KEYS {
            if value.get(key).is_none() {
                value.set(key, Value::List(Vec::new()));
            }
        }
        value.arrange(&SHAPE_KEYS);
    } else if matches!(value.get("data"), Some(Value::Stored(_))) {
        value.arrange(&["shape", "data"]);
    }
    match value {
        Value::List(items) => items.iter_mut().for_each(shapes_within),
        Value::Map(fields) => fields.iter_mut().for_each(|field| shapes_within(&mut field.value)),
        _ => {}
    }
}

fn dimension(value: &mut Value) {
    if let (Some(min), Some(max)) = (value.take("min"), value.take("max")) {
        value.set("range", Value::Map(vec![Field::new("min", min), Field::new("max", max)]));
    }
    // The single optimal extent of ROCm 5.3 to 5.5 is 0 where there is none.
    if let Some(optimal) = value.take("opt") {
        value.set(
            "optimals",
            Value::List(Vec::from_iter((optimal.integer() != Some(0u64)).then_some(optimal))),
        );
    }
    if value.get("sym").is_none() {
        value.set("sym", Value::Nil);
    }
    value.get_mut("range").into_iter().for_each(|range| range.arrange(&["min", "max"]));
    value.arrange(&["range", "optimals", "sym"]);
}
