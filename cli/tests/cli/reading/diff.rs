use super::{handmade::*, *};
use mxray_format::{
    Bytes, WriteOptions,
    model::{Blob, Builder, Element, Entity, Instruction, Module, Origin, Output, TensorType, op},
};
use serde_json::json;

#[track_caller]
fn changes(a: &str, b: &str) -> Vec<Value> {
    let run = mxray(&["diff", a, b, "--json"]);
    assert_eq!(run.status, i32::from(!run.stdout.is_empty()), "{}", run.stderr);
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn of<'a>(changes: &'a [Value], category: &str) -> Vec<&'a Value> {
    changes.iter().filter(|change| change["category"] == category).collect()
}

#[test]
fn one_program_in_two_forms_has_no_differences() {
    assert_eq!(changes("fixtures/mxr/mlp.v8.mxr", "fixtures/mxr/mlp.v8.json"), [""; 0]);
    let scratch = Scratch::new();
    let packed = compiled(&scratch, "packed", ADD_EXP, &["--compress"]);
    assert_eq!(changes(&packed, ADD_EXP), [""; 0]);
    let unnamed = changes(ENCODER, "fixtures/mxr/encoder.gfx942.nosym.v8.mxr");
    assert_eq!(column(&unnamed, "property"), json!(["symbols"]));
}

#[test]
fn options_fusion_targets_and_code_are_told_apart() {
    let scratch = Scratch::new();
    let build = |name, flags: &[&str]| compiled(&scratch, name, ADD_EXP, flags);
    let fused = build("fused", &["--arch=gfx942"]);

    let unfused = changes(&fused, &build("unfused", &["--arch=gfx942", "--no-fuse"]));
    assert_eq!(column(of(&unfused, "build"), "property"), json!(["option no-fuse"]));
    let [fusion] = of(&unfused, "fusion")[..] else { panic!("{unfused:?}") };
    assert_eq!(
        (&fusion["subject"], items(&fusion["before"]).len(), items(&fusion["after"]).len()),
        (&json!(["add", "exp"]), 1, 2)
    );

    let slow = changes(&fused, &build("slow", &["--arch=gfx942", "-O0"]));
    assert_eq!(column(of(&slow, "code"), "subject"), json!([["add", "exp"], ["add", "exp"]]));
    assert_eq!(column(of(&slow, "code"), "property"), json!(["schedule", "machine code"]));
    assert!(!of(&slow, "registers").is_empty());

    let moved = changes(&fused, &build("moved", &["--arch=gfx1100"]));
    assert_eq!(json!([moved[0]["before"], moved[0]["after"]]), json!([["gfx942"], ["gfx1100"]]));
    assert!(of(&moved, "code").is_empty() && of(&moved, "fusion").is_empty());
}

#[test]
fn damaged_code_is_damage_not_a_difference() {
    let scratch = Scratch::new();
    let sound = compiled(&scratch, "sound", ADD_EXP, &["--arch=gfx942"]);
    let mut bytes = std::fs::read(&sound).unwrap();
    let code = bytes.windows(4).position(|bytes| bytes == b"\x7fELF").unwrap();
    bytes[code + 100] ^= 1;
    mxray(&["diff", &sound, &scratch.write("damaged", bytes)]).fails(3, "damaged file");
}

#[test]
fn one_changed_weight_is_found_under_its_name() {
    let scratch = Scratch::new();
    let mut model = std::fs::read(fixture("models/counter.onnx")).unwrap();
    let at = model.windows(4).position(|bytes| bytes == 3f32.to_le_bytes()).unwrap();
    model[at..at + 4].copy_from_slice(&5f32.to_le_bytes());
    let found = changes("fixtures/models/counter.onnx", &scratch.write("counter.onnx", model));
    let [weight] = of(&found, "weights")[..] else { panic!("{found:?}") };
    assert_eq!(
        json!([weight["subject"], weight["before"], weight["after"]]),
        json!([["three"], ["3"], ["5"]])
    );
}

/// `second(first(x[start..], weight), y)` with a library call between, and variations on it.
#[derive(Clone, Copy, Default)]
struct Variant {
    padding: usize,
    weight: f32,
    start: u32,
    solution: u32,
    swapped: bool,
}

