//! Programs with free dimensions, and with lengths that data decides.

use crate::{
    models::{compiled, *},
    support::*,
};
use mxray::{model::Array, read_array, read_arrays, write_arrays};
use serde_json::json;

pub const RANGES: [&str; 4] = ["--dim", "*=1..64", "--dim", "past=0.."];
pub const FEEDS: [&str; 4] = ["--feed", "present.*=past.*", "--feed", "next=tokens"];

fn decoder(scratch: &Scratch) -> String {
    compiled("decoder", &[&RANGES[..], &["--arch", "host"]].concat(), scratch)
}

fn run(model: &str, arguments: &[&[&str]]) -> Run {
    finish(&mut with_inputs(model, &arguments.concat()))
}

#[track_caller]
fn assert_alike(name: &str, found: &Array, expected: &Array) {
    assert_close(name, (found.shape.clone(), numbers(found)), (expected.shape.clone(), numbers(expected)));
}

/// Holds a `.npz` file to ONNX Runtime's outputs for the model's own inputs.
#[track_caller]
pub fn assert_outputs(model: &str, path: &str, count: usize) {
    let outputs = read_arrays(path).unwrap();
    assert_eq!(outputs.len(), count);
    for (at, (name, found)) in outputs.iter().enumerate() {
        assert_alike(name, found, &read_array(fixture(&format!("models/{model}.output.{at}.npy"))).unwrap());
    }
}

/// The same after the decoder's fourth step.
#[track_caller]
pub fn assert_generated(path: &str) {
    let [found, expected] =
        [path, &fixture("models/decoder.generated.npz")].map(|path| read_arrays(path).unwrap());
    assert_eq!(found.len(), expected.len());
    for ((name, found), (expected_name, expected)) in found.iter().zip(&expected) {
        assert_eq!(name, expected_name);
        assert_alike(name, found, expected);
    }
}

#[test]
fn one_file_serves_the_prompt_and_each_further_token() {
    let scratch = Scratch::new();
    let (program, out) = (decoder(&scratch), scratch.path("out.npz"));
    run("decoder", &[&["run", &program, "-o", &out]]).ok();
    assert_outputs("decoder", &out, 4);

    let next = scratch.path("next.npz");
    mxray(&[&["run", &program, "--input", &out, "--repeat", "3", "-o", &next], &FEEDS[..]].concat()).ok();
    assert_generated(&next);
    run("decoder", &[&["run", &model("decoder"), "--repeat", "4", "-o", &out], &RANGES, &FEEDS]).ok();
    assert_generated(&out);
    run("decoder", &[&["run", &model("decoder")], &FEEDS]).fails(2, "a length that changes must be free");
}

#[test]
fn data_decides_lengths_through_a_branch_and_a_loop() {
    let scratch = Scratch::new();
    let out = scratch.path("out.npz");
    for flags in [&["--dim", "*=0..100"][..], &["--dim", "*=7"], &["--dim", "*=7", "--no-fuse"]] {
        let program = compiled("varying", &[flags, &["--arch", "host"]].concat(), &scratch);
        run("varying", &[&["run", &program, "-o", &out]]).ok();
        assert_outputs("varying", &out, 3);
    }
}

#[test]
fn lengths_are_checked_by_name() {
    let scratch = Scratch::new();
    let program = compiled("varying", &["--dim", "*=0..8", "--arch", "host"], &scratch);
    let on = |count, biases| {
        let [x, bias] = [("x", count), ("bias", biases)]
            .map(|(name, length)| format!("--input={name}={}", filled(&scratch, name, &[length], 1.0)));
        mxray(&["run", &program, &x, &bias])
    };
    assert!(on(3, 1).ok().ends_with("shifted f32[3] = [2, 2, 2]\n"));
    assert!(on(1, 2).ok().ends_with("shifted f32[2] = [2, 2]\n"));
    assert!(on(0, 1).ok().starts_with("grown f32[0] = []\nsums f32[9]"));
    on(3, 2).fails(
        3,
        "node \"/Add\" (Add): shapes [count] and [biases] do not broadcast, where biases is 2 and count is 3",
    );
    on(9, 1).fails(3, "input x is f32[9], so count is 9, but the program was compiled for 0..8");

    let (tokens, inputs) =
        (read_array(fixture("models/decoder.input.tokens.npy")).unwrap(), scratch.path("in.npz"));
    let past = read_array(filled(&scratch, "past", &[3, 1, 32], 0.0)).unwrap();
    let named = [("tokens", &tokens), ("past.key", &past), ("past.value", &past), ("label", &tokens)];
    write_arrays(&named.map(|(name, array)| (name.into(), array.clone())), &inputs).unwrap();
    mxray(&["run", &decoder(&scratch), "--input", &inputs])
        .fails(3, "batch is 2 in input tokens (i64[2,5]), but 3 in input past.key (f32[3,1,32])")
        .fails(3, "ignoring label");
}

