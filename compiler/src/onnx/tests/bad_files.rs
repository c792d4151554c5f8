//! Each kind of bad file gets a message of its own.

use super::build::{function, tensor};
use super::ordinary_files::{clean, weight, with_external};
use super::*;
use crate::onnx::read::proto::SparseTensorProto;
use crate::onnx::{open_model, open_tensor};
use std::fs;

fn import_bytes(file: &[u8]) -> Result<Imported> {
    crate::onnx::import(Path::new("model.onnx"), file.to_vec().into(), &ImportOptions::default())
}

#[test]
fn a_file_that_is_no_model_is_named_for_what_it_is() {
    let cases: [(&[u8], &[&str]); 8] = [
        (b"", &["empty"]),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4f2a\nsize 9\n",
            &["Git LFS", "git lfs pull"],
        ),
        (b"\n<!DOCTYPE html>\n<html>", &["HTML", "raw file"]),
        (b"PK\x03\x04\0\0\x08\x08\0\0archive/data.pkl", &["PyTorch", "torch.onnx.export"]),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", &["PyTorch", "torch.onnx.export"]),
        (b"\x40\0\0\0\0\0\0\0{\"w\":{\"dtype\":\"F32\"", &["safetensors", "export"]),
        // Its header's length looks like the start of a model.
        (b"\x08\x01\0\0\0\0\0\0{\"w\":{\"dtype\":\"F32\"", &["safetensors"]),
        (b"\x7fELF\x02\x01", &["not an ONNX model"]),
    ];
    for (file, words) in cases {
        fails(import_bytes(file), 3, words);
    }
    fails(import_bytes(&tensor("x", &array("f32[1] 1")).encode_to_vec()), 3, &["tensor"]);
    fails(open_tensor(Path::new("x.pb"), b"words".to_vec().into()), 3, &["ONNX tensor"]);
}

#[test]
fn every_truncation_is_refused() {
    let file = recent(clean()).encode_to_vec();
    for length in 1..file.len() {
        fails(import_bytes(&file[..length]), 3, &["cut short"]);
    }
}

#[test]
fn no_flipped_bit_panics() {
    let file = control::counting_loop().encode_to_vec();
    let refused = (0..file.len() * 8).filter(|bit| {
        let mut damaged = file.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        import_bytes(&damaged).inspect(|imported| ir::verify(&imported.graph).unwrap()).is_err()
    });
    assert!(refused.count() > file.len());
}

#[test]
fn external_data_must_be_there_whole_and_inside_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let (folder, outside) = (root.path().join("model"), root.path().join("outside.bin"));
    fs::create_dir(&folder).unwrap();
    fs::write(&outside, weight()).unwrap();
    fs::write(folder.join("short.bin"), &weight()[..8]).unwrap();
    std::os::unix::fs::symlink(&outside, folder.join("link.bin")).unwrap();
    let cases = [
        ("gone.bin", "is missing; put that file"),
        (".", "is missing"),
        ("short.bin", "which has only 8"),
        ("../outside.bin", "leaves the model's folder"),
        ("link.bin", "leaves the model's folder"),
        (outside.to_str().unwrap(), "leaves the model's folder"),
    ];
    let (path, options) = (folder.join("model.onnx"), ImportOptions::default());
    for (location, words) in cases {
        let model = recent(with_external(&[("location", location)]));
        fails(import_at(&path, &model, &options), 3, &["initializer \"w\"", location, words]);
        let read = open_model(&path, model.encode_to_vec().into(), &options).unwrap();
        assert!(read.damage.unwrap().to_string().contains(words));
    }
}

#[test]
fn data_must_agree_with_its_shape() {
    let mut graph = clean();
    graph.initializer[0].dims = vec![4];
    fails(import(&recent(graph.clone())), 3, &["initializer \"w\"", "12 bytes", "f32[4] needs 16"]);
    graph.initializer[0].dims = vec![-3];
    fails(import(&recent(graph)), 3, &["negative"]);
    let mut graph = super::graph("", "y = Neg(w)", "y");
    let (values, indices) = (tensor("w", &array("f32[1] 7")), tensor("", &array("i64[1] 6")));
    graph.sparse_initializer.push(SparseTensorProto { values, indices, dims: vec![2, 3] });
    fails(import(&recent(graph.clone())), 3, &["index 6 is outside f32[2,3]"]);
    graph.sparse_initializer[0].dims = vec![1 << 20, 1 << 20];
    fails(import(&recent(graph)), 4, &["512 MiB"]);
}

#[test]
fn a_graph_must_be_well_formed() {
    let cases: [(_, &[_]); 7] = [
        ("y = (x)", &["#0", "names no operator"]),
        ("a = Add(x, b); b = Neg(a); y = Abs(b)", &["cycle", "Add#0", "Neg#1"]),
        ("y = Add(x, y)", &["cycle", "Add#0"]),
        ("y = Add(x, ghost)", &["Add#0", "undefined tensor \"ghost\""]),
        ("z = Neg(x)", &["output", "undefined tensor \"y\""]),
        ("y = Neg(x); y = Abs(x)", &["\"y\" is defined twice"]),
        ("w = f32[2] 1 2; y = Add(x, w)", &["Add#0", "[3] and [2] do not broadcast"]),
    ];
    for (statements, words) in cases {
        fails(import(&recent(graph("x:f32[3]", statements, "y"))), 3, words);
    }
}

#[test]
fn a_cycle_may_run_through_a_subgraph() {
    let branch = || graph("", "z = Neg(y)", "z");
    let graph = graph("c:bool[]", "y = If(c)", "y");
    let model = recent(graph.with("If", "then_branch", branch()).with("If", "else_branch", branch()));
    fails(import(&model), 3, &["cycle", "If#0"]);
}

#[test]
fn a_constant_of_terabytes_is_refused() {
    let graph = graph("", "shape = i64[2] 1000000 1000000; y = ConstantOfShape(shape)", "y");
    fails(import(&recent(graph)), 3, &["ConstantOfShape#0", "limit"]);
}

#[test]
fn functions_may_not_recurse_or_multiply_without_bound() {
    let mut model = recent(graph("x:f32[]", "y = local.F0(x)", "y"));
    model.functions = vec![function("F0", graph("a", "b = local.F0(a)", "b"))];
    fails(import(&model), 3, &["\"F0\" call itself"]);
    let doubling = |level: u32| {
        let mut body = graph("a", &format!("b = local.F{0}(a); c = local.F{0}(b)", level + 1), "c");
        body.node[0].doc_string = vec![b' '; 1 << 14].into();
        function(&format!("F{level}"), body)
    };
    model.functions = (0..40).map(doubling).collect();
    fails(import(&model), 3, &["expand past the limit"]);
}

#[test]
fn records_are_counted_before_they_are_decoded() {
    let mut file = b"\x08\x0a\x3a".to_vec();
    let empty_nodes = b"\x0a\x00".repeat(500_001);
    prost::encode_length_delimiter(empty_nodes.len(), &mut file).unwrap();
    fails(import_bytes(&[file, empty_nodes].concat()), 3, &["limit of 500000 nodes"]);
    let nest = |inner, _| graph("", "y = If(c)", "y").with("If", "then_branch", inner);
    fails(import(&recent((0..40).fold(clean(), nest))), 3, &["32 levels"]);
}
