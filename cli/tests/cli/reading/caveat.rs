//! The notice that MIGraphX's symbols can name a neighbour.

use super::*;

const WORDS: &str = "can name a neighbour";
const BARE: &str = "fixtures/mxr/encoder.gfx942.nosym.v8.mxr";
const MODEL: &str = "--onnx=fixtures/mxr/encoder.onnx";
const REFERENCE: &str = "fixtures/mxr/encoder.ref.v8.mxr";

fn times_said(arguments: &[&str]) -> usize {
    let run = mxray(arguments);
    assert!(!run.stdout.is_empty() && !run.stdout.contains(WORDS), "{arguments:?}: {}", run.stderr);
    run.stderr.matches(WORDS).count()
}

#[test]
fn it_is_given_once_wherever_they_are_shown() {
    let scratch = Scratch::new();
    let converted = scratch.path("converted.mxray");
    mxray(&["migrate", ENCODER, "-o", &converted]).ok();
    for arguments in [
        &["dump", ENCODER][..],
        &["dump", ENCODER, "--symbols", "--json"],
        &["dump", ENCODER, "--nodes", MODEL],
        &["dump", ENCODER, "--dot"],
        &["dump", &converted, "--migraphx"],
        &["trace", ENCODER, "--node=*"],
        &["trace", ENCODER, "--instruction=13"],
        &["size", ENCODER],
        &["diff", ENCODER, REFERENCE],
        &["diff", BARE, REFERENCE],
        &["profile", REFERENCE, "fixtures/mxr/encoder.ref.perf.txt"],
    ] {
        assert_eq!(times_said(arguments), 1, "{arguments:?}");
    }
}

#[test]
fn it_is_not_given_for_other_symbols() {
    for file in [&[BARE][..], &[BARE, MODEL], &["fixtures/frozen/v2/encoder.mxray"]] {
        assert_eq!(times_said(&[&["dump", "--symbols"], file].concat()), 0, "{file:?}");
    }
}
