//! Writing programs back, as version 8 or as they were.

use super::build::*;
use super::prints::{expected, print};
use super::{fixture, fixtures, open};
use mxray_format::{Bytes, Draft, Error, InstructionId, Module, Program, mxr};
use serde_json::json;

pub fn export(program: &Program) -> Bytes {
    let mut bytes = Vec::new();
    mxr::Export::of(program).unwrap().write(&mut bytes).unwrap();
    bytes.into()
}

fn caveats(file: &Bytes) -> Vec<String> {
    mxr::Export::of(&open(file)).unwrap().caveats().to_vec()
}

fn holds(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|window| window == part)
}

#[test]
fn version_8_comes_back_byte_for_byte() {
    for name in fixtures(".v8.mxr") {
        let file = fixture(&name);
        assert!(export(&open(&file)) == file, "{name}");
        assert_eq!(caveats(&file), [""; 0]);
    }
}

#[test]
fn every_file_comes_back_byte_for_byte_in_its_own_version() {
    for name in [".mxr", ".json"].into_iter().flat_map(fixtures) {
        let (file, mut bytes) = (fixture(&name), Vec::new());
        mxr::Export::in_own_version(&open(&file)).unwrap().write(&mut bytes).unwrap();
        assert!(bytes == file, "{name}");
    }
}

#[test]
fn every_operator_that_version_8_lacks_is_named() {
    let plain = |op| node(op, op, row(1), json!([]), &[]);
    let wrapped = |op| node(op, "ref::op", row(1), json!({ "name": op, "operator": [] }), &[]);
    let gone = ["gpu::add", "gpu::reverse", "gpu::rnn_var_sl_last_output", "ref::elu", "scatter"];
    let kept = ["gpu::topk", "reverse", "ref::dot", "ref::softmax", "if", "hip::fill"];
    let nodes = gone.into_iter().chain(kept).map(plain).chain(["pad", "round"].map(wrapped));
    let export = mxr::Export::of(&open(&file(7, nodes.collect()))).unwrap();
    let lines = export.caveats().iter().filter(|line| line.ends_with("the operator no longer exists"));
    let mut named: Vec<_> = lines.filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(named.remove(4), "round");
    assert_eq!(named, gone);
    assert!(export.loaded_by().ends_with("refuse this file too, for 6 of its instructions"));
}

#[test]
fn a_weight_longer_than_a_batch_comes_back_from_json() {
    let weights: String = (0..251).map(|byte| format!("{byte},")).collect();
    let (rows, size) = (67_000, 67_000 * 251 + 1);
    let outline = document(7, &[("main", vec![weight("@0", size, json!("here"))])]).to_string();
    let file =
        Bytes::from(outline.replace("\"here\"", &format!("{{\"bytes\":[{}7]}}", weights.repeat(rows))));
    let expected = [(0..251).collect::<Vec<u8>>().repeat(rows), vec![7]].concat();
    let blob = &mxr::read(&file).unwrap().draft.blobs[0];
    let batches: Vec<_> = blob.batches().unwrap().map(Result::unwrap).collect();
    assert!(batches[0].len() == 1 << 24 && batches.concat() == expected);
}

#[test]
fn the_skeleton_holds_neither_weights_nor_code() {
    let file = fixture("encoder.gfx942.v8.mxr");
    let draft = mxr::read(&file).unwrap().draft;
    let skeleton = &draft.blobs[draft.attachments[0].blob.index()];
    let bytes = skeleton.bytes().unwrap();
    assert_eq!(skeleton.size(), bytes.len() as u64);
    assert!(bytes.len() < file.len() / 4 && !holds(&bytes, b"\x7fELF"));
}

#[test]
fn upgraded_files_print_the_same_program() {
    for name in [".v5.mxr", ".v6.mxr", ".v7.mxr"].into_iter().flat_map(fixtures) {
        let original = open(&fixture(&name));
        let upgraded = export(&original);
        assert_eq!(mxr::read(&upgraded).unwrap().version, 8);
        let in_new_words = |line: &String| {
            let line = line.replace("[ 1, 4, {2} ]", "[1..4]");
            [4, 8, 16]
                .iter()
                .fold(line, |line, n| line.replace(&format!("[ {n}, {n}, {{}} ]"), &n.to_string()))
        };
        let program = open(&upgraded);
        assert_eq!(print(&program), expected(&name).iter().map(in_new_words).collect::<Vec<_>>(), "{name}");
        assert_eq!(program.meta().targets, original.meta().targets);
        assert!(!holds(&upgraded, b"ref::dot"));
        assert_eq!(export(&program), upgraded);
    }
}

