//! A model or a MIGraphX program, compared with sound ones of the other kind.
#![no_main]

use mxray_compiler::{ImportOptions, open_model};
use mxray_format::{Bytes, Program, migraphx, model::Builder};
use mxray_inspector::attach::Source;
use std::{path::Path, sync::LazyLock};

macro_rules! fixtures {
    ($($name:literal),*) => { [$(&include_bytes!(concat!("../../fixtures/mxr/", $name))[..]),*] };
}

static MODELS: LazyLock<[Source; 4]> = LazyLock::new(|| {
    fixtures!("cnn.onnx", "convpool.onnx", "loop.onnx", "mlp.onnx").map(|file| model(file).unwrap())
});
static PROGRAMS: LazyLock<[Builder; 4]> = LazyLock::new(|| {
    fixtures!("cnn.gfx1100.v8.mxr", "convpool.v7.mxr", "loop.gfx942.v8.mxr", "mlp.v7.mxr")
        .map(|file| program(file).unwrap())
});

fn model(file: &[u8]) -> Option<Source> {
    let mut options = ImportOptions::default();
    options.fold = true;
    let model = open_model(Path::new("nowhere/model.onnx"), Bytes::copy_from_slice(file), &options).ok()?;
    Some(Source::new(model.facts, model.entities, model.tensors, model.constants).with_folded(model.folded))
}

fn program(file: &[u8]) -> Option<Builder> {
    let builder = migraphx::read(&Bytes::copy_from_slice(file)).ok()?.builder;
    Program::build(builder).ok()?.to_builder().ok()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(program) = program(data) {
        MODELS.iter().for_each(|model| drop(model.compare_with(&mut program.clone())));
    } else if let Some(model) = model(data) {
        PROGRAMS.iter().for_each(|program| drop(model.compare_with(&mut program.clone())));
    }
});
