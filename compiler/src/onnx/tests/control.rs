//! If, Loop, Scan, sequences and functions.

use super::build::{attribute, function};
use super::*;
use mxray_format::model::EntityId;

fn branching(condition: &str, then: &str, otherwise: &str) -> ModelProto {
    let (input, initializer) = if condition.is_empty() { ("c:bool[]", "") } else { ("", condition) };
    let statements = format!("{initializer}; w = f32[] 10; picked = If(c); y = Add(picked, w)");
    let graph = graph(&format!("x:f32[2] {input}"), &statements, "y")
        .with("If", "then_branch", graph("", then, "a"))
        .with("If", "else_branch", graph("", otherwise, "b"));
    recent(graph)
}

#[test]
fn an_if_has_a_submodule_for_each_branch_whose_nodes_are_its_origins() {
    let model = branching("", "a = Mul(x, w)", "b = Sub(x, w)");
    check(&model, &["f32[2] 1 2", "bool[] 0"], &["f32[2] 1 2"]);
    let imported = check(&model, &["f32[2] 1 2", "bool[] 1"], &["f32[2] 20 30"]);
    assert_eq!(origins_of(&imported, "if"), [["If#0"]]);
    assert_eq!(origins_of(&imported, "mul"), [["Mul#2"]]);
    let inner = &imported.entities[3];
    assert_eq!((inner.parent, &inner.parent_graph[..]), (Some(EntityId(0)), "else_branch"));
}

#[test]
fn a_constant_condition_inlines_its_branch() {
    let imported =
        check(&branching("c = bool[] 1", "a = Neg(x)", "b = Abs(x)"), &["f32[2] 1 2"], &["f32[2] 9 8"]);
    assert!(origins_of(&imported, "if").is_empty() && origins_of(&imported, "abs").is_empty());
}

#[test]
fn branches_of_different_shapes_leave_a_length_free_unless_the_condition_is_given() {
    let model = branching("", "a = Neg(x)", "b = ReduceSum(x)");
    assert_eq!(
        import(&model).unwrap().facts.variables,
        [mxray_format::model::Variable::new("If_0.length", 1, 2)]
    );
    let options = offering(&[("c", "bool[] 0")]);
    let imported = import_with(&model, &options).unwrap();
    check_run(&imported, &["f32[2] 1 2"], &["f32[1] 13"]);
    assert!(origins_of(&imported, "neg").is_empty());
}

fn looping(inputs: &str, statements: &str, outputs: &str, body: GraphProto) -> ModelProto {
    recent(graph(inputs, statements, outputs).with("Loop", "body", body))
}

pub fn counting_loop() -> ModelProto {
    let statements = "f = Cast(i) to=1; step = Mul(f, x); next = Add(sum, step); on = Identity(go)";
    let body = graph("i go sum", statements, "on next next");
    looping("x:f32[]", "n = i64[] 3; y, all = Loop(n, _, x)", "y all", body)
}

#[test]
fn a_loop_carries_values_and_stacks_slices() {
    let imported = check(&counting_loop(), &["f32[] 2"], &["f32[] 8", "f32[3] 2 4 8"]);
    assert_eq!(origins_of(&imported, "loop"), [["Loop#0"]]);
    assert_eq!(origins_of(&imported, "add"), [["Add#3"]]);
}

#[test]
fn a_loop_may_run_until_its_data_stops_it() {
    let body = || graph("i go v", "limit = f32[] 100; next = Add(v, v); on = Less(next, limit)", "on next");
    let model = looping("x:f32[] start:bool[]", "y = Loop(_, start, x)", "y", body());
    check(&model, &["f32[] 3", "bool[] 1"], &["f32[] 192"]);
    check(&model, &["f32[] 3", "bool[] 0"], &["f32[] 3"]);
    let mut stacking = body();
    stacking.output.push(stacking.output[1].clone());
    let model = looping("x:f32[]", "n = i64[] 50; y, all = Loop(n, _, x)", "all", stacking);
    assert_eq!(import(&model).unwrap().facts.outputs[0].1.to_string(), "f32[Loop_0.iterations]");
}

