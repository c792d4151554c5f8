use super::*;
use crate::support::{command, finish};
use serde_json::json;

#[test]
fn a_migraphx_file_is_described() {
    let info = object(&["info", ENCODER]);
    let facts = ["kind", "version", "producer", "targets", "symbols", "scratch_bytes"].map(|key| &info[key]);
    assert_eq!(json!(facts), json!(["mxr", 8, "MIGraphX 2.16.0", ["gfx942"], "recorded", 16448]));
    assert_eq!(info["dispatches"], printed_dispatches("encoder.gfx942.v8").len());
    assert_eq!(info["inputs"][1], json!({ "name": "input_ids", "shape": "i64[1,16]" }));
}

#[test]
fn a_model_is_described_without_llvm() {
    let info = finish(command(&["info", CNN, "--json"]).env("MXRAY_LLVM", "/nonexistent")).json_lines();
    assert_eq!(
        json!([info[0]["kind"], info[0]["nodes"], info[0]["operators"]["Conv"]]),
        json!(["onnx", 9, 2])
    );
}

#[test]
fn one_bad_file_does_not_stop_a_folder() {
    let scratch = Scratch::new();
    let ours = std::fs::read(compiled(&scratch, "a", ADD_EXP, &["--arch=gfx1100"])).unwrap();
    let theirs = std::fs::read(fixture("mxr/cnn.gfx1100.v8.mxr")).unwrap();
    scratch.write("b", &ours[..ours.len() / 2]);
    scratch.write("c", "");
    let cut = scratch.write("d", &theirs[..theirs.len() / 2]);
    scratch.write("e", "Notes on this cache.");
    std::fs::create_dir(scratch.path("f")).unwrap();
    let sound = scratch.write("f/0c1d", &theirs);

    let files = objects(&["info", &scratch.path("")]);
    assert_eq!(column(&files, "kind"), json!(["mxray", "mxray", "other", "mxr", "other", "mxr"]));
    assert_eq!(column(&files, "status"), json!(["ok", "damaged", "damaged", "damaged", "unknown", "ok"]));
    assert!(files[3]["error"].as_str().unwrap().contains("at byte"));
    let text = mxray(&["info", &scratch.path("")]).ok();
    let last: Vec<_> =
        text.lines().last().unwrap().split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
    assert_eq!(
        last[1..],
        ["mxr", "8", "MIGraphX 2.16.0", "gfx1100", "64.2 kB", "recorded", "ok", "image f32[1,1,28,28]"]
    );

    assert_eq!(mxray(&["info", &cut, &sound]).fails(3, "not every file").stdout.lines().count(), 3);
    mxray(&["info", &cut]).fails(3, &cut);
}

#[test]
fn one_file_that_cannot_be_read_has_a_line_too() {
    let scratch = Scratch::new();
    let mut mxr = std::fs::read(crate::support::fixture("mxr/mlp.v7.mxr")).unwrap();
    let cut = scratch.write("cut", &mxr[..999]);
    mxr[b"\x85\xa7version".len()] = 9;
    let later = scratch.write("later", &mxr[..999]);
    for (path, status, expected) in [
        (cut, 3, json!(["damaged", 7])),
        (later, 4, json!(["unsupported", 9])),
        (scratch.write("prose", "Hello."), 3, json!(["unknown", null])),
        (scratch.path("missing"), 3, json!(["unreadable", null])),
    ] {
        let run = mxray(&["info", &path, "--json"]).fails(status, &path);
        let line: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(json!([line["status"], line["version"]]), expected);
    }
}

#[test]
fn every_reading_command_names_a_file_that_it_cannot_read() {
    let scratch = Scratch::new();
    let (missing, prose, folder) =
        (scratch.path("missing"), scratch.write("prose", "Hello."), scratch.path("out"));
    let commands: [&[&str]; 7] = [
        &["dump"],
        &["info"],
        &["size"],
        &["trace", "--node=x"],
        &["extract", "-o", &folder],
        &["diff", ENCODER],
        &["profile", ENCODER],
    ];
    for file in [&missing, &prose] {
        commands
            .iter()
            .for_each(|command| _ = mxray(&[command, &[file.as_str()][..]].concat()).fails(3, file));
    }
    scratch.write("empty", "");
    finish(command(&["dump", "empty"]).current_dir(scratch.path(""))).fails(3, "error: empty: ");
    mxray(&["dump", "fixtures"]).fails(3, "`mxray info fixtures` lists");
    assert!(!std::fs::exists(folder).unwrap());
}
