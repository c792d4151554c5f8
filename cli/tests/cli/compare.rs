//! `mxray compare`.

use crate::{
    kernels::floats,
    models::{model, with_inputs},
    onnx::{BOOL, F16, F32, Graph, I8, I64, tensor},
    support::*,
};
use mxray_format::{
    Program, WriteOptions,
    model::{Array, KernelId},
};
use serde_json::{Value, json};

const WIDTH: usize = 16;

fn numbers(seed: u64, count: usize, factor: f32) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| (random.f32() - 0.5) * factor).collect()
}

fn square(graph: Graph, name: &str, seed: u64, factor: f32) -> Graph {
    let data = floats(&[WIDTH; 2], &numbers(seed, WIDTH * WIDTH, factor)).data;
    graph.weight(name, F32, &[WIDTH as u64; 2], data)
}

fn start() -> Graph {
    Graph::default().input("x", tensor(F32, &[WIDTH as u64; 2]))
}

/// Three fused layers, of which the second has its weights scaled.
fn layers(graph: Graph, factor: f32) -> Graph {
    let graph = square(square(square(graph, "u", 1, 1.0), "v", 2, factor), "w", 3, 1.0);
    let nodes = [
        "a = MatMul(x, u)",
        "b = Tanh(a)",
        "c = MatMul(b, v)",
        "d = Tanh(c)",
        "e = MatMul(d, w)",
        "y = Neg(e)",
    ];
    nodes.into_iter().fold(graph, Graph::node).output("y")
}

struct Case {
    scratch: Scratch,
    reference: String,
}

impl Case {
    fn new(reference: Graph, size: f32) -> Self {
        let scratch = Scratch::new();
        let x = floats(&[WIDTH; 2], &numbers(0, WIDTH * WIDTH, size));
        mxray::write_arrays(&[("x".into(), x)], scratch.path("x.npz")).unwrap();
        let reference = compiled(&scratch, "reference.mxray", &reference.save(&scratch), &["--arch=host"]);
        Self { scratch, reference }
    }

    fn run(&self, candidate: &str, flags: &[&str]) -> Run {
        mxray(
            &[&["compare", &self.reference, candidate, "--input", &self.scratch.path("x.npz")], flags]
                .concat(),
        )
    }

    fn rows(&self, candidate: Graph, status: i32, flags: &[&str]) -> Vec<Value> {
        self.run(&candidate.save(&self.scratch), &[flags, &["--json"]].concat()).json_with_status(status)
    }
}

fn causes(rows: &[Value]) -> Value {
    column(rows.iter().filter(|row| row["cause"] == true), "symbols")
}

fn of<'a>(rows: &'a [Value], tensor: &str) -> &'a Value {
    rows.iter().find(|row| row["tensor"] == tensor).unwrap()
}

#[test]
fn a_scaled_weight_is_the_one_cause_and_what_follows_only_inherits() {
    let case = Case::new(layers(start(), 1.0), 2.0);
    assert!(case.rows(layers(start(), 1.0), 0, &[]).iter().all(|row| row["error"] == 0.0));
    let rows = case.rows(layers(start(), 1.02), 1, &[]);
    assert_eq!(column(&rows, "tensor"), json!(["a", "b", "c", "d", "e", "y"]));
    assert_eq!(column(&rows, "recomputed"), json!([true, false, true, false, true, false]));
    assert_eq!(causes(&rows), json!([["/c"]]));
    // A quarter of the elements are off by the whole 2%, and none by more.
    assert!((0.01..=0.02).contains(&of(&rows, "c")["local_error"].as_f64().unwrap()));
    let [error, local] = ["error", "local_error"].map(|key| of(&rows, "y")[key].as_f64().unwrap());
    assert!(error > 5e-3 && local < 1e-6, "{error} {local}");

    let candidate = layers(start(), 1.02).save(&case.scratch);
    let text = case.run(&candidate, &[]).fails(1, "").stdout;
    assert!(text.starts_with("/c is the first to diverge") && text.contains("└──1───"), "{text}");
    case.run(&candidate, &["--tolerance=0.05"]).ok();
    assert_eq!(causes(&case.rows(layers(start(), 1.02), 0, &["--ignore=/c", "--ignore=y*"])), json!([]));
    case.run(&candidate, &["--ignore=/nothing*"]).fails(1, "/nothing*");
}

#[test]
fn a_cause_is_found_inside_a_branch() {
    let branching = |factor| {
        let [then, otherwise] =
            [layers(Graph::default(), factor), Graph::default().node("z = Abs(x)").output("z")];
        let graph =
            start().node("top = ReduceMax(x) keepdims=0").node(&format!("flag = Cast(top) to={BOOL}"));
        graph
            .holding("picked = If(flag)", [("then_branch", then), ("else_branch", otherwise)])
            .node("out = Exp(picked)")
            .output("out")
    };
    assert_eq!(causes(&Case::new(branching(1.0), 2.0).rows(branching(1.02), 1, &[])), json!([["/c"]]));
}

#[test]
fn an_overflow_is_blamed_on_its_node_through_a_converters_casts() {
    let case = Case::new(start().node("square = Mul(x, x)").node("y = Sqrt(square)").output("y"), 1000.0);
    let half = start().node(&format!("narrow = Cast(x) to={F16}")).node("square = Mul(narrow, narrow)");
    let half = half.node("root = Sqrt(square)").node(&format!("y = Cast(root) to={F32}")).output("y");
    let rows = case.rows(half, 1, &[]);
    assert_eq!((causes(&rows), &of(&rows, "narrow")["reference"]), (json!([["/square"]]), &json!("x")));
    let too_large = numbers(0, WIDTH * WIDTH, 1000.0)
        .iter()
        .filter(|x| half::f16::from_f32(**x).to_f32().abs() >= 256.0)
        .count();
    assert_eq!(of(&rows, "square")["overflows"], too_large);
}

