//! What MIGraphX prints, and our dump of its files, opened as programs.

use super::*;
use crate::support::gzipped;
use serde_json::json;
use std::fs;

const MODEL: &str = "fixtures/mxr/encoder.onnx";

fn print(name: &str) -> String {
    fs::read_to_string(fixture(&format!("mxr/{name}.txt"))).unwrap()
}

fn rows(file: &str, flags: &[&str]) -> Vec<Value> {
    objects(&[&["dump", file], flags].concat())
}

/// Each of MIGraphX's files in the fixtures, with its print.
fn files_with_prints() -> Vec<(String, String)> {
    let paths =
        fs::read_dir(fixture("mxr")).unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let pairs = paths.filter_map(|path| Some((format!("{}.txt", path.strip_suffix(".mxr")?), path)));
    let pairs: Vec<_> = pairs.collect();
    assert!(pairs.len() > 20);
    pairs
}

#[test]
fn a_print_of_any_release_gives_the_rows_of_its_file_and_prints_the_same() {
    for (print, file) in files_with_prints() {
        assert_eq!(rows(&print, &["--symbols"]), rows(&file, &["--symbols"]), "{print}");
        assert_eq!(mxray(&["dump", "--migraphx", &print]).ok(), mxray(&["dump", "--migraphx", &file]).ok());
    }
}

#[test]
fn our_dump_gives_the_rows_of_its_file() {
    let scratch = Scratch::new();
    for (_, file) in files_with_prints() {
        let dump = scratch.write("dump", mxray(&["dump", &file]).ok());
        assert_eq!(rows(&dump, &["--symbols"]), rows(&file, &["--symbols"]), "{file}");
        assert_eq!(mxray(&["dump", &dump]).ok(), fs::read_to_string(dump).unwrap());
    }
    let dump = scratch.write("dump", mxray(&["dump", "fixtures/mxr/mlp.v8.mxr"]).ok());
    mxray(&["verify", &dump]).ok();
    mxray(&["compile", &dump, "-o", &scratch.path("out")]).fails(4, "MIGraphX");
}

#[test]
fn a_print_takes_the_model() {
    let file = fixture("mxr/encoder.gfx942.v8.txt");
    let nodes = ["--nodes", "--onnx", MODEL];
    assert_eq!(rows(&file, &nodes), rows(ENCODER, &nodes));
    mxray(&["dump", &file, "--onnx", "fixtures/mxr/cnn.onnx"]).fails(3, "an input");
}

#[test]
fn nodes_are_inferred_for_a_print_without_symbols_and_none_is_contradicted() {
    let inferred = rows(&fixture("mxr/encoder.gfx942.nosym.v8.txt"), &["--symbols", "--onnx", MODEL]);
    let kernels = inferred.iter().filter(|row| !row["kernel"].is_null());
    let mut placed = 0;
    for (row, printed) in kernels.zip(printed_dispatches("encoder.gfx942.v8")) {
        let symbols = items(&row["symbols"]);
        placed += usize::from(!symbols.is_empty());
        let agrees = symbols.iter().any(|symbol| printed.symbols.iter().any(|it| symbol == it));
        assert!(agrees || symbols.is_empty(), "{row} is {printed:?}");
    }
    assert!(placed > 20, "{placed}");
}

#[test]
fn what_surrounds_a_paste_makes_no_difference() {
    let (scratch, clean) = (Scratch::new(), print("if.gfx942.v8"));
    let each = |prefix: &str| clean.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>();
    let wide = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let pastes: [Vec<u8>; _] = [
        format!("### Problem\nx = 3 is slow here:\n\n```text\n{clean}```\nAny ideas?\n").into(),
        format!("Compiling ...\n{clean}\nAllocating params ...\n{clean}").into(),
        each("> ").into(),
        each("    ").into(),
        each("2026-03-03T10:00:00Z [stdout] ").into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\n\n").into(),
        wide,
        gzipped(clean.as_bytes()),
    ];
    let expected = rows("fixtures/mxr/if.gfx942.v8.mxr", &["--symbols"]);
    for (at, paste) in pastes.iter().enumerate() {
        assert_eq!(rows(&scratch.write("paste", paste), &["--symbols"]), expected, "paste {at}");
    }
}

#[test]
fn a_part_of_a_print_gives_what_it_has_and_says_what_it_lacks() {
    let (scratch, whole) = (Scratch::new(), print("if.gfx942.v8"));
    let (start, end) =
        (whole.find("@6 =").unwrap(), whole.find(" -> bool_type, {1}, {0} # /gate/If").unwrap());
    let part = scratch.write("part", &whole[start..end]);
    let run = mxray(&["trace", &part, "--instruction", "@9", "--json"]).fails(0, "it lacks @4");
    let run = run.fails(0, "line 5 is cut short");
    assert_eq!(run.json_lines()[0]["symbols"], json!(["/gate/Greater"]));
    mxray(&["trace", &part, "--instruction", "@2"]).fails(1, "@2");
}

