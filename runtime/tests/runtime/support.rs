//! Makes programs from text, and runs them on the host.

use mxray_format::*;
use mxray_runtime::{Device, Execution, Result, Settings};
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
pub fn draft(source: &str) -> Draft {
    let mut draft = text::parse(source, ".".as_ref()).unwrap();
    let code = Code { target: "host".into(), blob: BlobId::at(draft.blobs.len()) };
    draft.blobs.push(Blob::new(KERNELS.clone()));
    draft.kernels.iter_mut().for_each(|kernel| kernel.code = vec![code.clone()]);
    draft.meta.targets = vec![code.target];
    for instruction in draft.modules[0].instructions.clone().map(InstructionId) {
        for (output, result) in draft.instructions[instruction.index()].results.iter().zip(0..) {
            let value = Some(Value { instruction, result });
            draft.tensors.push(Tensor { name: output.name.clone(), value, ..Tensor::default() });
        }
    }
    draft
}

/// Loads a program, with its inputs in order.
pub fn load(draft: Draft, inputs: &[Array], settings: Settings) -> Result<Execution> {
    let names = draft.meta.inputs.iter().map(|(name, _)| name.clone());
    let inputs: Vec<_> = names.zip(inputs.iter().cloned()).collect();
    Execution::new(&Program::from_draft(draft)?, &Device::host(3.try_into().ok()), &inputs, settings)
}

/// The elements of each output.
pub fn run(source: &str, inputs: &[Array]) -> Result<Vec<Vec<f64>>> {
    Ok(load(draft(source), inputs, Settings::default())?.outputs()?.iter().map(elements).collect())
}

pub fn floats(values: &[f32]) -> Array {
    let data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    Array { shape: Shape::new(DType::F32, [values.len() as u64]), data }
}

pub fn scalar(dtype: DType, value: i64) -> Array {
    Array { shape: Shape::new(dtype, []), data: value.to_le_bytes()[..dtype.size() as usize].to_vec().into() }
}

pub fn elements(array: &Array) -> Vec<f64> {
    let dtype = array.shape.dtype;
    array.data.chunks(dtype.size() as usize).map(|bytes| dtype.read(bytes).unwrap()).collect()
}
