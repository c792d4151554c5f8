//! The commands that read a program. MIGraphX's own prints of its files give the expected values.

mod caveat;
mod code_objects;
mod diff;
mod dump;
mod extract;
mod handmade;
mod info;
mod logs;
mod names;
mod prints;
mod profile;
mod schedules;
mod size;
mod trace;
mod wide;

use crate::support::{ENCODER, Scratch, column, compiled, fixture, mxray};
use serde_json::Value;

const ADD_EXP: &str = "fixtures/models/add_exp.onnx";
const CNN: &str = "fixtures/models/cnn.onnx";

/// The one object that a command prints with `--json`.
#[track_caller]
fn object(arguments: &[&str]) -> Value {
    let mut objects = objects(arguments);
    assert_eq!(objects.len(), 1, "{objects:?}");
    objects.remove(0)
}

#[track_caller]
fn objects(arguments: &[&str]) -> Vec<Value> {
    mxray(&[arguments, &["--json"]].concat()).json_lines()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn sum(list: &Value, key: &str) -> u64 {
    items(list).iter().map(|item| item[key].as_u64().unwrap()).sum()
}

/// A `gpu::code_object` line of MIGraphX's print.
#[derive(Clone, Debug)]
struct Printed {
    label: String,
    kernel: String,
    grid: u64,
    workgroup: u64,
    symbols: Vec<String>,
}

fn printed_dispatches(name: &str) -> Vec<Printed> {
    let print = std::fs::read_to_string(fixture(&format!("mxr/{name}.txt"))).unwrap();
    let dispatch = |line: &str| {
        let field = |key: &str| line.split(key).nth(1).unwrap().split(',').next().unwrap().to_owned();
        let symbols = line.split_once(" # ").into_iter().flat_map(|(_, list)| list.split(", "));
        Printed {
            label: line.split(" = ").next().unwrap().into(),
            kernel: field("symbol_name="),
            grid: field("global=").parse().unwrap(),
            workgroup: field("local=").parse().unwrap(),
            symbols: symbols.map(String::from).collect(),
        }
    };
    print.lines().filter(|line| line.contains("gpu::code_object")).map(dispatch).collect()
}