#[test]
fn a_perf_report_brings_its_times() {
    let report = fixture("mxr/encoder.ref.perf.txt");
    assert_eq!(object(&["info", &report])["kind"], "migraphx-perf");
    let (own, given) = (object(&["profile", &report]), object(&["profile", &report, &report]));
    assert_eq!(own, given);
    let of_file = object(&["profile", "fixtures/mxr/encoder.ref.v8.mxr", &report]);
    assert_eq!(own["instructions"], of_file["instructions"]);
    mxray(&["profile", &fixture("mxr/encoder.ref.v8.txt")]).fails(2, "name a TRACE");
}

#[test]
fn a_bare_summary_is_a_program_of_its_groups() {
    let summary = "Summary:\ngpu::code_object::add_relu_kernel: 0.75ms / 3 = 0.25ms, 60%\n\
                   gpu::gemm: 0.5ms / 2 = 0.25ms, 40%\n\nBatch size: 1\nTotal time: 1.1ms\n";
    let scratch = Scratch::new();
    let profile = object(&["profile", &scratch.write("summary", summary)]);
    let instructions = items(&profile["instructions"]);
    assert_eq!(column(instructions, "op"), json!(["gpu::code_object", "gpu::gemm"]));
    assert_eq!(column(instructions, "time_ns"), json!([750_000, 500_000]));
}

/// The lines of a module, from operators with their operands.
fn module(operators: &[&str]) -> String {
    let line = |(operator, at): (&&str, u32)| {
        let shape = if operator.starts_with("@return") { "" } else { " -> float_type, {4}, {1}" };
        format!("@{at} = {operator}{shape}\n")
    };
    let lines: String = operators.iter().zip(1..).map(line).collect();
    format!("x = @param:x -> float_type, {{4}}, {{1}}\n{lines}\n")
}

#[test]
fn a_compile_log_is_a_history_that_gives_back_each_print() {
    let stages: [(&str, &[&str]); _] = [
        ("import", &["neg(x)", "neg(@1)", "exp(@2)", "relu(@3)", "@return(@4)"]),
        ("simplify_algebra", &["neg(x)", "neg(@1)", "exp(x)", "relu(@3)", "@return(@4)"]),
        ("dead_code_elimination", &["exp(x)", "relu(@1)", "@return(@2)"]),
        ("gpu::lowering", &["gpu::exp(x)", "relu(@1)", "@return(@2)"]),
    ];
    let whole = |operators| format!("module: \"main\"\n{}", module(operators));
    let mut log = format!("[ RUN ] test\n{}", whole(stages[0].1));
    for (pass, operators) in &stages[1..] {
        log += &format!(
            "Pass: {pass}\n{}warning: unused\nPass: {pass}\n{}",
            module(operators),
            whole(operators)
        );
    }
    let scratch = Scratch::new();
    let file = scratch.write("log", &log);
    let info = object(&["info", &file]);
    assert_eq!((&info["kind"], &info["passes"]), (&json!("migraphx-log"), &json!(stages.map(|it| it.0))));
    for (pass, operators) in stages {
        let shown = mxray(&["dump", &file, "--migraphx", "--after", pass]).ok();
        assert_eq!(shown.trim_end(), whole(operators).trim_end(), "{pass}");
    }
    assert_eq!(object(&["trace", &file, "--instruction", "@1"])["pass"], "gpu::lowering");

    let failed = scratch.write("failed", log + "Pass: gpu::compile_ops\nerror: no such kernel\n");
    mxray(&["dump", &failed]).fails(0, "the log ends in the pass gpu::compile_ops");
}

#[test]
fn a_print_says_what_it_cannot_tell() {
    let (scratch, file) = (Scratch::new(), fixture("mxr/encoder.gfx942.v8.txt"));
    assert_eq!(object(&["info", &file])["kind"], "migraphx-print");
    mxray(&["dump", &file, "--isa"]).fails(0, "their code is in the .mxr");
    mxray(&["extract", &file, "-o", &scratch.path("out")]).fails(1, "their code is in the .mxr");
    mxray(&["size", &file]).fails(0, "no weights and no code");
    mxray(&["migrate", &file, "-o", &scratch.path("out.mxray")]).fails(4, "no whole program");
    mxray(&["strip", &file, "-o", &scratch.path("out.mxray")]).fails(4, "no whole program");
    mxray(&["run", &file]).fails(4, "MIGraphX");
    let changes = mxray(&["diff", &file, ENCODER, "--json"]).stdout;
    assert!(changes.lines().all(|line| line.contains(r#""category":"build""#)), "{changes}");
}

#[test]
fn a_file_in_gzip_is_read_and_never_replaced() {
    let scratch = Scratch::new();
    let packed = |name: &str| gzipped(&fs::read(fixture(name)).unwrap());
    let (program, model) = (packed("mxr/encoder.gfx942.v8.mxr"), packed("mxr/encoder.onnx"));
    let (file, model) = (scratch.write("cache.gz", &program), scratch.write("model.gz", model));
    assert_eq!(rows(&file, &["--nodes", "--onnx", &model]), rows(ENCODER, &["--nodes", "--onnx", MODEL]));
    assert_eq!(rows(&model, &["--symbols"]), rows(MODEL, &["--symbols"]));
    mxray(&["migrate", &file, "--in-place"]).fails(2, "gzip");
    assert!(fs::read(file).unwrap() == program);
    mxray(&["verify", &scratch.write("cut.gz", &program[..program.len() - 4])]).fails(3, "gzip");
}
