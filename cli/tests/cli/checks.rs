//! `mxray run`'s checks of a model, inside its fused kernels too.

use crate::{
    kernels::floats,
    onnx::{F16, F32, Graph, I64, tensor},
    support::*,
};
use mxray_format::model::{Array, Element, TensorType};
use mxray_runtime::npy;
use serde_json::{Value, json};

/// The status and the JSON of a run of a saved program.
fn checked(graph: Graph, input: Array, check: &str) -> (i32, Vec<Value>) {
    let scratch = Scratch::new();
    let program = compiled(&scratch, "model.mxray", &graph.save(&scratch), &["--arch=host"]);
    npy::write(&input, scratch.path("x.npy").as_ref()).unwrap();
    let run = mxray(&["run", &program, &format!("--input=x={}", scratch.path("x.npy")), check, "--json"]);
    let status = run.status;
    (status, run.json_with_status(status))
}

fn vector() -> Graph {
    Graph::default().input("x", tensor(F32, &[3]))
}

#[test]
fn an_infinity_is_found_though_it_is_gone_by_the_end_of_its_kernel() {
    let graph = vector().node("a = Neg(x)").node("b = Exp(a)").node("y = Reciprocal(b)").output("y");
    let (status, found) = checked(graph, floats(&[3], &[1.0, 2.0, -100.0]), "--check-finite");
    let said = ["symbols", "tensor", "recomputed", "infinities", "first"].map(|key| &found[0][key]);
    assert_eq!((status, json!(said)), (1, json!([["/b"], "b", true, 1, [2]])));
}

#[test]
fn what_a_node_does_within_itself_or_with_a_mask_is_no_fault() {
    let graph = vector().weight("lowest", F32, &[], f32::MIN.to_le_bytes()).node("y = Sigmoid(x)");
    let graph =
        graph.node("once = Add(x, lowest)").node("twice = Add(once, lowest)").output("y").output("twice");
    let (status, outputs) = checked(graph, floats(&[3], &[0.0, 200.0, -200.0]), "--check-finite");
    assert_eq!((status, column(&outputs, "kind")), (0, json!(["output", "output"])));
    assert_eq!(column(&outputs, "values"), json!([[0.5, 1.0, 0.0], [null, null, null]]));
}

#[test]
fn an_index_out_of_range_is_named_with_its_node_and_its_axis() {
    let indices = |values: [i64; 2]| {
        Array::new(TensorType::new(Element::I64, [1, 2]), values.map(i64::to_le_bytes).concat())
    };
    for (node, good, bad, axis) in [
        ("y = Gather(table, moved) axis=1", [-5, 4], [0, 5], 1),
        ("y = GatherElements(table, moved)", [-3, 2], [2, -4], 0),
        ("y = GatherND(table, moved)", [2, 4], [2, 999_999], 1),
        ("y = ScatterElements(table, moved, updates) axis=-1", [4, -5], [4, 5], 1),
    ] {
        let run = |values: [i64; 2]| {
            let graph =
                Graph::default().input("x", tensor(I64, &[1, 2])).weight("table", F32, &[3, 5], [1; 60]);
            let graph =
                graph.weight("updates", F32, &[1, 2], [0; 8]).node("moved = Neg(x)").node(node).output("y");
            checked(graph, indices(values.map(|it| -it)), "--check-indices")
        };
        assert_eq!(run(good).0, 0, "{node}");
        let (status, found) = run(bad);
        let said = ["symbols", "tensor", "into", "value", "first", "axis"].map(|key| &found[0][key]);
        assert_eq!(
            (status, json!(said)),
            (1, json!([["/y"], "moved", "table", bad[1], [0, 1], axis])),
            "{node}"
        );
    }
}

#[test]
fn nodes_that_f16_would_spoil_are_listed_with_their_readers() {
    let graph = || {
        let graph =
            vector().node("twice = Add(x, x)").node("square = Mul(twice, twice)").node("root = Sqrt(square)");
        graph.node("y = Neg(root)").output("y")
    };
    let listed = |size: f32| {
        let (status, found) = checked(graph(), floats(&[3], &[size, -size, size]), "--check-f16");
        (status, found[0]["node_block_list"].clone())
    };
    assert_eq!(listed(100.0), (0, json!([])));
    assert_eq!([listed(200.0), listed(1e-4)], [(); 2].map(|()| (1, json!(["/square", "/root"]))));
    let narrow = graph().node(&format!("z = Cast(y) to={F16}")).output("z");
    assert_eq!(checked(narrow, floats(&[3], &[1.0; 3]), "--check-f16").1[0]["checked"], 5);
}
