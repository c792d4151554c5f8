//! Whether a program was built from a model. MIGraphX's own files are the programs, with the weights as it
//! transposed, joined and scaled them; the models are changed here.

use crate::editable::{Editable, fresh};
use crate::support::{ENCODER, Scratch, field, fixture, mxray};
use mxray::{Comparison, Fit, Verdict};
use mxray_format::{
    Bytes, map_file, migraphx,
    model::{Blob, Builder, Element, TensorType},
};
use serde_json::json;
use std::fs;

const QUERY: &str = "encoder.layer.1.attention.query.weight";

fn program(name: &str) -> Builder {
    migraphx::read(&map_file(fixture(&format!("mxr/{name}.mxr")).as_ref()).unwrap()).unwrap().builder
}

fn differing(comparison: &Comparison) -> Vec<&str> {
    comparison.with(Verdict::Differs).map(|weight| &*weight.name).collect()
}

/// The program with each constant of floats changed, into another type.
fn recoded(
    mut program: Builder,
    element: Element,
    code: impl Fn(&TensorType, &[f32]) -> Option<Vec<u8>>,
) -> Builder {
    for at in 0..program.instructions().len() {
        let instruction = program.instructions()[at].clone();
        let shape = &instruction.results[0].shape;
        let Some(blob) = instruction.data.filter(|_| shape.element() == Element::F32) else { continue };
        let bytes = program[blob].bytes().unwrap();
        let values: Vec<_> = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        if let Some(coded) = code(shape, &values) {
            let (blob, instruction) =
                (program.add_blob(Blob::new(Bytes::from(coded))), &mut program.instructions_mut()[at]);
            instruction.data = Some(blob);
            instruction.results[0].shape =
                TensorType::new(element, shape.extents()).with_strides(shape.effective_strides());
        }
    }
    program
}

#[test]
fn every_file_that_migraphx_wrote_has_all_its_models_weights() {
    let mut compared = 0;
    for entry in fs::read_dir(fixture("mxr")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(".mxr") else { continue };
        let model =
            Editable::of(&format!("mxr/{}.onnx", name.split('.').next().unwrap().trim_end_matches("_ref")));
        let comparison = model.compare(&program(name));
        assert_eq!(
            (comparison.fit, comparison.with(Verdict::Same).count()),
            (Fit::Fits, model.weights.len()),
            "{file}"
        );
        compared += 1;
    }
    assert!(compared > 20);
}

#[test]
fn one_changed_matrix_is_named_and_no_other_weight() {
    let changes: [fn(usize, f32) -> f32; 4] = [
        fresh,
        |_, value| value * 1.01,
        |at, value| if at == 0 { value + 0.01 } else { value },
        |at, value| if at == 41 { -value } else { value },
    ];
    for (file, model) in
        [("encoder.gfx942.v8", "encoder"), ("encoder.gfx942.nosym.v8", "encoder"), ("cnn.gfx1100.v8", "cnn")]
    {
        let (program, model) = (program(file), Editable::of(&format!("mxr/{model}.onnx")));
        for (name, change) in model.names(true).flat_map(|name| changes.map(|change| (name, change))) {
            let comparison = model.with(name, change).compare(&program);
            assert_eq!((comparison.fit, differing(&comparison)), (Fit::Stale, vec![name]), "{file}");
        }
    }
}

#[test]
fn a_changed_bias_or_scale_is_named_but_no_matrix() {
    let (program, model) = (program("encoder.gfx942.v8"), Editable::of("mxr/encoder.onnx"));
    for name in model.names(false) {
        let comparison = model.with(name, |at, value| value + 0.01 * at as f32).compare(&program);
        assert!(differing(&comparison).contains(&name), "{name}: {}", comparison.reason);
        let is_sure = |weight: &&mxray::Weight| !weight.reason.starts_with("it or");
        assert!(
            comparison.with(Verdict::Differs).filter(is_sure).all(|weight| weight.name == name),
            "{name}"
        );
    }
}

#[test]
fn narrowed_weights_are_the_same_until_they_change() {
    let (whole, model) = (program("encoder.gfx942.nosym.v8"), Editable::of("mxr/encoder.onnx"));
    type Narrowing = fn(f32) -> u16;
    let narrowings: [(_, Narrowing); 3] = [
        (Element::F16, |value| half::f16::from_f32(value).to_bits()),
        (Element::F16, |value| half::f16::from_f32(f32::from_bits(value.to_bits() >> 13 << 13)).to_bits()),
        (Element::BF16, |value| (value.to_bits() >> 16) as u16),
    ];
    for (element, narrow) in narrowings {
        let program = recoded(whole.clone(), element, |_, values| {
            Some(values.iter().flat_map(|&it| narrow(it).to_le_bytes()).collect())
        });
        assert_eq!(model.compare(&program).with(Verdict::Same).count(), model.weights.len(), "{element}");
        assert_eq!(
            differing(&model.with(QUERY, |_, value| value * 1.2).compare(&program)),
            [QUERY],
            "{element}"
        );
    }
}

