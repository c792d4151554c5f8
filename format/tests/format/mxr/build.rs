//! Builds MIGraphX files from JSON values, for what the real ones do not hold.

use mxray_format::Bytes;
use rmp::encode;
use serde_json::{Value, json};

/// A value that is written as these very bytes.
pub fn raw(bytes: &[u8]) -> Value {
    json!({ "$raw": bytes })
}

/// A bare bin, with the widest header.
pub fn bin(bytes: &[u8]) -> Value {
    raw(&[&[0xc6], &(bytes.len() as u32).to_be_bytes()[..], bytes].concat())
}

pub fn shape(name: &str, lens: &[u64], strides: &[u64]) -> Value {
    json!({ "type": name, "sub_shapes": [], "lens": lens, "strides": strides, "dynamic_dimensions": [] })
}

/// A row of bytes.
pub fn row(length: u64) -> Value {
    shape("uint8_type", &[length], &[1])
}

pub fn node(output: &str, name: &str, shape: Value, operator: Value, inputs: &[&str]) -> Value {
    json!({ "output": output, "name": name, "shape": shape, "normalized": false, "operator": operator, "inputs": inputs })
}

pub fn parameter(name: &str, shape: Value) -> Value {
    node(name, "@param", shape, json!({ "parameter": name }), &[])
}

pub fn weight(output: &str, length: u64, data: Value) -> Value {
    let operator = json!({ "literal": { "shape": row(length), "data": data }, "id": "w" });
    node(output, "hip::hip_copy_literal", row(length), operator, &[])
}

pub fn kernel(output: &str, code: Value) -> Value {
    let operator = json!({ "code_object": code, "symbol_name": "tanh_kernel", "global": 64, "local": 32 });
    node(output, "gpu::code_object", row(1), operator, &[])
}

pub fn running(mut node: Value, modules: &[&str]) -> Value {
    node["module_inputs"] = json!(modules);
    node
}

/// A program for a GPU, in the header of its version.
pub fn document(version: u32, modules: &[(&str, Vec<Value>)]) -> Value {
    let context = json!({ "events": 0, "streams": 1 });
    let mut document = match version {
        5 => json!({ "version": 5, "target": "gpu", "context": context }),
        _ => {
            json!({ "version": version, "migraphx_version": "2.11.0", "targets": [{ "name": "gpu" }], "contexts": [context] })
        }
    };
    for (name, nodes) in modules {
        document["modules"][name] = json!({ "name": name, "nodes": (!nodes.is_empty()).then_some(nodes) });
    }
    document
}

pub fn file(version: u32, main: Vec<Value>) -> Bytes {
    pack(&document(version, &[("main", main)]))
}

pub fn pack(value: &Value) -> Bytes {
    let mut bytes = Vec::new();
    write(value, &mut bytes).unwrap();
    bytes.into()
}

fn write(value: &Value, out: &mut Vec<u8>) -> std::io::Result<()> {
    match value {
        Value::Null => encode::write_nil(out)?,
        Value::Bool(truth) => encode::write_bool(out, *truth)?,
        Value::Number(number) => match number.as_i64() {
            Some(whole) => drop(encode::write_sint(out, whole)?),
            None => encode::write_f64(out, number.as_f64().unwrap())?,
        },
        Value::String(text) => encode::write_str(out, text)?,
        Value::Array(items) => {
            encode::write_array_len(out, items.len() as u32)?;
            items.iter().try_for_each(|item| write(item, out))?;
        }
        Value::Object(entries) if entries.contains_key("$raw") => {
            out.extend(entries["$raw"].as_array().unwrap().iter().map(|byte| byte.as_u64().unwrap() as u8));
        }
        Value::Object(entries) => {
            encode::write_map_len(out, entries.len() as u32)?;
            for (key, value) in entries {
                encode::write_str(out, key)?;
                write(value, out)?;
            }
        }
    }
    Ok(())
}
