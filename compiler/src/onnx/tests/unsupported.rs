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
    let expected = "add `allow_unsupported` for a program to inspect but not to run, \
since the model has unsupported operators:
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
    fails(import(&recent(graph("x:f32[3]", "y = Cast(x) to=14", "y"))), 4, &["Cast", "complex64"]);
}

#[test]
fn what_follows_an_opaque_instruction_is_compiled_if_its_shape_is_declared() {
    let mut graph = graph("x:f32[n]", "a, unused = acme.Warp(x); y = Neg(a)", "y");
    let imported = import_with(&recent(graph.clone()), &allowing()).unwrap();
    assert_eq!(origins_of(&imported, "opaque"), [["Warp#0"], ["Neg#1"]]);
    assert!(imported.entities[1].obstacle().unwrap().contains("Warp#0"));
    graph.value_info.push(value_info("a:f32[n,2]"));
    let imported = import_with(&recent(graph.clone()), &allowing()).unwrap();
    assert_eq!(origins_of(&imported, "opaque"), [["Warp#0"]]);
    assert_eq!(imported.facts.outputs[0].1.to_string(), "f32[1,2]");
    assert!(imported.notices[1].contains("does not run"));
    graph.node[0].output.pop();
    fails(import(&recent(graph)), 4, &["`allow_unsupported`"]);
}

#[test]
fn an_obstacle_inside_a_branch_is_the_one_that_is_blamed() {
    let graph = graph("x:f32[3] c:bool[]", "y = If(c); z = Exp(y)", "z")
        .with("If", "then_branch", graph("", "a = acme.Warp(x); b = Neg(a)", "b"))
        .with("If", "else_branch", graph("", "d = Abs(x)", "d"));
    let imported = import_with(&recent(graph), &allowing()).unwrap();
    assert!(imported.notices[0].contains("acme.Warp (1 node"), "{:?}", imported.notices);
    let follows = "its shapes are not known, because of node Warp#2";
    assert_eq!(
        Vec::from_iter(imported.entities.iter().map_while(|node| node.obstacle())),
        [follows, follows, "operators of this domain are not supported", follows, "it is inside node If#0"]
    );
}

#[test]
fn a_node_that_a_guessed_dimension_does_not_suit_is_opaque() {
    let reshaping = |input| recent(graph(input, "e = Exp(x); to = i64[2] 2 3; y = Reshape(e, to)", "y"));
    let imported = import_with(&reshaping("x:f32[n]"), &allowing()).unwrap();
    assert_eq!(origins_of(&imported, "opaque"), [["Reshape#1"]]);
    assert!(imported.entities[1].obstacle().unwrap().contains("f32[1] cannot be reshaped"));
    fails(import(&reshaping("x:f32[n]")), 3, &["cannot be reshaped", "dimension n is not set"]);
    fails(import_with(&reshaping("x:f32[1]"), &allowing()), 3, &["cannot be reshaped"]);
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