#[test]
fn what_cannot_be_followed_is_not_stale() {
    let (whole, model) = (program("encoder.gfx942.v8"), Editable::of("mxr/encoder.onnx"));
    let is_matrix = |shape: &TensorType| shape.rank() == 4;
    let quantised = recoded(whole.clone(), Element::I8, |shape, values| {
        let largest = values.iter().fold(0f32, |largest, value| largest.max(value.abs()));
        is_matrix(shape)
            .then(|| values.iter().map(|value| (value * 127.0 / largest).round() as i8 as u8).collect())
    });
    assert_eq!(model.compare(&quantised).fit, Fit::Undecided);
    assert_eq!(differing(&model.with(QUERY, fresh).compare(&quantised)), [QUERY]);

    let reversed = recoded(whole, Element::F32, |shape, values| {
        (shape.extents() == [128, 32])
            .then(|| values.iter().rev().flat_map(|value| value.to_le_bytes()).collect())
    });
    let comparison = model.compare(&reversed);
    let unknown: Vec<_> = comparison.with(Verdict::Unknown).map(|weight| &*weight.name).collect();
    assert_eq!((comparison.fit, unknown), (Fit::Undecided, vec!["embeddings.word_embeddings.weight"]));
}

#[test]
fn layers_that_changed_places_are_stale() {
    let model = Editable::of("mxr/encoder.onnx");
    let [first, second] =
        [0, 1].map(|layer| model.place(&format!("encoder.layer.{layer}.attention.output.dense.weight")));
    let mut swapped = model.clone();
    swapped.bytes[first.clone()].copy_from_slice(&model.bytes[second.clone()]);
    swapped.bytes[second].copy_from_slice(&model.bytes[first]);
    let comparison = swapped.compare(&program("encoder.gfx942.nosym.v8"));
    assert_eq!(comparison.fit, Fit::Stale);
    assert!(
        comparison.reason.ends_with("before encoder.layer.0.attention.output.dense.weight"),
        "{}",
        comparison.reason
    );
}

#[test]
fn verify_names_the_weights_and_has_status_1() {
    let (scratch, model) = (Scratch::new(), Editable::of("mxr/encoder.onnx"));
    assert!(
        mxray(&["verify", ENCODER, "--onnx", "fixtures/mxr/encoder.onnx"])
            .ok()
            .contains("36 of 36 weights the same")
    );

    let changed =
        scratch.write("changed.onnx", model.with(QUERY, |at, value| if at < 3 { 1.0 } else { value }).bytes);
    let text = mxray(&["verify", ENCODER, "--onnx", &changed]).fails(1, "").stdout;
    assert!(
        text.contains(": stale: 1 of 36 weights differs") && text.contains("in 3 of 1024 values"),
        "{text}"
    );
    let line = &mxray(&["verify", ENCODER, "--onnx", &changed, "--json"]).json_with_status(1)[0];
    let query = line["weights"].as_array().unwrap().iter().find(|weight| weight["name"] == QUERY).unwrap();
    assert_eq!(json!([line["status"], line["fit"], query["verdict"]]), json!(["stale", "stale", "differs"]));
    assert!(mxray(&["info", ENCODER, "--onnx", &changed]).fails(0, "stale").stdout.contains(QUERY));

    assert!(
        mxray(&["verify", ENCODER, "--onnx", "fixtures/mxr/cnn.onnx"])
            .fails(1, "")
            .stdout
            .contains(": foreign: ")
    );
    let printed = mxray(&["verify", "fixtures/mxr/encoder.gfx942.v8.txt", "--onnx", &changed]).ok();
    assert!(printed.contains(": undecided: ") && printed.contains("does not hold its values"), "{printed}");
    mxray(&["verify", &changed, "--onnx", &changed]).fails(2, "no one program");
    mxray(&["verify", ENCODER, "--onnx", &scratch.write("cut.onnx", &model.bytes[..999])])
        .fails(3, "cut.onnx");
}

#[test]
fn our_own_programs_are_compared_also_when_stripped() {
    let (scratch, model) = (Scratch::new(), Editable::of("models/cnn.onnx"));
    let [whole, stripped, light] = ["whole", "stripped", "light"].map(|name| scratch.path(name));
    mxray(&["compile", "fixtures/models/cnn.onnx", "--arch=gfx942", "-o", &whole]).ok();
    mxray(&["strip", &whole, "-o", &stripped]).ok();
    mxray(&["strip", &whole, "--only=weights", "-o", &light]).ok();
    let fits = |bytes: &[u8]| {
        let run = mxray(&[
            "verify",
            &whole,
            &stripped,
            &light,
            "--json",
            "--onnx",
            &scratch.write("model.onnx", bytes),
        ]);
        let status = run.status;
        run.json_with_status(status)
            .iter()
            .map(|line| line["fit"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(fits(&model.bytes), ["fits"; 3]);
    assert_eq!(fits(&[&model.bytes[..], &field(6, "saved again")].concat())[..2], ["fits", "undecided"]);
    for name in model.names(true) {
        assert_eq!(fits(&model.with(name, fresh).bytes)[..2], ["stale"; 2], "{name}");
    }
    assert_eq!(fits(&model.retrained().bytes), ["stale"; 3]);
    let at = model.bytes.windows(6).position(|bytes| bytes == b"\x22\x04Relu").unwrap();
    assert_eq!(fits(&[&model.bytes[..at + 2], b"Tanh", &model.bytes[at + 6..]].concat())[0], "stale");
    assert_eq!(fits(&Editable::of("models/encoder.onnx").bytes), ["foreign"; 3]);
}
