//! Valid files with oddities. Each must give what a clean file gives.

use super::build::{bytes, entry, external, tensor, value_info};
use super::*;
use crate::onnx::read::proto::{AttributeProto, Reals, SparseTensorProto, TensorProto};
use crate::onnx::{open_model, open_tensor};
use mxray_format::Bytes;
use mxray_format::model::{Attribute, EntityKind};
use std::fs;
use std::os::unix::fs::{FileExt, symlink};

pub fn clean() -> GraphProto {
    graph("x:f32[3]", "w = f32[3] 1 0 -5; sum = Add(x, w); y = Relu(sum)", "y")
}

#[track_caller]
fn check_clean_at(path: &Path, graph: GraphProto) -> Imported {
    let imported = import_at(path, &recent(graph), &ImportOptions::default()).unwrap();
    check_run(&imported, &["f32[3] 1 2 3"], &["f32[3] 2 2 0"]);
    imported
}

#[track_caller]
fn check_clean(edit: impl FnOnce(&mut GraphProto)) -> Imported {
    let mut graph = clean();
    edit(&mut graph);
    check_clean_at(Path::new("model.onnx"), graph)
}

/// The clean graph, with its weight in another file.
pub fn with_external(entries: &[(&str, &str)]) -> GraphProto {
    let mut graph = clean();
    graph.initializer[0] = external(&graph.initializer[0], entries);
    graph
}

pub fn weight() -> Bytes {
    clean().initializer.remove(0).raw_data
}

#[test]
fn entities_are_nodes_then_initializers_inputs_and_outputs() {
    let imported = check_clean(|graph| {
        graph.node[1].doc_string = bytes("model.py(7)");
        graph.node[1].metadata_props.push(entry("namespace", "net.act"));
    });
    use EntityKind::*;
    let kinds: Vec<_> = imported.entities.iter().map(|entity| entity.kind).collect();
    assert_eq!(kinds, [Node, Node, Initializer, Input, Output]);
    assert_eq!(origins_of(&imported, "max"), [["Relu#1"]]);
    assert_eq!(imported.entities[1].doc, "model.py(7)");
    assert_eq!(imported.entities[1].metadata, [("namespace".into(), "net.act".into())]);
    assert!(imported.tensors.iter().all(|tensor| tensor.producer.is_some() && tensor.shape.is_some()));
}

#[test]
fn nodes_may_share_a_name_and_be_out_of_order() {
    let imported = check_clean(|graph| {
        graph.node.reverse();
        graph.node.iter_mut().for_each(|node| node.name = bytes("twin"));
    });
    assert_eq!(imported.entities[0].op_type, "Relu");
}

#[test]
fn a_long_chain_in_reverse_order_needs_no_stack() {
    let statements: String = (0..10_000).rev().map(|at| format!("t{} = Neg(t{at});", at + 1)).collect();
    let model = recent(graph("t0:f32[]", &statements, "t10000"));
    let small_stack = std::thread::Builder::new().stack_size(256 << 10);
    small_stack.spawn(move || check(&model, &["f32[] 3"], &["f32[] 3"])).unwrap().join().unwrap();
}

#[test]
fn names_may_be_any_bytes() {
    let odd = "a:0/#1,\"q\"\t\n名前";
    for (name, shown) in [(bytes(odd), odd), (Bytes::from_static(b"caf\xe9"), "caf\\xe9")] {
        let imported = check_clean(|graph| {
            [graph.node[0].name, graph.node[0].output[0], graph.node[1].input[0]] =
                [0; 3].map(|_| name.clone());
        });
        assert_eq!(origins_of(&imported, "add"), [[shown]]);
        assert!(imported.tensors.iter().any(|tensor| tensor.name == shown));
    }
}

#[test]
fn an_attribute_need_not_be_text() {
    let s = Some(Bytes::from_static(b"\xff\x00"));
    let attribute = AttributeProto { name: bytes("note"), s, ..AttributeProto::default() };
    let imported = check_clean(|graph| graph.node[0].attribute.push(attribute));
    assert_eq!(imported.entities[0].attributes, [("note".into(), Attribute::Bytes(vec![0xff, 0]))]);
}

