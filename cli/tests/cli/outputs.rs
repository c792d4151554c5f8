//! Where outputs go, and that none destroys an input.

use crate::models::{self, compiled, model};
use crate::support::{Scratch, command, finish, fixture, mxray};
use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    process::Command,
};

/// Runs a command that must refuse to replace `input`, and leave it as it was.
#[track_caller]
fn spares(input: &str, command: &mut Command) {
    let before = fs::read(input).unwrap();
    finish(command).fails(2, "would replace");
    assert!(fs::read(input).unwrap() == before);
}

fn copy(scratch: &Scratch, name: &str, source: &str) -> String {
    scratch.write(name, fs::read(fixture(source)).unwrap())
}

#[test]
fn a_run_replaces_neither_its_program_nor_its_arrays() {
    let scratch = Scratch::new();
    let program = compiled("counter", &["--arch", "host"], &scratch);
    let state = copy(&scratch, "0.npy", "models/counter.input.state.npy");
    let (link, twin, folder) = (scratch.path("link"), scratch.path("twin"), scratch.path(""));
    symlink(&program, &link).unwrap();
    fs::hard_link(&program, &twin).unwrap();
    let input = format!("--input=state={state}");
    for name in [&program, &link, &twin, &format!("{folder}./counter.mxray")] {
        spares(&program, &mut command(&["run", &program, &input, "--profile", name]));
    }
    spares(&state, &mut command(&["run", &program, &input, "--profile", &state]));
    spares(&state, &mut command(&["run", &program, &input, "--output-dir", &folder]));
    spares(
        &state,
        &mut command(&["debug", &program, &input, "-x", "run", "-x", &format!("save state {state}")]),
    );

    copy(&scratch, "0.npy", "models/counter.output.0.npy");
    let index = scratch.write("index.json", r#"{"next_state": "0.npy", "absent": "1.npy"}"#);
    let unread = scratch.write("1.npy", "no tensor is compared with this");
    let expecting = |flags: &[&str]| {
        models::with_inputs("counter", &[&["run", &program, "--expect", &folder], flags].concat())
    };
    spares(&unread, &mut expecting(&["--profile", &unread]));
    spares(&index, &mut expecting(&["--profile", &index]));
    spares(&state, &mut expecting(&["--output-dir", &folder]));

    let (out, clash) = (scratch.path("out"), scratch.path("out/0.npy"));
    mxray(&["run", &program, &input, "--output-dir", &out, "--profile", &clash])
        .fails(2, "would replace this output");
}

#[test]
fn a_text_keeps_the_file_that_holds_its_weights() {
    let scratch = Scratch::new();
    let program = compiled("cnn", &["--arch", "host"], &scratch);
    let text = scratch.write("cnn.txt", mxray(&["dump", &program]).ok());
    spares(&program, command(&["compile", "cnn.txt", "--arch", "host"]).current_dir(scratch.path("")));
    spares(&program, &mut command(&["compile", &text, "--passes=", "--emit", "text", "-o", &program]));
    for verb in ["migrate", "strip"] {
        spares(&program, &mut command(&[verb, &text, "--arch", "host", "-o", &program]));
    }
    mxray(&["strip", &program, "-o", &program]).ok();
    mxray(&["verify", &text]).ok();
}

#[test]
fn a_model_keeps_its_external_data() {
    let field = |number: u8, parts: &[&[u8]]| {
        [&[number << 3 | 2, parts.concat().len() as u8], &parts.concat()[..]].concat()
    };
    let location = field(13, &[&field(1, &[b"location"]), &field(2, &[b"model.mxray"])]);
    let weight = field(5, &[b"\x08\x01\x10\x01\x70\x01", &field(8, &[b"w"]), &location]);
    let node = field(1, &[&field(1, &[b"w"]), &field(2, &[b"y"]), &field(4, &[b"Neg"])]);
    let graph = field(7, &[&node, &weight, &field(12, &[&field(1, &[b"y"])])]);
    let scratch = Scratch::new();
    scratch.write("model.onnx", [b"\x08\x08", &graph[..], &field(8, &[b"\x10\x11"])].concat());
    let data = scratch.write("model.mxray", 1f32.to_le_bytes());
    spares(&data, command(&["compile", "model.onnx", "--arch", "host"]).current_dir(scratch.path("")));
}

#[test]
fn other_outputs_spare_other_inputs() {
    let scratch = Scratch::new();
    let (mxr, onnx) =
        (copy(&scratch, "p.mxr", "mxr/cnn.gfx1100.v8.mxr"), copy(&scratch, "m", "mxr/cnn.onnx"));
    for verb in ["migrate", "strip"] {
        spares(&onnx, &mut command(&[verb, &mxr, "--onnx", &onnx, "-o", &onnx]));
    }
    spares(&mxr, command(&["dump", &mxr]).stdout(File::options().append(true).open(&mxr).unwrap()));

    let array = copy(&scratch, "a.npy", "models/add_exp.input.a.npy");
    spares(
        &array,
        &mut command(&[
            "compile",
            &model("add_exp"),
            "--const",
            &format!("a={array}"),
            "--emit=text",
            "-o",
            &array,
        ]),
    );

    // The program has the name of its last code object, and not even the first file is written.
    let (program, folder) = (compiled("add_exp", &["--arch", "gfx942"], &scratch), Scratch::new());
    let files = mxray(&["extract", &program, "-o", &folder.path(""), "--json"]).json_lines();
    let [first, last] = [&files[0], &files[1]].map(|file| file["path"].as_str().unwrap());
    fs::remove_file(first).unwrap();
    fs::copy(program, last).unwrap();
    spares(last, &mut command(&["extract", last, "-o", &folder.path("")]));
    assert!(!fs::exists(first).unwrap());
}

#[test]
fn a_dash_is_standard_output() {
    let (scratch, here) = (Scratch::new(), Scratch::new());
    let (add_exp, mxr, file) = (model("add_exp"), fixture("mxr/mlp.v7.mxr"), scratch.path("file"));
    let program = compiled("add_exp", &["--arch", "host"], &scratch);
    for arguments in [
        &["compile", &add_exp, "--arch", "host", "--print-after", "import"][..],
        &["compile", &add_exp, "--emit", "text"],
        &["strip", &program],
        &["migrate", &mxr],
        &["migrate", &mxr, "--to", "mxr"],
    ] {
        mxray(&[arguments, &["-o", &file]].concat()).ok();
        let piped = command(arguments).args(["-o", "-"]).current_dir(here.path("")).output().unwrap();
        assert!(piped.status.success() && piped.stdout == fs::read(&file).unwrap(), "{arguments:?}");
    }
    let run = |flag| {
        finish(models::with_inputs("add_exp", &["run", &program, flag, "-"]).current_dir(here.path("")))
    };
    let trace = run("--profile").ok();
    assert!(trace.starts_with("Kind,") && trace.lines().count() == 2, "{trace}");
    run("--output-dir").fails(2, "./-");
    finish(command(&["extract", &program, "-o", "-"]).current_dir(here.path(""))).fails(2, "./-");
    assert_eq!(fs::read_dir(here.path("")).unwrap().count(), 0);
}