#[test]
fn ranges_are_given_by_name_glob_or_shape() {
    let dims = |flags: &[&str]| {
        let info = mxray(&[&["info", &model("decoder"), "--json"], flags].concat()).json_lines().remove(0);
        (info["inputs"][1]["shape"].as_str().unwrap().to_owned(), info["dims"].clone())
    };
    let range = |name, min: u64, max: u64| json!({ "name": name, "min": min, "max": max });
    assert_eq!(
        dims(&["--dim", "batch=4", "--dim", "*=2..9", "--dim", "p*=0.."]),
        ("f32[4,past,32]".into(), json!([range("length", 2, 9), range("past", 0, i32::MAX as u64)]))
    );
    assert_eq!(
        dims(&["--shape", "tokens=1..8x3", "--dim", "past=0"]),
        ("f32[batch,0,32]".into(), json!([range("batch", 1, 8)]))
    );
    for (dim, words) in
        [("past=5..2", "ends before it starts"), ("past=..4", "such as 1..512"), ("q*=1..", "no dimension")]
    {
        mxray(&["dump", &model("decoder"), "--dim", dim]).fails(2, words);
    }
}

#[test]
fn shapes_are_shown_in_the_models_terms_or_at_one_size() {
    let scratch = Scratch::new();
    let program = decoder(&scratch);
    let logits = |flags: &[&str]| {
        mxray(&[&["trace", &program, "--instruction", "logits", "--json"], flags].concat())
            .json_lines()
            .remove(0)
    };
    let (free, settled) = (logits(&[]), logits(&["--dim", "*=5", "--dim", "batch=40"]));
    assert_eq!(
        (&free["results"][0]["shape"], &free["grid"]),
        (&json!("f32[batch,length,100]"), &json!(null))
    );
    assert_eq!(column(free["scalars"].as_array().unwrap(), "value"), json!(["batch", "length"]));
    assert_eq!(
        (&settled["results"][0]["shape"], &settled["grid_formula"]),
        (&json!("f32[40,5,100]"), &json!(null))
    );
    mxray(&["size", &program, "--dim", "batch=65"]).fails(2, "compiled for, batch=1..64");
    mxray(&["size", &program, "--dim", "width=1"]).fails(2, "no free dimension width");

    assert!(
        mxray(&["trace", &program, "--node", "/mask/Add"])
            .ok()
            .contains("it only decides a shape, and is [length+past]")
    );
    let script = ["-x", "break /head/MatMul", "-x", "run", "-x", "print present.key", "-x", "info sizes"];
    let shown = run("decoder", &[&["debug", &program], &script]).ok();
    assert!(
        shown.contains("present.key f32[batch=2,length+past=5,32]")
            && shown.contains("length = 5  (of 1..64)"),
        "{shown}"
    );
}

#[test]
fn the_text_of_a_free_program_parses_back_and_runs() {
    let (scratch, flags) = (Scratch::new(), ["--dim", "*=0..100", "--arch", "host"]);
    for (model, outputs) in [("decoder", 4), ("varying", 3)] {
        let text = mxray(&["dump", &compiled(model, &flags, &scratch)]).ok();
        let (path, out) = (scratch.write("program.txt", &text), scratch.path("out.npz"));
        assert_eq!(mxray(&["dump", &path]).ok(), text);
        run(model, &[&["run", &path, "-o", &out]]).ok();
        assert_outputs(model, &out, outputs);
    }
}

#[test]
fn a_profile_tells_which_shapes_ran() {
    let scratch = Scratch::new();
    // The tuned kernels do all of so small a model's work in one workgroup, whatever its shape.
    let flags = [&RANGES[..], &["--arch", "host", "--plain-kernels"]].concat();
    let (program, trace) = (compiled("decoder", &flags, &scratch), scratch.path("trace.csv"));
    run("decoder", &[&["run", &program, "--repeat", "4", "--profile", &trace], &FEEDS]).ok();
    // As rocprofv3 has it, without our own columns.
    let theirs = std::fs::read_to_string(&trace).unwrap().replace("Instruction,Replay", "Other,Columns");
    for trace in [trace, scratch.write("theirs.csv", theirs)] {
        let profile = mxray(&["profile", &program, &trace, "--json"]).json_lines().remove(0);
        assert_eq!(column(profile["instructions"].as_array().unwrap(), "calls"), json!(vec![4; 9]));
        let shapes = profile["shapes"].as_array().unwrap();
        assert_eq!(shapes.iter().map(|shape| shape["runs"].as_u64().unwrap()).sum::<u64>(), 4);
        for ran in [[2, 5, 0], [2, 1, 5], [2, 1, 6], [2, 1, 7]] {
            let holds = |(dim, value): (&serde_json::Value, u64)| {
                let [min, max] = ["min", "max"].map(|end| dim[end].as_u64().unwrap());
                (min..=max).contains(&value) && max - min <= 4
            };
            assert!(
                shapes.iter().any(|shape| shape["dims"].as_array().unwrap().iter().zip(ran).all(holds)),
                "{ran:?}: {shapes:?}"
            );
        }
    }
}
