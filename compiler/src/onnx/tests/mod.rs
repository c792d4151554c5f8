//! Models are written with [`build`], imported, verified, and run by the interpreter.

mod bad_files;
mod build;
mod control;
mod edges;
mod inputs;
mod malformed;
mod manual;
mod opsets;
mod ordinary_files;
mod rounding;
mod unsupported;

use super::lower::Row;
use super::proto::{GraphProto, ModelProto};
use crate::eval::{self, Scalar};
use crate::imported::Imported;
use crate::ir::{self, Array, DType, Graph, Op, Value};
use crate::{Error, ImportOptions, Result};
use build::{array, graph, model};
use mxray_format::model::ModuleId;
use prost::Message;
use rustc_hash::FxHashMap;
use std::path::Path;

fn import_at(path: &Path, model: &ModelProto, options: &ImportOptions) -> Result<Imported> {
    let imported = super::import(path, model.encode_to_vec().into(), options)?;
    ir::verify(&imported.graph).unwrap();
    Ok(imported)
}

fn import_with(model: &ModelProto, options: &ImportOptions) -> Result<Imported> {
    import_at(Path::new("model.onnx"), model, options)
}

fn import(model: &ModelProto) -> Result<Imported> {
    import_with(model, &ImportOptions::default())
}

/// A model of a recent opset.
fn recent(graph: GraphProto) -> ModelProto {
    model(21, graph)
}

fn binding(input: &str, text: &str) -> ImportOptions {
    let mut options = ImportOptions::default();
    options.bind(input, array(text).stored());
    options
}

fn offering(inputs: &[(&str, &str)]) -> ImportOptions {
    let mut options = ImportOptions::default();
    inputs.iter().for_each(|&(input, text)| options.offer(input, array(text).stored()));
    options
}

/// Asserts that the model gives these outputs for these inputs.
#[track_caller]
fn check(model: &ModelProto, inputs: &[&str], outputs: &[&str]) -> Imported {
    let imported = import(model).unwrap();
    check_run(&imported, inputs, outputs);
    imported
}

/// The same for statements that make `y` from constants.
#[track_caller]
fn check_constant(statements: &str, expected: &str) {
    check(&model(29, graph("", statements, "y")), &[], &[expected]);
}

#[track_caller]
fn check_run(imported: &Imported, inputs: &[&str], outputs: &[&str]) {
    let actual = run(&imported.graph, Graph::MAIN, inputs.iter().copied().map(array).collect());
    assert_eq!(actual.len(), outputs.len());
    for (actual, expected) in actual.iter().zip(outputs.iter().copied().map(array)) {
        let [got, wanted] =
            [actual, &expected].map(|array| Vec::from_iter(eval::elements(array).map(Scalar::as_f64)));
        assert_eq!(actual.shape, expected.shape);
        if !expected.shape.dtype.is_float() {
            assert!(eval::elements(actual).eq(eval::elements(&expected)), "got {got:?}, not {wanted:?}");
        }
        let is_close =
            |(got, wanted): (&f64, &f64)| got == wanted || (got - wanted).abs() <= 1e-6 * wanted.abs();
        assert!(got.iter().zip(&wanted).all(is_close), "got {got:?}, not {wanted:?}");
    }
}

/// Asserts that it failed with this exit status and a message with these words, which it gives.
#[track_caller]
fn fails<T>(result: Result<T>, status: u8, words: &[&str]) -> String {
    let (actual, message) = match result.err().expect("it should fail") {
        Error::Usage(message) => (2, message),
        Error::Invalid(message) => (3, message),
        Error::Unsupported(message) => (4, message),
        other => panic!("{other}"),
    };
    assert!(
        actual == status && words.iter().all(|word| message.contains(word)),
        "status {actual}: {message}"
    );
    message
}

/// The symbols of each instruction of a primitive.
fn origins_of(imported: &Imported, primitive: &str) -> Vec<Vec<String>> {
    let instructions = imported.graph.top_level().into_iter().map(|id| &imported.graph[id]);
    let symbol = |origin: &mxray_format::model::Origin| {
        imported.entities[origin.entity.index()].symbol(origin.entity).into()
    };
    let chosen = instructions.filter(|instruction| instruction.op.name() == primitive);
    chosen.map(|instruction| instruction.origins.iter().map(symbol).collect()).collect()
}

fn run(graph: &Graph, module: ModuleId, arguments: Vec<Array>) -> Vec<Array> {
    let (mut values, mut arguments) = (FxHashMap::<Value, Array>::default(), arguments.into_iter());
    for id in graph.order(module) {
        let instruction = &graph[id];
        let mut inputs: Vec<_> = instruction.inputs.iter().map(|input| values[input].clone()).collect();
        let results = match &instruction.op {
            Op::Return => return inputs,
            Op::Parameter => {
                let argument = arguments.next().unwrap();
                let shape = instruction.results[0].shape.fixed().unwrap();
                assert_eq!(argument.shape.elements(), shape.elements());
                vec![Array { shape, ..argument }]
            }
            Op::If => {
                let branch = usize::from(inputs.remove(0).data[0] == 0);
                run(graph, instruction.submodules[branch], inputs)
            }
            Op::Loop { carried } => run_loop(graph, id, inputs, *carried),
            op => {
                let shape = instruction.results[0].shape.packed();
                vec![eval::packed(&eval::evaluate(op, &Vec::from_iter(&inputs), &shape).unwrap()).unwrap()]
            }
        };
        values.extend((0..).map(|result| Value { instruction: id, result }).zip(results));
    }
    unreachable!("a module ends with its return")
}

fn run_loop(graph: &Graph, id: ir::InstructionId, mut state: Vec<Array>, carried: usize) -> Vec<Array> {
    let (instruction, trips) = (&graph[id], eval::splat(&state[0]).unwrap().as_i64());
    let mut stacks = vec![Vec::new(); instruction.results.len() - carried];
    for iteration in 0..trips {
        if state[1].data[0] == 0 {
            break;
        }
        state[0] = eval::array_of(DType::I64, [], [iteration.into()]);
        let mut results = run(graph, instruction.submodules[0], state.clone());
        for (stack, slice) in stacks.iter_mut().zip(results.split_off(1 + carried)) {
            stack.extend_from_slice(&slice.data);
        }
        state.splice(1..2 + carried, results);
    }
    let stacks = stacks.into_iter().zip(&instruction.results[carried..]);
    let stacks =
        stacks.map(|(data, result)| Array { shape: result.shape.fixed().unwrap(), data: data.into() });
    state.drain(2..2 + carried).chain(stacks).collect()
}

/// Each family's title and rows, of all domains.
fn families() -> impl Iterator<Item = &'static (&'static str, &'static [Row])> {
    super::ops::SETS.iter().flat_map(|set| set.families)
}
