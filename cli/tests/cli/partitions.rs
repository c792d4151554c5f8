//! Programs that are a part of their model, and models that hold programs.

use crate::editable::Editable;
use crate::support::{BARE_ENCODER, Scratch, field, fixture, mxray};
use std::fs;

const CNN: &str = "fixtures/mxr/cnn.gfx1100.v8.mxr";

fn node(op_type: &str, name: &str, inputs: &[&str], output: &str, more: &[u8]) -> Vec<u8> {
    let inputs = inputs.iter().flat_map(|input| field(1, input)).collect();
    field(1, [inputs, field(2, output), field(3, name), field(4, op_type), more.into()].concat())
}

/// Renames a graph's input or output by its first letter, which leaves the name to an inner tensor.
fn capitalised(model: &[u8], name: &str) -> Vec<u8> {
    let (mut model, declared) = (model.to_vec(), field(1, name));
    let at = model.windows(declared.len()).rposition(|bytes| bytes == declared).unwrap();
    model[at + 2].make_ascii_uppercase();
    model
}

fn outside(program: &str, model: &str) -> Vec<String> {
    let nodes =
        mxray(&["dump", program, "--onnx", model, "--nodes", "--json"]).fails(0, "is a part of").json_lines();
    let outside = nodes.iter().filter(|node| node["fate"] == "outside");
    outside
        .inspect(|node| assert_eq!(node["instructions"], serde_json::json!([])))
        .map(|node| node["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn nodes_before_and_after_a_partition_lie_outside() {
    let (scratch, model) = (Scratch::new(), Editable::of("mxr/cnn.onnx"));
    let wrapped = |model: &[u8]| {
        let nodes =
            [node("Neg", "before", &["Image"], "image", &[]), node("Log", "after", &["probs"], "Probs", &[])];
        scratch.write(
            "model.onnx",
            [capitalised(&capitalised(model, "image"), "probs"), field(7, nodes.concat())].concat(),
        )
    };
    let whole = wrapped(&model.bytes);
    assert_eq!(outside(CNN, &whole), ["before", "after"]);
    assert!(
        mxray(&["trace", CNN, "--onnx", &whole, "--node=before"])
            .ok()
            .contains("outside: the program is a part")
    );
    assert!(mxray(&["verify", CNN, "--onnx", &whole]).ok().contains("8 of 8 weights the same"));

    let converted = scratch.path("converted.mxray");
    mxray(&["migrate", CNN, "--onnx", &whole, "-o", &converted]).ok();
    assert_eq!(mxray(&["dump", &converted, "--nodes"]).ok().matches("\toutside\t").count(), 2);
    mxray(&["verify", CNN, "--onnx", &wrapped(&model.retrained().bytes)]).fails(1, "");
}

#[test]
fn without_symbols_inference_starts_and_ends_inside_the_model() {
    let (scratch, model) = (Scratch::new(), fs::read(fixture("mxr/encoder.onnx")).unwrap());
    let weight = "encoder.layer.0.intermediate.dense.weight";
    let nodes = [
        node("Abs", "before", &["Input_ids"], "input_ids", &[]),
        node("MatMul", "head", &["last_hidden_state", weight], "Last_hidden_state", &[]),
    ];
    let renamed = capitalised(&capitalised(&model, "input_ids"), "last_hidden_state");
    let whole = scratch.write("model.onnx", [renamed, field(7, nodes.concat())].concat());
    assert_eq!(outside(BARE_ENCODER, &whole), ["before", "head"]);
    let kernels = |model: &str| {
        let lines = mxray(&["dump", BARE_ENCODER, "--onnx", model, "--json"]).json_lines();
        lines
            .into_iter()
            .filter(|line| line["kernel"].is_string())
            .map(|line| line["symbols"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(kernels(&whole), kernels("fixtures/mxr/encoder.onnx"));
    let unchanged = mxray(&["dump", BARE_ENCODER, "--onnx=fixtures/mxr/encoder.onnx", "--nodes"]).ok();
    assert!(!unchanged.contains("outside"));
}

/// A model of EPContext nodes, each with a name, whether it is embedded, and its context.
fn contexts(nodes: &[(&str, bool, &[u8])]) -> Vec<u8> {
    let nodes = nodes.iter().flat_map(|&(name, is_embedded, context)| {
        let mode = field(5, [field(1, "embed_mode"), vec![0x18, is_embedded.into()]].concat());
        let context = field(5, [field(1, "ep_cache_context"), field(4, context)].concat());
        node("EPContext", name, &[], name, &[field(7, "com.microsoft"), mode, context].concat())
    });
    [
        vec![0x08, 8],
        field(7, Vec::from_iter(nodes)),
        field(8, [field(1, "com.microsoft"), vec![0x10, 1]].concat()),
    ]
    .concat()
}

#[test]
fn a_model_opens_as_the_program_that_it_embeds_or_names() {
    let (scratch, program) = (Scratch::new(), fs::read(fixture("mxr/cnn.gfx1100.v8.mxr")).unwrap());
    let (named, expected) = (scratch.write("cnn.mxr", &program), mxray(&["dump", CNN, "--migraphx"]).ok());
    for (is_embedded, context) in [(true, &program[..]), (false, b"cnn.mxr")] {
        let bytes = contexts(&[("MGX_0", is_embedded, context), ("sharing", true, b"")]);
        let model = scratch.write("context.onnx", &bytes);
        assert_eq!(mxray(&["dump", &model, "--migraphx"]).fails(0, "EPContext node MGX_0").stdout, expected);
        assert_eq!(mxray(&["info", &model, "--json"]).json_lines()[0]["partition"], "MGX_0");
        mxray(&["verify", &model, "--onnx=fixtures/mxr/cnn.onnx"]).ok();
        mxray(&["migrate", &model, "--in-place"]).fails(2, "not replaced");
        assert_eq!(mxray(&["migrate", &model, "-o", &named]).status, if is_embedded { 0 } else { 2 });
        assert!(fs::read(&model).unwrap() == bytes && fs::read(&named).unwrap() == program);
    }
}

#[test]
fn among_several_partitions_the_user_chooses() {
    let scratch = Scratch::new();
    let [first, second] =
        ["mlp", "branch"].map(|name| fs::read(fixture(&format!("mxr/{name}.v8.mxr"))).unwrap());
    let model = scratch.write("two.onnx", contexts(&[("first", true, &first), ("second", true, &second)]));
    mxray(&["dump", &model]).fails(2, "--partition chooses one: first, second");
    mxray(&["dump", &model, "--partition=third"]).fails(1, "first, second");
    let chosen = mxray(&["dump", &model, "--partition=second", "--migraphx"]).ok();
    assert_eq!(chosen, mxray(&["dump", "fixtures/mxr/branch.v8.mxr", "--migraphx"]).ok());
    assert_eq!(mxray(&["info", &model, "--json"]).fails(0, "first, second").json_lines()[0]["kind"], "onnx");
    mxray(&["verify", &model]).ok();
    let damaged =
        scratch.write("cut.onnx", contexts(&[("first", true, &first), ("second", true, &second[..999])]));
    mxray(&["verify", &damaged]).fails(3, "cut short");
}

#[test]
fn a_context_that_is_missing_elsewhere_or_not_migraphxs_is_said_to_be() {
    let scratch = Scratch::new();
    let dump = |is_embedded, context: &[u8]| {
        mxray(&["dump", &scratch.write("model.onnx", contexts(&[("n", is_embedded, context)]))])
    };
    dump(false, b"gone.mxr").fails(3, "\"gone.mxr\" is missing");
    dump(false, fixture("mxr/mlp.v8.mxr").as_bytes()).fails(3, "leaves the model's folder");
    dump(true, b"an engine of another provider").fails(0, "opaque").fails(0, "EPContext");
}
