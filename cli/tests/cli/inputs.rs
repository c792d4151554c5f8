//! Inputs that are literals, sequences or optionals.

use crate::{models::filled, onnx::*, support::*};

fn run(model: &str, flags: &[&str]) -> Run {
    mxray(&[&["run", model, "--device=host"], flags].concat())
}

#[test]
fn a_literal_takes_the_type_and_shape_of_its_input() {
    let scratch = Scratch::new();
    let model = Graph::default()
        .input("flag", tensor(BOOL, &[]))
        .input("a", tensor(I8, &[2]))
        .input("b", tensor(F32, &[2]))
        .node("wide = Cast(a) to=1")
        .node("y = Where(flag, wide, b)")
        .output("y")
        .save(&scratch);
    let bound = |[flag, a, b]: [&str; 3]| run(&model, &["--const", flag, "--const", a, "--const", b]);
    assert_eq!(bound(["flag=true", "a=[-128, 127]", "b=0"]).ok(), "y f32[2] = [-128, 127]\n");
    assert_eq!(bound(["flag=False", "a=1,2", "b=-2.5"]).ok(), "y f32[2] = [-2.5, -2.5]\n");
    bound(["flag=1", "a=128", "b=0"]).fails(2, "128 is no i8");
    bound(["flag=1", "a=0.5", "b=0"]).fails(2, "0.5 is no i8");
    bound(["flag=1", "a=1,2,3", "b=0"]).fails(2, "it has 3 values, not 2");
    bound(["flog=1", "a=1", "b=0"]).fails(2, "\"flog\", which is no input");
    bound(["flag=yes", "a=1", "b=0"]).fails(3, "yes");
}

#[test]
fn the_tensors_of_a_sequence_are_numbered_inputs_and_outputs() {
    let scratch = Scratch::new();
    let model = Graph::default()
        .input("s", sequence(tensor(F32, &[2])))
        .node("joined = ConcatFromSequence(s) axis=0")
        .node("longer = SequenceInsert(s, joined)")
        .output("longer")
        .save(&scratch);
    let input = |name: &str, value| format!("--input={name}={}", filled(&scratch, name, &[2], value));
    assert_eq!(
        run(&model, &[&input("s.1", 5.0), &input("s.0", 3.0)]).ok(),
        "longer.0 f32[2] = [3, 3]\nlonger.1 f32[2] = [5, 5]\nlonger.2 f32[4] = [3, 3, 5, 5]\n"
    );
    run(&model, &[&input("s", 1.0)]).fails(2, "the sequence \"s.0\", \"s.1\"");
    run(&model, &[&input("s.0", 1.0), &input("s.2", 1.0)]).fails(2, "\"s.2\"");
}

#[test]
fn a_sequence_comes_from_an_archive() {
    let (scratch, other) = (Scratch::new(), Scratch::new());
    let maker =
        Graph::default().input("x", tensor(F32, &[2])).node("s = SequenceConstruct(x, x)").output("s");
    let (x, archive) = (format!("--input=x={}", filled(&other, "x", &[2], 3.0)), other.path("s.npz"));
    run(&maker.save(&other), &[&x, "-o", &archive]).ok();
    let model = Graph::default()
        .input("s", sequence(tensor(F32, &[2])))
        .node("joined = ConcatFromSequence(s) axis=0")
        .output("joined");
    assert_eq!(run(&model.save(&scratch), &["--input", &archive]).ok(), "joined f32[4] = [3, 3, 3, 3]\n");
}

#[test]
fn an_optional_is_empty_unless_it_is_given() {
    let scratch = Scratch::new();
    let model = Graph::default()
        .input("o", optional(tensor(F32, &[2])))
        .node("has = OptionalHasElement(o)")
        .node("same = Identity(o)")
        .output("has")
        .output("same")
        .save(&scratch);
    let given = format!("--input=o={}", filled(&scratch, "o.npy", &[2], 7.0));
    assert_eq!(run(&model, &[&given]).ok(), "has bool[] = true\nsame f32[2] = [7, 7]\n");
    assert_eq!(
        run(&model, &[]).fails(0, "\"o\" is not given, so it is empty").stdout,
        "has bool[] = false\n"
    );
}

#[test]
fn a_suggested_flag_is_one_word_for_a_shell() {
    let scratch = Scratch::new();
    let model =
        Graph::default().input("x", vector(F32, "n / 2")).node("y = Neg(x)").output("y").save(&scratch);
    let compile = ["compile", &model, "--arch=host", "-o", &scratch.path("p.mxray")];
    let notice = mxray(&compile).stderr;
    assert!(notice.contains("set it with --dim 'n / 2=N'"), "{notice}");
    mxray(&[&compile[..], &["--dim", "n / 2=3"]].concat()).ok();
    assert!(mxray(&["info", &scratch.path("p.mxray")]).ok().contains("f32[3]"));
}
