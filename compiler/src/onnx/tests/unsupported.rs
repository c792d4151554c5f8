//! What is refused, and what `allow_unsupported` keeps.

use super::build::value_info;
use super::*;
use crate::onnx::open_model;

fn allowing() -> ImportOptions {
    ImportOptions { allow_unsupported: true, ..ImportOptions::default() }
}

#[test]
fn every_unsupported_operator_is_reported_with_its_count() {
    let statements = "a = acme.Warp(x); b = acme.Warp(a); c = acme.Warp(b); d = NonZero(c); y = If(d)";
    let graph =
        graph("x:f32[3]", statements, "y").with("If", "then_branch", graph("", "z = Unheard(x)", "z"));
    let expected = "the model has unsupported operators:
  Unheard (1 node: \"Unheard#5\"): this operator is not supported
  acme.Warp (3 nodes: \"Warp#0\", \"Warp#1\" and 1 more): operators of this domain are not supported";
    let model = recent(graph);
    assert_eq!(fails(import(&model), 4, &[]), expected);
    let read = open_model(Path::new("model.onnx"), model.encode_to_vec().into(), &ImportOptions::default());
    assert_eq!(read.unwrap().unsupported.len(), 2);
}

#[test]
fn an_opset_or_a_type_that_is_not_supported_is_named() {
    let add = || graph("x:f32[3]", "y = Add(x, x)", "y");
    fails(import(&model(6, add())), 4, &["Add", "from opset 7, not in 6"]);
    fails(import(&model(99, add())), 4, &["Add", "opset 99 is newer"]);
    fails(import(&recent(graph("x:f32[3]", "y = Cast(x) to=17", "y"))), 4, &["Cast", "float8e4m3fn"]);
}

#[test]
fn an_opaque_instruction_needs_its_shape_declared() {
    let mut graph = graph("x:f32[n]", "a, unused = acme.Warp(x); y = Neg(a)", "y");
    fails(import_with(&recent(graph.clone()), &allowing()), 4, &["Warp#0 cannot be kept", "value_info"]);
    graph.value_info.push(value_info("a:f32[n,2]"));
    let imported = import_with(&recent(graph.clone()), &allowing()).unwrap();
    assert_eq!(origins_of(&imported, "opaque"), [["Warp#0"]]);
    assert_eq!(imported.facts.outputs[0].1.to_string(), "f32[1,2]");
    assert!(imported.notices[1].contains("does not run"));
    graph.node[0].output.pop();
    fails(import(&recent(graph)), 4, &["`allow_unsupported`"]);
}

#[test]
fn a_node_that_fails_halfway_leaves_only_its_opaque_instruction() {
    let graph = graph("x:f32[2,4,1] length:i64[]", "y = DFT(x, length)", "y:f32[2,4,2]");
    let imported = import_with(&recent(graph), &allowing()).unwrap();
    let primitives: Vec<_> =
        imported.graph.top_level().iter().map(|&id| imported.graph[id].op.name()).collect();
    assert_eq!(primitives, ["parameter", "parameter", "opaque", "return"]);
}

#[test]
fn an_operator_in_a_branch_that_is_never_taken_does_no_harm() {
    let graph = graph("x:f32[]", "c = bool[] 0; y = If(c)", "y")
        .with("If", "then_branch", graph("", "a = acme.Warp(x)", "a"))
        .with("If", "else_branch", graph("", "b = Neg(x)", "b"));
    check(&recent(graph), &["f32[] 1"], &["f32[] -1"]);
}

#[test]
fn non_zero_has_a_free_length_unless_its_input_is_constant() {
    let facts = import(&recent(graph("x:f32[3]", "y = NonZero(x)", "y"))).unwrap().facts;
    assert_eq!(
        (facts.variables[0].spell_range(), facts.outputs[0].1.to_string()),
        ("0..3".into(), "i64[1,NonZero_0.count]".into())
    );
    check(&recent(graph("", "x = f32[2,2] 0 5 -1 nan; y = NonZero(x)", "y")), &[], &["i64[2,3] 0 1 1 1 0 1"]);
}
