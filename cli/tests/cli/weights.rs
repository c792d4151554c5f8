//! Programs without their weights. The whole program is what each answer is held to.

use crate::editable::Editable;
use crate::support::{self, BARE_ENCODER, Scratch, fixture, mxray};
use mxray_format::{Program, model::InstructionId};
use std::fs;

fn lightened(scratch: &Scratch, whole: &str) -> String {
    let light = scratch.path("light.mxray");
    mxray(&["strip", whole, "--only", "weights", "-o", &light]).fails(0, "of up to 16 elements stay");
    light
}

fn compiled(scratch: &Scratch, model: &str, flags: &[&str]) -> String {
    support::compiled(scratch, "whole.mxray", model, &[&["--arch=gfx942", "--arch=host"], flags].concat())
}

#[test]
fn the_weights_come_back_as_the_originals_bytes() {
    let scratch = Scratch::new();
    let old = [
        "frozen/v1/encoder.mxray",
        "frozen/v2/cnn.mxray",
        "mxr/cnn.gfx1100.v8.mxr",
        "mxr/mlp.v5.mxr",
        "mxr/mlp.v7.json",
    ];
    let own = compiled(&scratch, "fixtures/models/cnn.onnx", &["--compress"]);
    for whole in old.map(fixture).into_iter().chain([own]) {
        let (light, back) = (lightened(&scratch, &whole), scratch.path("back"));
        mxray(&["migrate", &light, "--weights", &whole, "-o", &back]).ok();
        assert!(fs::read(back).unwrap() == fs::read(&whole).unwrap(), "{whole}");
    }
}

#[test]
fn no_stretch_of_a_weight_is_left() {
    let scratch = Scratch::new();
    let converted = scratch.path("converted.mxray");
    mxray(&["migrate", BARE_ENCODER, "-o", &converted]).ok();
    for whole in [converted, compiled(&scratch, "fixtures/models/encoder.onnx", &["--debug-source=onnx"])] {
        let (program, light) =
            (Program::open(&whole).unwrap(), fs::read(lightened(&scratch, &whole)).unwrap());
        let left: std::collections::HashSet<_> = light.windows(8).collect();
        let ids = (0..program.instruction_count() + program.retired_count()).map(InstructionId);
        let blobs = ids.filter_map(|id| program.get(id).unwrap().data).map(|id| program.blob(id).unwrap());
        let weights: Vec<_> =
            blobs.filter(|blob| blob.size() > 16 * 8).map(|blob| blob.bytes().unwrap()).collect();
        assert!(
            weights.len() > 10
                && weights
                    .iter()
                    .all(|weight| !left.contains(&weight[4..12]) && !left.contains(&weight[96..104]))
        );
    }
}

#[test]
fn every_reading_command_answers_as_it_did() {
    let scratch = Scratch::new();
    let own = compiled(&scratch, "fixtures/models/encoder.onnx", &[]);
    for (whole, flags) in [(&*own, &[][..]), (BARE_ENCODER, &["--onnx=fixtures/mxr/encoder.onnx"])] {
        let light = lightened(&scratch, whole);
        let on =
            |file: &str, words: &[&str]| mxray(&[&words[..1], &[file], &words[1..], flags].concat()).ok();
        let largest =
            serde_json::from_str::<serde_json::Value>(&on(whole, &["size", "--json"])).unwrap()["constants"]
                [0]["index"]
                .to_string();
        let commands: [&[&str]; 6] = [
            &["dump", "--json"],
            &["dump", "--nodes"],
            &["dump", "--isa"],
            &["dump", "--dot"],
            &["trace", "--node", "*", "--json"],
            &["trace", "--instruction", &largest, "--json"],
        ];
        commands
            .into_iter()
            .for_each(|words| assert!(on(&light, words) == on(whole, words), "{whole}: {words:?}"));
        assert!(on(&light, &["trace", "--instruction", &largest]).contains("not in this file"));
        assert!(on(&light, &["info"]).contains("absent: "));
        for words in [
            &["dump"][..],
            &["size"],
            &["verify"],
            &["diff", whole],
            &["extract", "-o", &scratch.path("code")],
        ] {
            on(&light, words);
        }
    }
}

#[test]
fn wrong_weights_are_refused_and_found_by_name() {
    const NAME: &str = "encoder.layer.1.output.dense.weight";
    let (scratch, others) = (Scratch::new(), Scratch::new());
    let light = lightened(&scratch, &compiled(&scratch, "fixtures/mxr/encoder.onnx", &[]));
    let model = others.write(
        "encoder.onnx",
        Editable::of("mxr/encoder.onnx").with(NAME, |at, value| value + at as f32).bytes,
    );
    let (wrong, out) = (compiled(&others, &model, &[]), scratch.path("out"));
    for source in [&wrong, &model] {
        let error =
            mxray(&["migrate", &light, "--weights", source, "-o", &out]).fails(3, "lacks 1 of its").stderr;
        assert!(error.trim_end().ends_with(NAME) && !fs::exists(&out).unwrap(), "{error}");
    }
    let changes = mxray(&["diff", &light, &wrong, "--only=weights", "--json"]).json_with_status(1);
    assert_eq!(Vec::from_iter(changes.iter().map(|change| &change["subject"][0])), [NAME]);
    mxray(&["migrate", &light, "--weights", &wrong, "-o", &wrong]).fails(3, NAME);
}

#[test]
fn a_run_takes_them_from_any_program_or_from_the_model() {
    let (scratch, model) = (Scratch::new(), "fixtures/models/cnn.onnx");
    let whole = compiled(&scratch, model, &[]);
    let (light, other) = (lightened(&scratch, &whole), scratch.path("other"));
    mxray(&["compile", model, "--arch=gfx1100", "--compress", "-o", &other]).ok();
    mxray(&["strip", &other, "--in-place"]).ok();
    let run = |words: &[&str]| {
        mxray(&[&["run", "--input=image=fixtures/models/cnn.input.image.npy"], words].concat())
    };
    run(&[&light]).fails(4, "--weights names a file");
    let expected = run(&[&whole]).ok();
    for source in [&whole, &other, model] {
        assert_eq!(run(&[&light, "--weights", source]).ok(), expected);
    }
    mxray(&["migrate", &light, "--weights", &whole, "-o", &whole])
        .fails(2, "replace the file that holds the weights");
    mxray(&["migrate", &lightened(&scratch, BARE_ENCODER), "-o", &scratch.path("x.mxr")])
        .fails(4, "--weights");
}