#[test]
fn the_domain_may_be_spelled_out() {
    let mut model = recent(clean());
    model.opset_import[0].domain = bytes("ai.onnx");
    model.graph.as_mut().unwrap().node[0].domain = bytes("ai.onnx");
    assert_eq!(check(&model, &["f32[3] 1 2 3"], &["f32[3] 2 2 0"]).entities[0].domain, "");
}

#[test]
fn stale_shapes_are_not_believed() {
    let imported = check_clean(|graph| {
        graph.value_info = ["sum:i64[9,9]", "x:f32[7]", "gone:f32[1]"].map(value_info).into();
        graph.output = vec![value_info("y:f32[4]")];
    });
    assert_eq!(imported.facts.outputs[0].1.to_string(), "f32[3]");
}

#[test]
fn an_initializer_that_is_an_input_too_is_a_default() {
    let mut graph = clean();
    graph.input.insert(0, value_info("w:f32[3]"));
    assert_eq!(check_clean_at(Path::new("model.onnx"), graph.clone()).facts.inputs.len(), 1);
    let options = binding("w", "f32[3] 1 1 1");
    check_run(&import_with(&recent(graph), &options).unwrap(), &["f32[3] 1 2 3"], &["f32[3] 2 3 4"]);
}

#[test]
fn an_empty_name_omits_an_input_or_an_output() {
    let statements =
        "top = f32[] 2; low = Clip(x, _, top); y, _ = Dropout(low, _); _, b = Split(y) num_outputs=2";
    check(&recent(graph("x:f32[2]", statements, "y b")), &["f32[2] -1 3"], &["f32[2] -1 2", "f32[1] 2"]);
}

#[test]
fn an_output_may_be_an_input_a_constant_or_listed_twice_and_an_input_unused() {
    let model = recent(graph("unused:i8[] x:f32[]", "w = i64[] 7; y = Neg(x)", "x w y y"));
    let imported = check(&model, &["i8[] 0", "f32[] 2"], &["f32[] 2", "i64[] 7", "f32[] -2", "f32[] -2"]);
    assert_eq!(imported.facts.inputs[0].0, "unused");
}

#[test]
fn a_tensor_may_have_no_elements_or_no_dimensions() {
    let statements = "none = f32[0,2]; two = f32[] 2; all = Concat(none, x) axis=0; y = Mul(all, two); \
                      z = ReduceSum(none) keepdims=0; e = Relu(none)";
    let model = recent(graph("x:f32[1,2]", statements, "y z e"));
    check(&model, &["f32[1,2] 1 2"], &["f32[1,2] 2 4", "f32[] 0", "f32[0,2]"]);
}

#[test]
fn values_may_be_in_the_typed_fields() {
    let reals = |tag, text| Some(Reals { tag, first: array(text).data, rest: Vec::new() });
    let empty = TensorProto::default;
    let cases = [
        ("f32[2] 1.5 -2", TensorProto { real_data: reals(4, "f32[2] 1.5 -2"), ..empty() }),
        ("f64[2] 1.5 -2", TensorProto { real_data: reals(10, "f64[2] 1.5 -2"), ..empty() }),
        ("f16[2] 1.5 -2", TensorProto { int32_data: vec![0x3e00, 0xc000], ..empty() }),
        ("bf16[2] 1.5 -2", TensorProto { int32_data: vec![0x3fc0, 0xc000], ..empty() }),
        ("i8[2] 5 -2", TensorProto { int32_data: vec![5, -2], ..empty() }),
        ("bool[2] 0 1", TensorProto { int32_data: vec![0, 255], ..empty() }),
        ("i64[2] 5 -2", TensorProto { int64_data: vec![5, -2], ..empty() }),
        ("u32[1] 4000000000", TensorProto { uint64_data: vec![4_000_000_000], ..empty() }),
    ];
    for (text, fields) in cases {
        let TensorProto { dims, data_type, .. } = tensor("", &array(text));
        let file = TensorProto { dims, data_type, ..fields }.encode_to_vec();
        assert_eq!(open_tensor(Path::new("input_0.pb"), file.into()).unwrap(), array(text).stored());
    }
}

