//! `mxray cut`. `scripts/checks/cuts.py` holds its files to ONNX's checker and to ONNX Runtime.

use crate::{
    onnx::{F32, Graph, I64, tensor},
    support::{Run, Scratch, column, field, fixture, mxray},
};
use mxray::model::{Array, Element, TensorType};
use serde_json::{Value, json};

const CONTROL: &str = "fixtures/models/control.onnx";

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Saves the input `x`, and gives the flag for it.
fn input(scratch: &Scratch, dims: &[u64], values: &[f32]) -> String {
    let (path, array) =
        (scratch.path("x.npz"), Array::new(TensorType::new(Element::F32, dims), floats(values)));
    mxray::write_arrays(&[("x".into(), array)], &path).unwrap();
    format!("--input={path}")
}

fn cut(scratch: &Scratch, model: &str, flags: &[&str]) -> Run {
    mxray(&[&["cut", model, "-o", &scratch.path("cut"), "--device=host", "--json"], flags].concat())
}

/// The names of its inputs, weights and outputs.
fn tensors(report: &Value) -> Value {
    ["inputs", "weights", "outputs"]
        .map(|key| column(report[key].as_array().unwrap(), "name"))
        .into_iter()
        .collect()
}

fn outputs_of_the_cut(scratch: &Scratch) -> Vec<Vec<u8>> {
    let [model, inputs, outputs] =
        ["cut/model.onnx", "cut/inputs.npz", "out.npz"].map(|name| scratch.path(name));
    mxray(&["run", &model, "--device=host", "--input", &inputs, "-o", &outputs]).ok();
    mxray::read_arrays(outputs).unwrap().into_iter().map(|(_, array)| array.data.to_vec()).collect()
}

fn start() -> Graph {
    Graph::default().input("x", tensor(F32, &[2])).node("a = Neg(x)")
}

#[test]
fn what_is_known_when_compiling_becomes_a_weight_and_the_rest_an_input() {
    let scratch = Scratch::new();
    let graph = start().input("unneeded", tensor(F32, &[2])).weight("w", F32, &[2], floats(&[3.0, 4.0]));
    let graph = graph.node("v = Neg(w)").node("s = Shape(a)").node("m1 = Mul(a, v)").node("m2 = Add(m1, w)");
    let graph = graph.node("m3 = Reshape(m2, s)").node("m4 = Abs(a)").node("y = Sum(m1, m3, unneeded)");
    let model = graph.output("y").save(&scratch);
    let report = &cut(&scratch, &model, &["--node=/m*", &input(&scratch, &[2], &[1.0, 2.0])]).json_lines()[0];
    assert_eq!(report["nodes"], json!(["/m1", "/m2", "/m3", "/m4"]));
    assert_eq!(tensors(report), json!([["a"], ["w", "v", "s"], ["m1", "m3", "m4"]]));
    assert_eq!(outputs_of_the_cut(&scratch), [[3.0, 8.0], [6.0, 12.0], [1.0, 2.0]].map(|it| floats(&it)));
    cut(&scratch, &model, &["--node=/m*"]).fails(2, "x (f32[2])");
}

#[test]
fn the_last_layer_gives_what_the_whole_model_does() {
    let (scratch, model) = (Scratch::new(), "fixtures/models/cnn.onnx");
    let (image, whole) = ("--input=image=fixtures/models/cnn.input.image.npy", scratch.path("whole.npz"));
    let last = mxray(&["dump", model, "--nodes", "--json"]).json_lines().pop().unwrap();
    cut(&scratch, model, &["--node", last["symbol"].as_str().unwrap(), "--no-fuse", image]).ok();
    mxray(&["run", model, "--device=host", "--no-fuse", image, "-o", &whole]).ok();
    assert_eq!(outputs_of_the_cut(&scratch), [mxray::read_array(whole).unwrap().data]);
}

#[test]
fn nodes_that_do_not_compile_may_be_in_the_cut_or_after_it() {
    let scratch = Scratch::new();
    let graph =
        start().node("b = acme.Frob(a) level=3").node("c = IsNaN(b)").weight("odd", I64, &[3], [0; 24]);
    let model = graph.node("d = Add(a, odd)").output("c").output("d").save(&scratch);
    let x = input(&scratch, &[2], &[1.0, 2.0]);
    let report = &cut(&scratch, &model, &["--node=/b", &x]).fails(0, "guesses").json_lines()[0];
    assert_eq!(report["outputs"], json!([{ "name": "b", "shape": "f32[?]" }]));
    assert_eq!(mxray::read_array(scratch.path("cut/inputs.npz")).unwrap().data, floats(&[-1.0, -2.0]));
    mxray(&["run", &scratch.path("cut/model.onnx")]).fails(4, "acme.Frob");
    let report = &cut(&scratch, &model, &["--node=/b", "--node=/c", &x]).json_lines()[0];
    assert_eq!(report["outputs"], json!([{ "name": "c", "shape": "bool[?]" }]));
    cut(&scratch, &model, &["--node=/d", &x]).ok();
    cut(&scratch, &model, &["--node=/c", &x]).fails(4, "acme.Frob (1 node: \"/b\")");
}

