//! Files that are cut short, corrupt or miswritten.

use super::build::*;
use super::export::export;
use super::production::{code, code_object};
use super::{fixture, open};
use mxray_format::{Bytes, Error, Program, mxr};
use serde_json::json;

fn message(file: &Bytes) -> String {
    let error = mxr::read(file).unwrap_err();
    assert!(matches!(error, Error::DamagedMxr { offset, .. } if offset <= file.len() as u64), "{error}");
    error.to_string()
}

#[test]
fn every_truncation_is_reported_as_one() {
    for (name, step) in
        [("branch.v8.mxr", 1), ("branch.v5.mxr", 3), ("if.gfx942.v8.mxr", 397), ("mlp.v8.json", 13)]
    {
        let file = fixture(name);
        for length in (3..file.trim_ascii_end().len()).step_by(step) {
            let message = message(&file.slice(..length));
            assert!(message.contains("cut short"), "{name} at {length}: {message}");
        }
    }
}

#[test]
fn the_message_names_the_byte_and_the_instruction() {
    let file = fixture("encoder.gfx942.v8.mxr");
    let embeddings = super::production::data(&open(&file), 17);
    let start = embeddings.as_ptr().addr() - file.as_ptr().addr();
    assert_eq!(
        message(&file.slice(..start + 100)),
        format!(
            "damaged MIGraphX file: at byte {start}, in instruction @17 (hip::hip_copy_literal) of module main: \
             the file is cut short: it ends at byte {}, inside a value of 16384 bytes",
            start + 100
        )
    );
}

#[test]
fn records_that_contradict_each_other_are_named() {
    let relu = |inputs| node("@0", "relu", row(1), json!([]), inputs);
    let nested = (0..100).fold(json!(1), |inner, _| json!([inner]));
    let endless = raw(&[&[0xdd, 0xff, 0xff, 0xff, 0xff][..], &[0xc0; 1000]].concat());
    let cases = [
        (relu(&["@0"]), "its input `@0` is not defined"),
        (running(relu(&[]), &["main"]), "the module `main` runs itself"),
        (running(relu(&[]), &["other"]), "there is no module `other`"),
        (weight("@0", 4, bin(b"abc")), "the literal has 3 bytes, but `uint8_type, {4}, {1}` takes 4"),
        (weight("@0", 4, json!([bin(b"ab"), 5])), "a blob of 2 chunks ends after 1"),
        (node("@0", "relu", shape("float_type", &[2], &[]), json!([]), &[]), "`shape` is not a shape"),
        (node("@0", "relu", row(1), json!(null), &[]), "`operator` is not a map"),
        (node("@0", "relu", row(1), raw(&[0xd4, 0, 0]), &[]), "no value starts with the byte 0xd4"),
        (node("@0", "relu", row(1), nested, &[]), "nest more than 64 deep"),
        (node("@0", "relu", row(1), endless, &[]), "cut short"),
    ];
    for (node, reason) in cases {
        let message = message(&file(8, vec![node]));
        assert!(message.contains("in instruction @0 (") && message.contains(reason), "{message}");
    }
    assert!(message(&[&file(8, vec![])[..], b"more"].concat().into()).contains("more bytes follow"));
}

#[test]
fn weights_that_look_like_values_take_bounded_memory() {
    let start = file(8, vec![node("@0", "relu", row(1), raw(&[0xdd, 0xff, 0xff, 0xff, 0xff]), &[])]);
    assert!(message(&[&start[..], &[0xc0; 1 << 21]].concat().into()).contains("more than 1048576 values"));
}

#[test]
fn no_flipped_bit_causes_a_panic() {
    for (name, step) in [("branch.v8.mxr", 13), ("mlp_dyn.v5.mxr", 61), ("mlp.v8.json", 149)] {
        let file = fixture(name);
        let mut refused = 0;
        for bit in (0..file.len() * 8).step_by(step) {
            let mut flipped = file.to_vec();
            flipped[bit / 8] ^= 1 << (bit % 8);
            let Ok(opened) = mxr::read(&flipped.into()) else {
                refused += 1;
                continue;
            };
            let program = Program::from_draft(opened.draft).unwrap();
            super::prints::print(&program);
            if let Ok(export) = mxr::Export::of(&program) {
                export.write(std::io::sink()).unwrap();
            }
        }
        assert!(refused > 0);
    }
}

#[test]
fn the_miswritten_empty_blob_is_read_through_and_mended() {
    let file = file(7, vec![weight("@0", 0, raw(&[0x93, 0xc4, 0])), weight("@1", 2, json!([bin(b"ab")]))]);
    let opened = mxr::read(&file).unwrap();
    assert!(
        matches!(&opened.notices[..], [notice] if notice.contains("@0") && notice.contains("ROCm 6.0 to 7.2.0"))
    );
    let program = Program::from_draft(opened.draft).unwrap();
    assert_eq!(super::production::data(&program, 1), b"ab"[..]);
    assert_eq!(mxr::read(&export(&program)).unwrap().notices, [""; 0]);
}

#[test]
fn a_damaged_code_object_costs_only_itself() {
    let elf = code_object("if.gfx942.v8.mxr");
    for damaged in
        [json!(vec![1; 100]), json!([127, "ELF", 300]), json!([]), json!(b"__CLANG_OFFLOAD_BUNDLE__\xff")]
    {
        let file = file(8, vec![kernel("@0", damaged), kernel("@1", json!(elf[..]))]);
        let opened = mxr::read(&file).unwrap();
        assert!(matches!(&opened.notices[..], [notice] if notice.contains("@0")));
        let program = Program::from_draft(opened.draft).unwrap();
        assert_eq!(code(&program, 1), [("gfx942".into(), elf.clone())]);
        assert_eq!(export(&program), file);
    }
}
