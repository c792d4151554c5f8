//! Makes programs from text, and runs them on the host.

use mxray_format::{Bytes, Program, model::*, text};
use mxray_runtime::{
    Device, Result,
    run::{Options, Run},
};
use std::{process::Command, sync::LazyLock};

static KERNELS: LazyLock<Bytes> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("kernels.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runtime/kernels.c");
    assert!(
        Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&object).status().unwrap().success()
    );
    std::fs::read(object).unwrap().into()
});

/// The text of a dispatch of one of `kernels.c`, such as `%c = add %a, %b`, over `count` elements.
pub fn dispatch(assignment: &str, count: u64, scratch: u64) -> String {
    let (result, call) = assignment.split_once(" = ").unwrap();
    let (kernel, operands) = call.split_once(' ').unwrap();
    format!(
        "{result} = dispatch {operands} : f32[{count}] at {scratch} launch {kernel} grid={count} workgroup=1
         body {kernel} {{
           %a = parameter : f32[{count}]
           %b = parameter : f32[{count}]
           %c = {kernel} %a, %b : f32[{count}]
           return %c
         }}"
    )
}

/// A program for the host, with a tensor for each named value of its main module.
pub fn builder(source: &str) -> Builder {
    let mut builder = text::read(source, ".".as_ref()).unwrap();
    let code = Code { target: "host".into(), blob: builder.add_blob(Blob::new(KERNELS.clone())) };
    builder.kernels_mut().iter_mut().for_each(|kernel| kernel.code = vec![code.clone()]);
    builder.facts_mut().targets = vec![code.target];
    for instruction in builder.modules()[0].instructions.clone().map(InstructionId) {
        for (output, result) in builder[instruction].results.clone().into_iter().zip(0..) {
            let mut tensor = Tensor::default();
            (tensor.name, tensor.value) = (output.name, Some(Value { instruction, result }));
            builder.add_tensor(tensor);
        }
    }
    builder
}

/// The default options, changed.
pub fn with(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

/// Loads a program, with its inputs in order.
pub fn load(builder: Builder, inputs: &[Array], options: Options) -> Result<Run> {
    let names = builder.facts().inputs.iter().map(|(name, _)| name.clone());
    let inputs: Vec<_> = names.zip(inputs.iter().cloned()).collect();
    Run::load(&Program::build(builder)?, &Device::host(3.try_into().ok()), &inputs, options)
}

/// The elements of each output.
pub fn run(source: &str, inputs: &[Array]) -> Result<Vec<Vec<f64>>> {
    Ok(load(builder(source), inputs, Options::default())?.outputs()?.iter().map(elements).collect())
}

pub fn floats(values: &[f32]) -> Array {
    let data: Bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    Array::new(TensorType::new(Element::F32, [values.len() as u64]), data)
}

pub fn scalar(element: Element, value: i64) -> Array {
    Array::new(TensorType::new(element, []), value.to_le_bytes()[..element.bytes() as usize].to_vec())
}

pub fn elements(array: &Array) -> Vec<f64> {
    let element = array.shape.element();
    array.data.chunks(element.bytes() as usize).map(|bytes| element.read(bytes).unwrap()).collect()
}
