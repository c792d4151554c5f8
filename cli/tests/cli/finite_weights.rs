//! `mxray verify --check-finite`.

use crate::{
    onnx::{F8E4M3FN, F32, Graph, tensor},
    support::{ENCODER, Scratch, compiled, fixture, mxray},
};
use serde_json::{Value, json};

/// A model that adds a weight of 4×8, which is `fill` but for these values.
fn model(scratch: &Scratch, fill: impl Fn(u8) -> f32, odd: &[(usize, f32)]) -> String {
    let mut values: Vec<_> = (0..32).map(fill).collect();
    odd.iter().for_each(|&(at, value)| values[at] = value);
    let data: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let graph = Graph::default().input("x", tensor(F32, &[4, 8])).weight("w", F32, &[4, 8], data);
    graph.node("a = Add(x, w)").node("b = Exp(a)").node("y = IsInf(b)").output("y").save(scratch)
}

fn findings(path: &str, status: i32) -> Vec<Value> {
    let report = &mxray(&["verify", path, "--check-finite", "--json"]).json_with_status(status)[0];
    assert_eq!(report["finite"], status == 0);
    report["non_finite"].as_array().unwrap().clone()
}

fn keys(finding: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| finding[key].clone()).collect()
}

#[test]
fn a_weight_is_named_with_its_readers_in_a_model_and_in_its_programs() {
    let scratch = Scratch::new();
    let model = model(&scratch, f32::from, &[(10, f32::NAN), (11, f32::INFINITY), (31, f32::NEG_INFINITY)]);
    let program = compiled(&scratch, "plain.mxray", &model, &["--arch=host"]);
    for path in [&model, &program, &compiled(&scratch, "small.mxray", &model, &["--arch=host", "--compress"])]
    {
        let [finding] = &findings(path, 1)[..] else { panic!("{path}") };
        let found = keys(finding, "initializers readers nans infinities negative_infinities first mask");
        assert_eq!(found, json!([["w"], ["/a"], 1, 2, 1, [1, 2], false]));
        assert!(!mxray(&["verify", path, "--json"]).ok().contains("finite"));
    }
    let text = mxray(&["verify", &program, "--check-finite"]).stdout;
    assert!(
        text.contains(": non-finite: ") && text.contains("1 NaN, 1 +inf, 1 -inf, the first at [1, 2]"),
        "{text}"
    );

    mxray(&["strip", &program, "--only=weights", "--in-place"]).ok();
    assert_eq!(
        keys(&findings(&program, 1)[0], "initializers nans infinities first"),
        json!([["w"], 1, 2, null])
    );
}

#[test]
fn only_the_minus_infinity_of_a_mask_passes() {
    let scratch = Scratch::new();
    assert_eq!(findings(&model(&scratch, |_| 0.0, &[(3, f32::NEG_INFINITY)]), 0)[0]["mask"], true);
    findings(&model(&scratch, |_| 0.0, &[(3, f32::INFINITY)]), 1);
    findings(&model(&scratch, f32::from, &[(3, f32::NEG_INFINITY)]), 1);

    let graph = Graph::default().input("x", tensor(F32, &[4])).node("m = Constant() value_float=-1.0e99");
    let model = graph.node("y = Max(x, m)").output("y").save(&scratch);
    for path in [&model, &compiled(&scratch, "mask.mxray", &model, &["--arch=host"])] {
        assert_eq!(keys(&findings(path, 0)[0], "readers mask"), json!([["/y"], true]));
    }
}

#[test]
fn an_infinity_in_the_code_of_an_operator_is_no_weight() {
    let scratch = Scratch::new();
    let program = compiled(&scratch, "sound.mxray", &model(&scratch, f32::from, &[]), &["--arch=host"]);
    assert!(findings(&program, 0).is_empty());
    mxray(&["strip", &program, "--in-place"]).ok();
    assert!(findings(&program, 0).is_empty());
}

#[test]
fn narrow_floats_are_scanned() {
    let scratch = Scratch::new();
    let graph = Graph::default().weight("w", F8E4M3FN, &[3], [0x7e, 0x00, 0xff]).node("y = Cast(w) to=1");
    assert_eq!(keys(&findings(&graph.output("y").save(&scratch), 1)[0], "nans first"), json!([1, [2]]));
}

#[test]
fn a_migraphx_file_is_scanned_and_a_print_cannot_be() {
    assert!(findings(ENCODER, 0).is_empty());
    let inspector =
        mxray::Context::new().open(fixture("mxr/mlp.v8.mxr"), &Default::default()).unwrap().inspector();
    let weights = inspector.instruction_ids().filter_map(|id| Some((id, inspector.data_of(id).unwrap()?)));
    let (id, weight) = weights.max_by_key(|(_, weight)| weight.data.len()).unwrap();
    let mut file = std::fs::read(fixture("mxr/mlp.v8.mxr")).unwrap();
    let at = file.windows(weight.data.len()).position(|window| *window == weight.data).unwrap();
    file[at..at + 4].copy_from_slice(&f32::NAN.to_le_bytes());
    let scratch = Scratch::new();
    assert_eq!(
        keys(&findings(&scratch.write("nan.mxr", file), 1)[0], "instructions nans"),
        json!([[id.0], 1])
    );
    let text = mxray(&["verify", "fixtures/mxr/encoder.gfx942.v8.txt", "--check-finite"]).ok();
    assert!(text.contains("could not be scanned"), "{text}");
}
