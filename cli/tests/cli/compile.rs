//! `mxray compile`: what it writes, what each instruction names, and how it fails.

use crate::models::{self, compiled, model};
use crate::support::{Scratch, command, finish, fixture, mxray};
use serde_json::{Value, json};
use std::{fs, path::Path};

fn records(file: &str, view: &str) -> Vec<Value> {
    mxray(&["dump", file, view, "--json"]).json_lines()
}

/// The symbols of each dispatch.
fn dispatches(file: &str) -> Vec<Value> {
    let lines = records(file, "--symbols").into_iter();
    lines.filter(|line| !line["kernel"].is_null()).map(|line| line["symbols"].clone()).collect()
}

fn fate(nodes: &[Value], name: &str) -> String {
    nodes.iter().find(|node| node["name"] == name).unwrap()["fate"].as_str().unwrap().into()
}

#[test]
fn a_kernel_names_exactly_the_nodes_whose_work_it_does() {
    let scratch = Scratch::new();
    let file = compiled("cnn", &["--arch", "gfx942"], &scratch);
    let expected = json!([
        ["/conv1/Conv", "/relu/Relu"],
        ["/pool/MaxPool"],
        ["/conv2/Conv"],
        ["/GlobalAveragePool"],
        ["/Flatten", "/fc/Gemm"],
        ["/Softmax"],
    ]);
    assert_eq!(Value::from(dispatches(&file)), expected);
    let nodes = records(&file, "--nodes");
    let fates = ["/bn1/BatchNormalization", "/Flatten", "/relu/Relu"].map(|name| fate(&nodes, name));
    assert_eq!(fates, ["folded", "view", "kernel"]);
}

#[test]
fn a_machine_instruction_names_its_own_node_at_every_level() {
    for level in ["kernel", "ir", "onnx"] {
        let scratch = Scratch::new();
        let file = compiled("add_exp", &["--arch", "gfx942", "--debug-source", level], &scratch);
        let code = records(&file, "--isa");
        let first = |opcode| {
            &code.iter().find(|line| line["asm"].as_str().unwrap().starts_with(opcode)).unwrap()["symbols"]
        };
        assert_eq!(
            [first("s_load"), first("v_pk_add_f32"), first("v_exp_f32")],
            [&json!([]), &json!(["add"]), &json!(["exp"])]
        );
    }
}

#[test]
fn layers_share_kernels_but_not_symbols_and_every_node_is_accounted_for() {
    let scratch = Scratch::new();
    let file = compiled("encoder", &["--arch", "gfx1100"], &scratch);
    let lines = records(&file, "--symbols");
    assert!(lines.iter().all(|line| line["symbols"] != json!([])));
    let naming = |node: &str| {
        let names = |line: &&Value| {
            !line["kernel"].is_null() && line["symbols"].as_array().unwrap().contains(&json!(node))
        };
        lines.iter().find(names)
    };
    for node in records(&file, "--nodes") {
        let (name, fate) = (node["name"].as_str().unwrap(), node["fate"].as_str().unwrap());
        assert_eq!(naming(name).is_some(), ["kernel", "view", "merged"].contains(&fate), "{name} is {fate}");
        assert!(node["op_type"] != "Pow" || fate == "kernel", "{name} is {fate}");
    }
    let [first, second] =
        [0, 1].map(|layer| naming(&format!("/encoder/layer.{layer}/attention/Softmax")).unwrap());
    assert_eq!(first["kernel"], second["kernel"]);
    let symbols = second["symbols"].as_array().unwrap();
    assert!(symbols.iter().all(|name| name.as_str().unwrap().starts_with("/encoder/layer.1/attention/")));
}