#[test]
fn a_node_that_keeps_its_name_for_other_work_is_not_paired() {
    let case = Case::new(start().node("y = Softmax(x)").output("y"), 2.0);
    let shape = [WIDTH as i64; 2].map(i64::to_le_bytes).concat();
    let flat = start().weight("shape", I64, &[2], shape).weight("axes", I64, &[1], 0i64.to_le_bytes());
    let flat = flat.node("rows = Unsqueeze(x, axes)").node("z = Softmax(rows)");
    let path = flat.node("y = Reshape(z, shape)").output("y").save(&case.scratch);
    // The Softmax takes the reference's name, and the Reshape gives it up.
    let mut model = std::fs::read(&path).unwrap();
    let [softmax, reshape] = [b"/z", b"/y"].map(|name| model.windows(2).position(|it| it == name).unwrap());
    model.swap(softmax + 1, reshape + 1);
    let rows = case.run(&case.scratch.write("renamed.onnx", model), &["--json"]).json_with_status(0);
    assert_eq!(column(&rows, "tensor"), json!(["y"]));
}

#[test]
fn a_quantiser_that_clips_is_told_from_the_product_behind_it() {
    let product = |graph, factor: &str| {
        square(graph, "w", 1, 1.0).node(&format!("y = MatMul({factor}, w)")).output("y")
    };
    let case = Case::new(product(start(), "x"), 4.0);
    let coded = start().weight("scale", F32, &[], 0.01f32.to_le_bytes()).weight("zero", I8, &[], [0]);
    let coded = coded
        .node("codes = QuantizeLinear(x, scale, zero)")
        .node("back = DequantizeLinear(codes, scale, zero)");
    let rows = case.rows(product(coded, "back"), 1, &[]);
    assert_eq!(causes(&rows), json!([["/back"]]));
    let clipped = numbers(0, WIDTH * WIDTH, 4.0).iter().filter(|x| x.abs() > 1.4).count() as u64;
    assert!(of(&rows, "back")["saturated"].as_u64().unwrap() >= clipped && clipped > 0);
}

#[test]
fn a_kernel_that_does_not_do_what_its_body_says_is_named() {
    let scaling = |factor: f32| {
        let graph = layers(start(), 1.0).weight("factor", F32, &[], factor.to_le_bytes());
        graph.node("sum = ReduceSum(y)").node("scaled = Mul(sum, factor)").output("scaled")
    };
    let case = Case::new(scaling(3.0), 2.0);
    let other = compiled(&case.scratch, "other.mxray", &scaling(3.3).save(&case.scratch), &["--arch=host"]);
    let [mut ours, theirs] =
        [&case.reference, &other].map(|path| Program::open(path).unwrap().to_builder().unwrap());
    let last = KernelId::at(ours.kernels().len() - 1);
    ours[last].code[0].blob = ours.add_blob(theirs[theirs[last].code[0].blob].clone());
    let wrong = case.scratch.write("wrong.mxray", ours.to_bytes(&WriteOptions::default()).unwrap());
    assert_eq!(causes(&case.run(&wrong, &["--json"]).json_with_status(1)), json!([["/scaled"]]));
    assert!(case.run(&wrong, &[]).stdout.contains("from what its own body gives"));
}

#[test]
fn saved_tensors_can_be_the_reference() {
    let mut case = Case::new(start().node("a = Neg(x)").node("y = Abs(a)").output("y"), 2.0);
    let (candidate, x) = (case.reference.clone(), numbers(0, WIDTH * WIDTH, 2.0));
    let save = |a: fn(f32) -> f32| {
        let mapped =
            |map: &dyn Fn(f32) -> f32| floats(&[WIDTH; 2], &Vec::from_iter(x.iter().map(|&x| map(x))));
        let tensors: [(String, Array); 2] = [("a".into(), mapped(&a)), ("y".into(), mapped(&|x| a(x).abs()))];
        mxray::write_arrays(&tensors, case.scratch.path("saved.npz")).unwrap();
    };
    case.reference = case.scratch.path("saved.npz");
    save(|x| -x);
    assert!(case.run(&candidate, &[]).ok().starts_with("2 of 2 tensors agree"));
    save(|x| -1.1 * x);
    assert_eq!(causes(&case.run(&candidate, &["--json"]).json_with_status(1)), json!([["/a"]]));
    mxray(&["compare", &candidate, &case.reference]).fails(2, "only the reference");
    case.run(&candidate, &[&format!("--input=z={}", case.scratch.path("x.npz"))])
        .fails(2, "neither side has an input z");
}

#[test]
fn every_fixture_agrees_with_itself_however_it_is_compiled() {
    for (name, flag) in [
        ("encoder", "--emulate=gfx942"),
        ("cnn", "--no-fuse"),
        ("control", "-O0"),
        ("varying", "--plain-kernels"),
    ] {
        let rows = finish(&mut with_inputs(name, &["compare", &model(name), &model(name), flag, "--json"]))
            .json_lines();
        assert!(rows.len() > 4 && rows.iter().all(|row| row["error"].as_f64().unwrap() < 1e-4), "{name}");
    }
}
