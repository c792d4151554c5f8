//! The fixture models, with their inputs and ONNX Runtime's outputs.

use crate::support::{Scratch, command, fixture};
use mxray_format::{
    map_file,
    model::{Array, Element, TensorType},
};
use mxray_runtime::npy;
use std::process::Command;

pub const ALL: [&str; 6] = ["add_exp", "counter", "half", "control", "cnn", "encoder"];

/// Replays `counter` three times, which takes its state from 0 through 3 and 12 to 39.
pub const THREE_REPLAYS: [&str; 5] = ["--repeat", "3", "--feed", "next_state=state", "--graph"];

pub fn model(name: &str) -> String {
    fixture(&format!("models/{name}.onnx"))
}

/// Compiles a model into a folder, and gives the program's path.
pub fn compiled(name: &str, flags: &[&str], scratch: &Scratch) -> String {
    crate::support::compiled(scratch, &format!("{name}.mxray"), &model(name), flags)
}

/// `mxray` with these arguments, and then an `--input` for each of a model's inputs.
pub fn with_inputs(name: &str, arguments: &[&str]) -> Command {
    let mut command = command(arguments);
    command.args(input_flags("models", name));
    command
}

/// An `--input` for each input of a model in a folder of fixtures.
pub fn input_flags(folder: &str, name: &str) -> Vec<String> {
    let mut flags = Vec::new();
    for entry in std::fs::read_dir(fixture(folder)).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        if let Some(input) =
            file.strip_prefix(&format!("{name}.input.")).and_then(|rest| rest.strip_suffix(".npy"))
        {
            flags.push(format!("--input={input}={}", fixture(&format!("{folder}/{file}"))));
        }
    }
    flags
}

/// The shape and the elements of a `.npy` file.
pub fn load(path: &str) -> (TensorType, Vec<f64>) {
    let array = npy::parse(&map_file(path.as_ref()).unwrap()).unwrap();
    (array.shape.clone(), numbers(&array))
}

/// The elements of a packed array.
pub fn numbers(Array { shape, data, .. }: &Array) -> Vec<f64> {
    data.chunks(shape.element().bytes() as usize).map(|bytes| shape.element().read(bytes).unwrap()).collect()
}

/// Writes a `.npy` file in which every `f32` is the same, and gives its path.
pub fn filled(scratch: &Scratch, name: &str, dims: &[u64], value: f32) -> String {
    let (shape, path) = (TensorType::new(Element::F32, dims), scratch.path(name));
    let data = value.to_le_bytes().repeat(shape.elements() as usize);
    npy::write(&Array::new(shape, data), path.as_ref()).unwrap();
    path
}

/// Checks the output that a run wrote into a folder against ONNX Runtime's.
#[track_caller]
pub fn assert_matches_reference(name: &str, folder: &str) {
    assert_close(
        name,
        load(&format!("{folder}/0.npy")),
        load(&fixture(&format!("models/{name}.output.0.npy"))),
    );
}

#[track_caller]
pub fn assert_close(
    name: &str,
    (shape, found): (TensorType, Vec<f64>),
    (expected_shape, expected): (TensorType, Vec<f64>),
) {
    assert_eq!(shape, expected_shape, "{name}");
    let largest = expected.iter().fold(0.0, |most, element| element.abs().max(most));
    let allowed = largest * if shape.element() == Element::F16 { 2e-3 } else { 1e-5 };
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= allowed, "{name}: element {at} is {found}, not {expected}");
    }
}
