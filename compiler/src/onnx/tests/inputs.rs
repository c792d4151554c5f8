//! Dimensions, shapes and constants that the user gives.

use super::*;
use crate::onnx::open_model;

fn open_ended() -> ModelProto {
    recent(graph("x:f32[batch,3] mask:f32[batch,1]", "y = Mul(x, mask)", "y:f32[batch,3]"))
}

fn dims(name: &str, extent: u64) -> ImportOptions {
    ImportOptions { dims: vec![(name.into(), extent)], ..ImportOptions::default() }
}

fn shape(name: &str, dims: &[u64]) -> ImportOptions {
    ImportOptions { shapes: vec![(name.into(), dims.into())], ..ImportOptions::default() }
}

fn input_shapes(facts: &mxray_format::model::Facts) -> Vec<String> {
    facts.inputs.iter().map(|(name, shape)| format!("{name}:{shape}")).collect()
}

#[test]
fn an_unset_dimension_is_1_with_a_notice() {
    let imported = import(&open_ended()).unwrap();
    assert_eq!(input_shapes(&imported.facts), ["x:f32[1,3]", "mask:f32[1,1]"]);
    assert_eq!(
        imported.notices,
        [
            "dimension batch is not set, so it is 1; set it with `dims` (batch=N), or free it with `dims` (batch=1..)"
        ]
    );
    for input in ["x:f32[-1,3]", "x:f32[?,3]"] {
        let imported = import(&recent(graph(input, "", "x"))).unwrap();
        assert_eq!(input_shapes(&imported.facts), ["x:f32[1,3]"]);
        assert!(
            imported.notices[0].ends_with("`shapes` (x=Nx3), or free it with `shapes` (x=1..x3)"),
            "{:?}",
            imported.notices
        );
    }
}

#[test]
fn a_dimension_a_shape_or_a_sample_sets_a_symbol_for_every_input() {
    let sample = offering(&[("mask", "f32[2,1] 0 1")]);
    for options in [dims("batch", 2), shape("x", &[2, 3]), sample] {
        let imported = import_with(&open_ended(), &options).unwrap();
        assert_eq!(input_shapes(&imported.facts), ["x:f32[2,3]", "mask:f32[2,1]"]);
        assert_eq!(imported.facts.options, [("dim".into(), "batch=2".into())]);
        assert!(imported.notices.is_empty());
    }
}

#[test]
fn options_must_fit_the_model() {
    let with = |options| import_with(&open_ended(), &options);
    fails(with(dims("bach", 2)), 2, &["`dims`", "\"bach\"", "\"batch\""]);
    fails(with(shape("z", &[2])), 2, &["`shapes`", "\"z\"", "\"x\", \"mask\""]);
    fails(with(shape("x", &[2, 4])), 2, &["x=2x4", "f32[batch,3]"]);
    fails(
        with(ImportOptions { dims: dims("batch", 5).dims, ..shape("x", &[2, 3]) }),
        2,
        &["`dims` (batch=5)"],
    );
    let constant = |text| binding("mask", text);
    fails(with(constant("i64[1,1] 1")), 3, &["\"mask\" must be f32[1,1], not i64[1,1]"]);
    fails(with(constant("f32[2] 1 1")), 3, &["must be f32[batch,1]"]);
}

#[test]
fn an_input_of_unknown_rank_needs_a_shape() {
    let mut graph = graph("x:f32[]", "", "x");
    graph.input[0].r#type.as_mut().unwrap().tensor_type.as_mut().unwrap().shape = None;
    fails(import(&recent(graph.clone())), 2, &["`shapes` (x="]);
    assert_eq!(input_shapes(&import_with(&recent(graph), &shape("x", &[4])).unwrap().facts), ["x:f32[4]"]);
}

#[test]
fn only_an_input_that_decides_a_shape_is_bound() {
    let model = recent(graph("x:f32[2] to:i64[2]", "y = Reshape(x, to)", "y"));
    assert_eq!(input_shapes(&import(&model).unwrap().facts), ["x:f32[2]", "to:i64[2]"]);
    let sampled = offering(&[("x", "f32[2] 0 0"), ("to", "i64[2] -1 1")]);
    for options in [sampled, binding("to", "i64[2] 2 1")] {
        let imported = import_with(&model, &options).unwrap();
        check_run(&imported, &["f32[2] 4 5"], &["f32[2,1] 4 5"]);
        assert_eq!(input_shapes(&imported.facts), ["x:f32[2]"]);
        assert_eq!(imported.facts.options, [("const".into(), "to".into())]);
    }
}

#[test]
fn reading_a_model_guesses_no_dimension() {
    let read = |options| {
        open_model(Path::new("a/model.onnx"), open_ended().encode_to_vec().into(), &options).unwrap()
    };
    let open = read(ImportOptions::default());
    assert_eq!(input_shapes(&open.facts), ["x:f32[batch,3]", "mask:f32[batch,1]"]);
    assert_eq!(open.facts.outputs[0].1.to_string(), "f32[batch,3]");
    assert_eq!(open.facts.model_name, "model.onnx");
    assert_eq!(read(dims("batch", 4)).facts.outputs[0].1.to_string(), "f32[4,3]");
}

#[test]
fn a_dimension_may_be_a_sum_of_others() {
    let imported = import_with(&recent(graph("mask:i64[past+new+1]", "", "mask")), &dims("past", 7)).unwrap();
    assert_eq!(input_shapes(&imported.facts), ["mask:i64[9]"]);
    assert!(imported.notices[0].contains("`dims` (new=N)"));
}

#[test]
fn shapes_that_do_not_fit_mention_the_dimensions_that_were_guessed() {
    let model = recent(graph("x:f32[side]", "to = i64[2] 2 2; y = Reshape(x, to)", "y"));
    fails(import(&model), 3, &["f32[1] cannot be reshaped", "`dims` (side=N)"]);
}