#[test]
fn fields_that_we_do_not_read_survive() {
    let scratch = Scratch::new();
    let node = [field(1, "x"), field(2, "b"), field(3, "/b"), field(4, "Abs"), field(15, "from the future")]
        .concat();
    let model = std::fs::read(start().output("a").save(&scratch)).unwrap();
    let model = scratch.write("model.onnx", [model, field(7, field(1, &node)), field(6, "private")].concat());
    cut(&scratch, &model, &["--node=b", &input(&scratch, &[2], &[1.0, 2.0])]).ok();
    let written = std::fs::read(scratch.path("cut/model.onnx")).unwrap();
    let holds = |part: &[u8]| written.windows(part.len()).any(|window| window == part);
    assert!(holds(&node) && !holds(b"private") && !holds(b"Neg"));
}

#[test]
fn a_branch_is_entered_if_the_run_takes_it_and_a_loop_is_cut_whole() {
    let scratch = Scratch::new();
    let shape = mxray::read_array(fixture("models/control.input.x.npy")).unwrap().shape;
    let x = input(&scratch, shape.extents(), &vec![-1.0; shape.elements() as usize]);
    let both = cut(&scratch, CONTROL, &["--node=*_branch/*", &x]).fails(0, "takes the else_branch");
    assert_eq!(both.json_lines()[0]["nodes"], json!(["/else_branch/Neg"]));
    assert_eq!(outputs_of_the_cut(&scratch), [floats(&vec![1.0; shape.elements() as usize])]);
    cut(&scratch, CONTROL, &["--node=/then_branch/Exp", &x]).fails(2, "give inputs that take the other");
    cut(&scratch, CONTROL, &["--node=/body/Mul", &x]).fails(4, "cut node \"/Loop\" (Loop) instead");
    let whole = cut(&scratch, CONTROL, &["--node=/body/Mul", "--node=/Loop", "--node=/If", &x]).json_lines();
    assert_eq!(whole[0]["nodes"], json!(["/If", "/Loop"]));
    assert_eq!(outputs_of_the_cut(&scratch).len(), 1);
}

#[test]
fn a_type_that_numpy_lacks_is_cast_from_a_wider_one() {
    for code in [16, 17, 19, 22] {
        let scratch = Scratch::new();
        let graph = start().node(&format!("n = Cast(a) to={code}")).node("y = Cast(n) to=1");
        let model = graph.output("y").save(&scratch);
        cut(&scratch, &model, &["--node=y", &input(&scratch, &[2], &[1.0, -6.0])]).fails(0, "NumPy has no");
        assert_eq!(outputs_of_the_cut(&scratch), [floats(&[-1.0, 6.0])], "{code}");
    }
}

#[test]
fn a_sequence_is_saved_in_its_parts() {
    let scratch = Scratch::new();
    let graph = start().node("s = SequenceConstruct(a, x)").node("y = ConcatFromSequence(s) axis=0");
    let flags = ["--node=y", &input(&scratch, &[2], &[1.0, 2.0])];
    let report = &cut(&scratch, &graph.output("y").save(&scratch), &flags).json_lines()[0];
    assert_eq!(tensors(report), json!([["s.0", "s.1"], [], ["y"]]));
    assert_eq!(outputs_of_the_cut(&scratch), [floats(&[-1.0, -2.0, 1.0, 2.0])]);
}

#[test]
fn random_numbers_are_those_of_the_run() {
    let scratch = Scratch::new();
    let graph = start().node("r = RandomUniform() shape=[4]").node("y = Identity(r)");
    let (model, whole) = (graph.output("y").save(&scratch), scratch.path("whole.npz"));
    mxray(&["run", &model, "--device=host", "--seed=7", &input(&scratch, &[2], &[0.0; 2]), "-o", &whole])
        .ok();
    cut(&scratch, &model, &["--node=y", "--seed=7"]).ok();
    assert_eq!(outputs_of_the_cut(&scratch), [mxray::read_array(whole).unwrap().data]);
}

#[test]
fn wrong_requests_write_nothing() {
    let scratch = Scratch::new();
    let (model, x) = (start().output("a").save(&scratch), input(&scratch, &[2], &[1.0, 2.0]));
    cut(&scratch, &model, &["--node=/b", &x]).fails(1, "no node or tensor matches");
    cut(&scratch, &model, &["--node=x", &x]).fails(2, "input \"x\" is no node");
    cut(&scratch, "fixtures/mxr/mlp.v8.mxr", &["--node=*"]).fails(2, "only an ONNX model can be cut");
    mxray(&["cut", &model, "--node=a", &x, "-o", &scratch.path("")]).fails(2, "name another output");
    assert!(
        !std::fs::exists(scratch.path("cut")).unwrap()
            && !std::fs::exists(scratch.path("inputs.npz")).unwrap()
    );

    cut(&scratch, &model, &["--node=a", &x]).ok();
    std::fs::remove_file(scratch.path("cut/model.onnx")).unwrap();
    cut(&scratch, &model, &["--node=a", "--input", &scratch.path("cut/inputs.npz")])
        .fails(2, "name another output");
    assert!(!std::fs::exists(scratch.path("cut/model.onnx")).unwrap());
}