#[test]
fn upgraded_records_are_those_that_version_8_writes() {
    // The same model, so the first five instructions are the same: its parameter and its weights.
    let records = |file: &[u8]| {
        let at = |part: &[u8]| file.windows(part.len()).position(|window| window == part).unwrap();
        file[at(b"\xa6output")..at(b"\xa6output\xa2@5") - 1].to_vec()
    };
    for model in ["mlp", "mlp_dyn"] {
        let newest = records(&fixture(&format!("{model}.v8.mxr")));
        for older in ["v6.mxr", "v7.mxr", "v6.json", "v7.json"] {
            assert_eq!(
                records(&export(&open(&fixture(&format!("{model}.{older}"))))),
                newest,
                "{model}.{older}"
            );
        }
    }
}

#[test]
fn version_5_gets_a_new_header_and_distinct_names() {
    let old = json!({ "type": "uint8_type", "lens": [1], "strides": [1], "sub_shapes": [] });
    let relu = |label| node(label, "relu", old.clone(), json!([]), &["x"]);
    let main = vec![
        node("main:@0", "check_context::migraphx::version_1::gpu::context", old.clone(), json!([]), &[]),
        parameter("x", old.clone()),
        running(node("main:@2", "loop", old.clone(), json!([]), &["x"]), &["body"]),
        relu("main:@3"),
    ];
    let file =
        pack(&document(5, &[("main", main), ("body", vec![parameter("x", old.clone()), relu("body:@1")])]));
    let upgraded = export(&open(&file));
    let header = json!({
        "version": 8, "migraphx_version": "unknown", "targets": [{ "name": "gpu" }], "contexts": [{ "events": 0, "streams": 1 }]
    });
    assert!(upgraded[1..].starts_with(&pack(&header)[1..]));
    assert!(
        holds(&upgraded, b"check_context::migraphx::gpu::context") && holds(&upgraded, b"dynamic_dimensions")
    );
    for program in [open(&file), open(&upgraded)] {
        let input = |id| program.instruction(InstructionId(id)).unwrap().inputs[0].instruction.0;
        assert_eq!((input(3), input(5)), (1, 4));
    }
    let label = |id| open(&upgraded).instruction(InstructionId(id)).unwrap().results[0].name.clone();
    assert_ne!(label(1), label(4));
}

#[test]
fn caveats_name_what_this_file_uses() {
    let subjects = |file: &Bytes| {
        let mut lines = caveats(file);
        assert!(lines.pop().unwrap().contains("recomputes their shapes"));
        lines
    };
    assert_eq!(subjects(&fixture("mlp.v7.mxr")), [""; 0]);
    assert_eq!(
        subjects(&fixture("convpool.v6.mxr")),
        [
            "pooling (@8): the missing field `count_include_pad` takes today's default",
            "pooling (@8): the missing field `dilations` takes today's default",
            "pooling (@8): the missing field `padding_mode` takes today's default",
            "reshape (@12): it was a view; since ROCm 6.0 it copies, on the host",
        ]
    );
    let gemm = |label| node(label, "gpu::gemm", row(1), json!({ "int8_x4_format": 1 }), &[]);
    assert_eq!(
        subjects(&file(5, vec![gemm("a"), gemm("b"), node("c", "gpu::softmax", row(1), json!([]), &[])])),
        [
            "gpu::gemm (a and 1 more): the field `int8_x4_format` no longer exists",
            "gpu::softmax (c): the operator no longer exists",
        ]
    );
}

#[test]
fn programs_that_migraphx_could_not_load_are_refused_with_the_reason() {
    let reason = |draft| match mxr::Export::of(&Program::from_draft(draft).unwrap()) {
        Err(Error::Unsupported(reason)) => reason,
        other => panic!("{other:?}"),
    };
    assert!(
        reason(Draft { modules: vec![Module::default()], ..Draft::default() }).contains("compiled by mxray")
    );
    assert!(reason(mxr::read(&file(9, vec![])).unwrap().draft).contains("version 9"));
    let stripped = Draft { attachments: Vec::new(), ..mxr::read(&fixture("mlp.v8.mxr")).unwrap().draft };
    assert!(reason(stripped).contains("stripping"));
}
