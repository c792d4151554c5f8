//! MIGraphX programs in JSON, for what the real files lack: library calls, odd names, damage.

use crate::support::Scratch;
use serde_json::{Value, json};

/// A module of `f32` values.
#[derive(Clone, Default)]
pub struct Handmade(Vec<Value>);

fn shape(lens: &[usize]) -> Value {
    let strides: Vec<usize> = (1..=lens.len()).map(|axis| lens[axis..].iter().product()).collect();
    json!({ "type": "float_type", "lens": lens, "strides": strides, "sub_shapes": [], "dynamic_dimensions": [] })
}

impl Handmade {
    /// Adds an instruction and gives its label.
    pub fn add(&mut self, op: &str, fields: Value, inputs: &[&str], symbols: &[&str]) -> String {
        let label = format!("@{}", self.0.len());
        self.0.push(json!({
            "output": label, "name": op, "operator": fields, "shape": shape(&[4]), "normalized": true,
            "inputs": inputs, "debug_symbols": symbols,
        }));
        label
    }

    pub fn parameter(&mut self, name: &str) -> String {
        self.add("@param", json!({ "parameter": name }), &[], &[]);
        self.0.last_mut().unwrap()["output"] = name.into();
        name.into()
    }

    pub fn literal(&mut self, lens: &[usize], values: &[f32]) -> String {
        let label = self.add("@literal", json!({}), &[], &[]);
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let node = self.0.last_mut().unwrap();
        node["literal"] = json!({ "shape": shape(lens), "data": { "bytes": bytes } });
        node["shape"] = shape(lens);
        label
    }

    /// A dispatch of 64 work-items.
    pub fn kernel(&mut self, symbol: &str, code: &[u8], inputs: &[&str], symbols: &[&str]) -> String {
        let buffer = self.add("hip::allocate", json!({ "shape": shape(&[4]) }), &[], &[]);
        let fields = json!({ "code_object": code, "symbol_name": symbol, "global": 64, "local": 64 });
        self.add("gpu::code_object", fields, &[inputs, &[&buffer]].concat(), symbols)
    }

    /// An arena of `count` values, and a kernel that fills all of it.
    pub fn fill_arena(&mut self, count: usize) {
        let arena = self.add("hip::hip_allocate_memory", json!({ "shape": shape(&[count]) }), &[], &[]);
        let place = self.add("load", json!({ "shape": shape(&[count]), "offset": 0 }), &[&arena], &[]);
        self.add("hip::fill", json!({ "value": 0 }), &[&place], &[]);
        self.0.iter_mut().rev().take(3).for_each(|node| node["shape"] = shape(&[count]));
    }

    pub fn save(&self, scratch: &Scratch, name: &str) -> String {
        self.save_with(&[], scratch, name)
    }

    /// Saves it as the main module, whose last instruction runs these others.
    pub fn save_with(&self, others: &[(&str, Self)], scratch: &Scratch, name: &str) -> String {
        let mut modules = json!({ "main": { "name": "main", "nodes": self.0 } });
        for (name, other) in others {
            let nodes = json!(other.0).to_string().replace("\"@", &format!("\"{name}:@"));
            modules[name] = json!({ "name": name, "nodes": serde_json::from_str::<Value>(&nodes).unwrap() });
            modules["main"]["nodes"][self.0.len() - 1]["module_inputs"] =
                others.iter().map(|other| other.0).collect();
        }
        let file = json!({
            "version": 8, "migraphx_version": "2.16.0", "targets": [{ "name": "gpu" }], "contexts": [],
            "modules": modules,
        });
        scratch.write(name, file.to_string())
    }
}

/// A real code object, whose symbol is `tanh_kernel`.
pub fn tanh_code(scratch: &Scratch) -> Vec<u8> {
    crate::support::mxray(&["extract", "fixtures/mxr/if.gfx942.v8.mxr", "-o", &scratch.path("if")]).ok();
    std::fs::read(scratch.path("if/tanh_kernel.gfx942.hsaco")).unwrap()
}