#[test]
fn migraphx_builds_are_compared_by_meaning_not_by_number() {
    let scratch = Scratch::new();
    let code = tanh_code(&scratch);
    let save = |name: &str, variant: Variant| {
        let mut program = Handmade::default();
        (0..variant.padding).for_each(|_| _ = program.add("@comment", json!({ "text": "" }), &[], &[]));
        let (x, weight) = (program.parameter("x"), program.literal(&[4], &[1.0, 2.0, variant.weight, 4.0]));
        let slice = program.add("slice", json!({ "axes": [0], "starts": [variant.start] }), &[&x], &[]);
        let unnamed = format!("migx_uid:Tanh_{}", 9 + variant.padding);
        let first = program.kernel("tanh_kernel", &code, &[&slice, &weight], &[&unnamed]);
        let gemm = program.add(
            "gpu::gemm",
            json!({ "solution_idx": variant.solution }),
            &[&first, &x],
            &["product"],
        );
        let operands = if variant.swapped { [&*first, &gemm] } else { [&*gemm, &first] };
        program.kernel("tanh_kernel", &code, &operands, &["last"]);
        program.save(&scratch, name)
    };
    let (base, original) = (Variant::default(), save("a", Variant::default()));
    let properties = |variant| column(&changes(&original, &save("b", variant)), "property");
    assert_eq!(properties(Variant { padding: 3, ..base }), json!([]));
    assert_eq!(properties(Variant { start: 4, ..base }), json!(["slice starts"]));
    assert_eq!(properties(Variant { solution: 7, ..base }), json!(["field solution_idx"]));
    assert_eq!(properties(Variant { swapped: true, ..base }), json!(["input", "input"]));
    let text = mxray(&["diff", &original, &save("b", Variant { weight: 0.5, ..base })]).stdout;
    assert!(text.contains("1 of 4 differ, by up to 0.5"), "{text}");
}

#[test]
fn weights_are_compared_past_their_first_batch() {
    const COUNT: usize = (16 << 20) / 8 + 3;
    let scratch = Scratch::new();
    let [zeros, others] = [("zeros", [0.0f64, 0.0]), ("others", [1.0, -2.5])].map(|(name, [first, last])| {
        let data = [&first.to_le_bytes()[..], &vec![0; 8 * (COUNT - 2)], &last.to_le_bytes()].concat();
        let mut builder = Builder::default();
        let mut constant = Instruction::new(
            builder.add_module(Module { instructions: 0..1, ..Module::default() }),
            op::CONSTANT,
        );
        constant.results.push(Output::new("", TensorType::new(Element::F64, [COUNT as u64])));
        constant.data = Some(builder.add_blob(Blob::new(Bytes::from(data))));
        constant.origins.push(Origin::default());
        builder.add_instruction(constant);
        builder.add_entity(Entity { name: "w".into(), ..Entity::default() });
        scratch.write(name, builder.to_bytes(&WriteOptions::default()).unwrap())
    });
    let found = changes(&zeros, &others);
    let after = of(&found, "weights")[0]["after"][0].as_str().unwrap();
    assert!(
        after.contains("min -2.5, max 1,") && after.ends_with(&format!("2 of {COUNT} differ, by up to 2.5")),
        "{after}"
    );
}

#[test]
fn a_gate_counts_only_its_categories() {
    let scratch = Scratch::new();
    let mut newer = std::fs::read(fixture("mxr/mlp.v8.mxr")).unwrap();
    let at = newer.windows(4).position(|bytes| bytes == b"2.16").unwrap();
    newer[at + 3] = b'7';
    let pair = ["diff", "fixtures/mxr/mlp.v8.mxr", &scratch.write("newer.mxr", newer)].map(String::from);
    let with = |flags: &[&str]| mxray(&[&pair.each_ref().map(String::as_str)[..], flags].concat());
    assert_eq!(column(&with(&["--json"]).json_with_status(1), "property"), json!(["producer"]));
    assert_eq!(with(&["--ignore", "build"]).fails(0, "left out: 1 change in build").stdout, "");
    assert_eq!(with(&["--only", "Weights,code", "--json"]).ok(), "");
    assert_eq!(with(&["--only", "build,code", "--ignore", "code"]).status, 1);
    with(&["--only", "wieghts"]).fails(2, "weights");
}

#[test]
fn what_repeats_across_layers_is_said_once_below_a_summary() {
    let scratch = Scratch::new();
    let layers = |element: &str| {
        let layer = |at: usize| format!("%x{} = exp %x{at}  from \"/layer.{at}/Exp\"\n", at + 1);
        let text = format!("%x0 = parameter : {element}[8]\n{}return %x3\n", [0, 1, 2].map(layer).concat());
        compiled(&scratch, element, &scratch.write("text", text), &["--no-fuse", "--arch=gfx942"])
    };
    let (single, half) = (layers("f32"), layers("f16"));
    let shapes = |flags: &[&str]| mxray(&[&["diff", &single, &half, "--only=shapes"], flags].concat()).stdout;
    let folded = shapes(&[]);
    assert!(folded.lines().nth(1).unwrap().starts_with("  shapes  result f32 → f16 ×3"), "{folded}");
    assert!(folded.contains("  /layer.*/Exp  ×3\n    result  f32[8] → f16[8]\n"), "{folded}");
    assert_eq!(shapes(&["--all"]).matches("    result  f32[8] → f16[8]").count(), 3);
    assert_eq!(shapes(&["--json"]).matches("\"result\"").count(), 3);
}