#[test]
fn a_loop_whose_shapes_change_is_unrolled() {
    let growing = graph("i go v", "next = Concat(v, x) axis=0", "go next");
    let model = looping("x:f32[1]", "n = i64[] 2; y = Loop(n, _, x)", "y", growing);
    let imported = check(&model, &["f32[1] 7"], &["f32[3] 7 7 7"]);
    assert_eq!(origins_of(&imported, "concat"), [["Concat#1"], ["Concat#1"]]);
    let statements = "one = i64[1] 1; to = Add(i, one); part = Slice(x, i, to); on = Less(i, one)";
    let model = looping("x:f32[3]", "y = Loop(_, _)", "y", graph("i:i64[1] go", statements, "on part"));
    check(&model, &["f32[3] 4 5 6"], &["f32[2,1] 4 5"]);
    let slicing = graph(
        "i:i64[1] go v",
        "one = i64[1] 1; to = Add(i, one); p = Slice(x, i, to); next = Add(v, p)",
        "go next",
    );
    let model = looping("x:f32[3]", "n = i64[] 3; zero = f32[1] 0; y = Loop(n, _, zero)", "y", slicing);
    check(&model, &["f32[3] 4 5 6"], &["f32[1] 15"]);
}

#[test]
fn a_sequence_is_a_list_known_while_compiling() {
    let body = graph(
        "i go list",
        "part = SequenceAt(parts, i); minus = Neg(part); at = i64[] 0; next = SequenceInsert(list, minus, at)",
        "go next",
    );
    let statements = "parts = SplitToSequence(x) keepdims=0; n = SequenceLength(parts); none = SequenceEmpty(); \
                      all = Loop(n, _, none); most = SequenceErase(all); y = ConcatFromSequence(most) axis=0 new_axis=1";
    check(&looping("x:f32[3]", statements, "y", body), &["f32[3] 1 2 3"], &["f32[2] -3 -2"]);
    let pair = recent(graph("x:f32[1]", "minus = Neg(x); y = SequenceConstruct(x, minus)", "y"));
    let outputs = check(&pair, &["f32[1] 2"], &["f32[1] 2", "f32[1] -2"]).facts.outputs;
    assert_eq!([&outputs[0].0, &outputs[1].0], ["y.0", "y.1"]);
}

#[test]
fn a_scan_follows_its_axes_and_directions() {
    let body = || graph("sum column", "next = Add(sum, column)", "next next");
    let node = "y, all = Scan(s, x) num_scan_inputs=1 scan_input_axes=[1] scan_input_directions=[1] \
                scan_output_axes=[-1] scan_output_directions=[1]";
    let scan = recent(graph("s:f32[2] x:f32[2,3]", node, "y all").with("Scan", "body", body()));
    let inputs = ["f32[2] 0 0", "f32[2,3] 1 2 3 4 5 6"];
    check(&scan, &inputs, &["f32[2] 6 15", "f32[2,3] 6 5 3 15 11 6"]);
    let batched = graph("s:f32[2] x:f32[2,3]", "y, all = Scan(_, s, x) num_scan_inputs=1", "y all");
    check(
        &model(8, batched.with("Scan", "body", body())),
        &inputs,
        &["f32[2] 6 15", "f32[2,3] 1 3 6 4 9 15"],
    );
}

#[test]
fn a_function_is_expanded_for_each_call_with_the_call_path_in_its_origins() {
    let mut model = recent(graph("x:f32[2]", "a = local.Outer(x) slope=0.5; y = local.Leak(a)", "y"));
    let mut leak =
        function("Leak", graph("v cap", "w = LeakyRelu(v) alpha=@alpha; out = Clip(w, _, cap)", "out"));
    leak.attribute_proto.push(attribute("alpha=0.25"));
    model.functions = vec![leak, function("Outer", graph("v", "out = local.Leak(v) alpha=@slope", "out"))];
    let imported = check(&model, &["f32[2] -8 8"], &["f32[2] -1 8"]);
    let expected = [vec!["Outer#0", "Leak#2", "LeakyRelu#5"], vec!["Leak#1", "LeakyRelu#3"]];
    assert_eq!(origins_of(&imported, "mul"), expected);
    let graph = &imported.graph;
    let first = graph.top_level().into_iter().find(|&id| graph[id].op.name() == "mul").unwrap();
    let sites: Vec<_> = graph[first].origins.iter().map(|origin| origin.call_site).collect();
    assert_eq!(sites, [None, Some(EntityId(0)), Some(EntityId(2))]);
}

#[test]
fn a_function_has_its_own_opset_and_may_give_back_an_input() {
    let mut model = recent(graph("x:f32[1,2]", "a, b, c = local.Old(x)", "a b c"));
    let mut old = function("Old", graph("v", "w = Squeeze(v) axes=[0]", "w v w"));
    old.opset_import = super::model(11, GraphProto::default()).opset_import;
    model.functions.push(old);
    check(&model, &["f32[1,2] 1 2"], &["f32[2] 1 2", "f32[1,2] 1 2", "f32[2] 1 2"]);
}
