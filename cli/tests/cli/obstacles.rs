//! Models with nodes that cannot be compiled.

use crate::{onnx::*, support::*};
use serde_json::json;

/// Two unknown operators, of which the second and `/after` need the first. `/before` and `/beside` do not.
fn blocked(scratch: &Scratch) -> String {
    Graph::default()
        .input("x", tensor(F32, &[4]))
        .node("before = Exp(x)")
        .node("warp = acme.Warp(before)")
        .node("after = Neg(warp)")
        .node("weft = acme.Weft(after)")
        .node("beside = Sqrt(x)")
        .output("weft")
        .output("beside")
        .save(scratch)
}

#[test]
fn every_node_is_shown_with_its_kernel_or_its_obstacle() {
    let scratch = Scratch::new();
    let model = blocked(&scratch);
    let unknown = "operators of this domain are not supported";
    let follows = "its shapes are not known, because of node \"/warp\" (Warp)";
    for file in [&model, &compiled(&scratch, "p", &model, &["--allow-unsupported"])] {
        let nodes = mxray(&["dump", file, "--nodes", "--json"]).json_lines();
        assert_eq!(column(&nodes, "fate"), json!(["kernel", "opaque", "opaque", "opaque", "kernel"]));
        assert_eq!(column(&nodes, "obstacle"), json!([null, unknown, follows, unknown, null]));
        assert_eq!(mxray(&["trace", file, "--node=/after", "--json"]).json_lines()[0]["obstacle"], follows);
        assert!(mxray(&["trace", file, "--node=/warp"]).ok().contains(&format!("opaque: {unknown}")));
        assert!(mxray(&["dump", file, "--isa"]).ok().contains("v_exp_f32"));
        for command in [&["dump", file][..], &["size", file], &["info", file]] {
            assert!(!mxray(command).ok().is_empty());
        }
        mxray(&["diff", file, &model]).ok();
    }
}

#[test]
fn a_refusal_leads_with_the_fix_and_lists_every_blocker() {
    let scratch = Scratch::new();
    let (model, file) = (blocked(&scratch), scratch.path("p"));
    let refusal =
        mxray(&["compile", &model, "-o", &file]).fails(4, "model.onnx: add --allow-unsupported").stderr;
    let listed: Vec<_> =
        refusal.lines().skip(1).map(|line| line.split_whitespace().next().unwrap()).collect();
    assert_eq!(listed, ["acme.Warp", "acme.Weft"]);
    mxray(&["compile", &model, "-o", &file, "--allow-unsupported"]).fails(0, "does not run");

    let x = format!("--input=x={}", crate::models::filled(&scratch, "x.npy", &[4], 1.0));
    let refusal = mxray(&["run", &model, "--device=host", &x]).fails(4, "acme.Weft").stderr;
    assert!(!refusal.contains("--allow-unsupported"), "it would not run with that: {refusal}");
    mxray(&["run", &file, "--device=host", &x]).fails(4, "opaque");
}

#[test]
fn the_constant_that_a_refusal_asks_for_mends_it() {
    let scratch = Scratch::new();
    let branch = |statement| Graph::default().node(statement).output(&statement[..1]);
    let branches = [("then_branch", branch("a = Neg(x)")), ("else_branch", branch("b = Unsqueeze(x, axes)"))];
    let model = Graph::default()
        .input("x", tensor(F32, &[4]))
        .input("flag", tensor(BOOL, &[]))
        .weight("axes", I64, &[1], [0; 8])
        .holding("y = If(flag)", branches)
        .output("y")
        .save(&scratch);
    mxray(&["compile", &model, "-o", &scratch.path("p")]).fails(4, "model.onnx: add --const flag=VALUE,");
    let nodes = mxray(&["dump", &model, "--nodes", "--json"]).json_lines();
    assert!(nodes[0]["obstacle"].as_str().unwrap().contains("--const flag="), "{nodes:?}");
    for (flag, shape) in [("flag=true", "f32[4]"), ("flag=false", "f32[1,4]")] {
        let file = compiled(&scratch, "p", &model, &["--const", flag]);
        assert_eq!(mxray(&["info", &file, "--json"]).json_lines()[0]["outputs"][0]["shape"], shape);
    }
}