#[test]
fn floats_need_not_be_packed() {
    let file = b"\x08\x02\x10\x01\x25\x00\x00\xc0\x3f\x25\x00\x00\x00\xc0";
    assert_eq!(
        open_tensor(Path::new("input_0.pb"), Bytes::from_static(file)).unwrap(),
        array("f32[2] 1.5 -2").stored()
    );
}

#[test]
fn weights_stay_in_the_mapping() {
    let mut graph = clean();
    let real_data = Some(Reals { tag: 4, first: weight(), rest: Vec::new() });
    graph.initializer.push(TensorProto {
        name: bytes("v"),
        raw_data: Bytes::new(),
        real_data,
        ..graph.initializer[0].clone()
    });
    let file = Bytes::from(recent(graph).encode_to_vec());
    let model = open_model(Path::new("model.onnx"), file.clone(), &ImportOptions::default()).unwrap();
    assert_eq!(model.constants.len(), 2);
    assert!(model.constants.iter().all(|(_, array)| file.as_ptr_range().contains(&array.data.as_ptr())));
}

#[test]
fn an_initializer_may_be_sparse() {
    for indices in ["i64[2] 1 5", "i64[2,2] 0 1 1 2"] {
        let mut graph = graph("", "y = Neg(w)", "y");
        let (values, indices) = (tensor("w", &array("f32[2] 7 8")), tensor("", &array(indices)));
        graph.sparse_initializer.push(SparseTensorProto { values, indices, dims: vec![2, 3] });
        check(&recent(graph), &[], &["f32[2,3] 0 -7 0 0 0 -8"]);
    }
}

#[test]
fn external_data_may_be_at_an_odd_offset_and_counts_in_the_hash() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    let hashes = ["f32[3] 1 0 -5", "f32[3] 1 0 -6"].map(|weight| {
        fs::write(folder.path().join("data/w.bin"), [b"odd", &array(weight).data[..], b"rest"].concat())
            .unwrap();
        let graph = with_external(&[("location", "./data/w.bin"), ("offset", "3")]);
        check_clean_at(&folder.path().join("model.onnx"), graph).facts.model_hash
    });
    assert_ne!(hashes[0], hashes[1]);
}

#[test]
fn a_constant_may_have_external_data_past_4_gib() {
    let (folder, offset) = (tempfile::tempdir().unwrap(), (1u64 << 32) + 1);
    fs::File::create(folder.path().join("w.bin")).unwrap().write_all_at(&weight(), offset).unwrap();
    let mut graph =
        with_external(&[("location", "w.bin"), ("offset", &offset.to_string()), ("length", "12")]);
    let t = graph.initializer.pop().map(Box::new);
    graph.node.extend(super::graph("", "w = Constant()", "").node);
    graph.node[2].attribute.push(AttributeProto { name: bytes("value"), t, ..AttributeProto::default() });
    check_clean_at(&folder.path().join("model.onnx"), graph);
}

#[test]
fn external_data_may_be_behind_the_links_of_a_hugging_face_cache() {
    let cache = tempfile::tempdir().unwrap();
    let (blobs, snapshot) = (cache.path().join("blobs"), cache.path().join("snapshots/main/onnx"));
    [&blobs, &snapshot].into_iter().try_for_each(fs::create_dir_all).unwrap();
    for (name, blob) in [("model.onnx", "4f2a"), ("model.onnx_data", "9c1e")] {
        fs::write(blobs.join(blob), weight()).unwrap();
        symlink(format!("../../../blobs/{blob}"), snapshot.join(name)).unwrap();
    }
    check_clean_at(&snapshot.join("model.onnx"), with_external(&[("location", "model.onnx_data")]));
}