#[test]
fn each_step_of_a_fused_attention_names_its_own_node() {
    let scratch = Scratch::new();
    let text = "%q = parameter : f16[4,96,64]\n%k = parameter : f16[4,64,256]\n%v = parameter : f16[4,256,64]\n\
                %scores = dot %q, %k to=f32  from first\n%peak = reduce_max %scores axes=[2]  from softmax\n\
                %less = sub %scores, %peak  from softmax\n%e = exp %less  from softmax\n\
                %sum = reduce_sum %e axes=[2]  from softmax\n%p = div %e, %sum  from softmax\n\
                %weights = convert %p to=f16  from softmax\n%y = dot %weights, %v  from second\nreturn %y";
    let source = scratch.write("attention.txt", text);
    for (gpu, product) in [("gfx942", "v_mfma"), ("gfx1100", "v_wmma")] {
        let code = mxray(&["dump", &source, "--arch", gpu, "--isa", "--json"]).json_lines();
        assert!(code.iter().all(|line| line["kernel"] == code[0]["kernel"]));
        let named_by = |opcode: &str| {
            let lines = code.iter().filter(|line| line["asm"].as_str().unwrap().starts_with(opcode));
            Vec::from_iter(lines.map(|line| line["symbols"].to_string()))
        };
        let (products, exponentials) = (named_by(product), named_by("v_exp_f32"));
        // Both products have the same size, and so as many instructions.
        let counts =
            [r#"["first"]"#, r#"["second"]"#].map(|node| products.iter().filter(|it| *it == node).count());
        assert!(counts[0] > 0 && counts == [products.len() / 2; 2], "{gpu}: {products:?}");
        assert!(!exponentials.is_empty() && exponentials.iter().all(|it| it == r#"["softmax"]"#), "{gpu}");
    }
}

#[test]
fn plain_kernels_use_no_matrix_cores_and_are_launched_alike_everywhere() {
    let scratch = Scratch::new();
    let file = compiled("encoder", &["--arch", "gfx942,gfx1100,host", "--plain-kernels"], &scratch);
    let code = mxray(&["dump", &file, "--isa"]).ok();
    assert!(["v_mfma", "_dpp", "ds_bpermute", "ds_swizzle"].iter().all(|opcode| !code.contains(opcode)));
    assert!(dispatches(&file).contains(&json!(["/encoder/layer.1/attention/Softmax"])));
    assert!(!mxray(&["dump", &file]).ok().contains(" on host "));
    mxray(&["dump", &model("encoder"), "--arch=gfx942", "--emulate=gfx942"]).fails(2, "compile for the host");
}

#[test]
fn without_fusion_a_kernel_has_one_node() {
    let text = mxray(&["compile", &model("encoder"), "--no-fuse", "--emit", "text"]).ok();
    let dispatches: Vec<_> = text.lines().filter(|line| line.contains("= dispatch ")).collect();
    assert!(dispatches.len() > 60);
    assert!(dispatches.iter().all(|line| !line.rsplit_once("  from ").unwrap().1.contains(", ")));
}

#[test]
fn the_same_model_gives_the_same_bytes_from_any_folder() {
    let (here, there) = (Scratch::new(), Scratch::new());
    let file = compiled("control", &["--arch", "gfx942,host"], &here);
    there.write("control.onnx", fs::read(model("control")).unwrap());
    finish(command(&["compile", "control.onnx", "--arch", "gfx942,host"]).current_dir(there.path(""))).ok();
    assert!(fs::read(file).unwrap() == fs::read(there.path("control.mxray")).unwrap());
}

#[test]
fn the_listing_is_extracted_under_the_name_that_dwarf_has() {
    let scratch = Scratch::new();
    let odd = scratch.write("my \"new\"\\\tmodel.onnx", fs::read(model("add_exp")).unwrap());
    mxray(&["extract", &odd, "--arch", "gfx942", "-o", &scratch.path("")]).ok();
    let named = records(&odd, "--isa")[0]["file"].clone();
    assert_eq!(named, "my \"new\"__model.kernel.txt");
    assert!(Path::new(&scratch.path(named.as_str().unwrap())).exists());
}

#[test]
fn a_dumped_program_compiles_again_with_its_symbols_and_results() {
    for name in ["cnn", "control"] {
        let scratch = Scratch::new();
        let file = compiled(name, &["--arch", "host"], &scratch);
        let (text, again) =
            (scratch.write("dump.txt", mxray(&["dump", &file]).ok()), scratch.path("again.mxray"));
        mxray(&["compile", &text, "--arch", "host", "-o", &again]).ok();
        assert_eq!(dispatches(&again), dispatches(&file));
        finish(&mut models::with_inputs(name, &["run", &again, "--output-dir", &scratch.path("out")])).ok();
        models::assert_matches_reference(name, &scratch.path("out"));
    }
}

#[test]
fn stripped_instructions_have_no_symbols_and_can_be_given_new_ones() {
    let scratch = Scratch::new();
    let (file, once, twice) =
        (compiled("add_exp", &["--arch", "gfx942"], &scratch), scratch.path("1"), scratch.path("2"));
    mxray(&["strip", &file, "-o", &once]).ok();
    mxray(&["strip", &once, "-o", &twice]).ok();
    assert!(records(&once, "--symbols").iter().all(|line| line["symbols"] == json!([])));
    assert!(fs::read(&once).unwrap() == fs::read(&twice).unwrap());
    let mark = |line: &str| {
        if line.contains("= exp ") { format!("{line}  from again\n") } else { format!("{line}\n") }
    };
    let text =
        scratch.write("marked.txt", mxray(&["dump", &once]).ok().lines().map(mark).collect::<String>());
    assert_eq!(dispatches(&text), [json!(["again"])]);
}

#[test]
fn print_after_shows_what_the_file_remembers() {
    let scratch = Scratch::new();
    let file = scratch.path("out.mxray");
    let printed =
        mxray(&["compile", &model("add_exp"), "--arch", "gfx942", "--print-after", "cse", "-o", &file]).ok();
    assert!(printed.contains("%sum = add %a, %b") && !printed.contains("dispatch"), "{printed}");
    assert_eq!(printed, mxray(&["dump", &file, "--after", "cse"]).ok());
}

#[test]
fn a_name_that_is_set_twice_is_not_passed_over() {
    let (dynamic, add_exp) = (fixture("mxr/mlp_dyn.onnx"), model("add_exp"));
    let compile =
        |model: &str, flags: &[&str]| mxray(&[&["compile", model, "--emit", "text"], flags].concat());
    let run = compile(&dynamic, &["--dim", "batch=32", "--dim", "batch=64"])
        .fails(0, "batch=64 overrides batch=32");
    assert!(run.stdout.contains("parameter : f32[64,"));
    assert_eq!(compile(&dynamic, &["--dim", "batch=2", "--dim", "batch=2"]).stderr, "");
    compile(&dynamic, &["--shape", "input=1x8", "--shape", "input=2x8"]).fails(0, "2x8 overrides input=1x8");

    let [a, b] = ["a", "b"].map(|name| format!("a={}", fixture(&format!("models/add_exp.input.{name}.npy"))));
    compile(&add_exp, &["--const", &b, "--const", &a]).fails(0, "--const a is given twice");
    finish(&mut models::with_inputs("add_exp", &["run", &add_exp, "--const", &a]))
        .fails(0, "its --input is ignored");
    mxray(&["run", &add_exp, "--const", &a, "--input", &a, "--input", &b]).fails(2, "input a is given twice");
}

#[test]
fn a_failure_names_its_cause_and_leaves_no_file() {
    let scratch = Scratch::new();
    let (out, add_exp) = (scratch.path("out.mxray"), model("add_exp"));
    let page = scratch.write("page.onnx", "<!DOCTYPE html><html></html>");
    let broken = scratch.write("broken.txt", "%x = parameter : f32[2]\n%y = exp %z\n");
    for (arguments, status, words) in [
        (&[&*page][..], 3, "HTML"),
        (&[&broken], 3, "line 2, column"),
        (&[&add_exp, "--arch", "gfx9999"], 4, "gfx9999"),
        (&[&add_exp, "--passes", "fold,unroll"], 2, "no pass \"unroll\""),
        (&[&add_exp, "--passes", "memory,fold"], 2, "must come last"),
        (&[&add_exp, "--dim", "batch=2"], 2, "batch"),
    ] {
        mxray(&[&["compile", "-o", &out], arguments].concat()).fails(status, words);
        assert!(!Path::new(&out).exists());
    }
    let copy = scratch.write("model.onnx", fs::read(&add_exp).unwrap());
    mxray(&["compile", &copy, "-o", &copy]).fails(2, "would replace the model");
    assert!(fs::read(copy).unwrap() == fs::read(add_exp).unwrap());
}
