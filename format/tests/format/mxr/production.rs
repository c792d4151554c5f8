//! What files from real deployments hold beyond the fixtures.

use super::build::*;
use super::export::export;
use super::prints::print;
use super::{fixture, open};
use mxray_format::{Bytes, Class, Dialect, InstructionId, KernelId, Program, mxr};
use serde_json::{Value, json};

pub fn data(program: &Program, id: u32) -> Bytes {
    program.blob(program.instruction(InstructionId(id)).unwrap().data.unwrap()).unwrap().bytes().unwrap()
}

/// Each target and code object of a kernel.
pub fn code(program: &Program, id: u32) -> Vec<(String, Bytes)> {
    let code = program.kernel(KernelId(id)).unwrap().code.into_iter();
    code.map(|code| (code.target, program.blob(code.blob).unwrap().bytes().unwrap())).collect()
}

pub fn code_object(name: &str) -> Bytes {
    code(&open(&fixture(name)), 0).remove(0).1
}

#[test]
fn library_calls_and_unknown_operators_are_shown_as_they_are() {
    let convolution =
        json!({ "op": { "padding": [1, 1], "group": 1 }, "solution_object": vec![200; 100], "algo": 1 });
    let literal = json!({ "data": { "shape": row(2), "data": [bin(&[7, 9])] }, "host": 0 });
    let mut unknown = node("@4", "gpu::warp", row(2), json!({ "how": null, "by": [0.5, "x"] }), &["@3"]);
    unknown["colour"] = json!("red");
    let file = file(
        8,
        vec![
            parameter("x", row(2)),
            node("@1", "gpu::literal", row(2), literal, &[]),
            node("@2", "gpu::gemm", row(2), json!({ "alpha": 1.0, "solution_idx": -3 }), &["x", "@1", "x"]),
            node("@3", "gpu::convolution", row(2), convolution, &["@2", "@1", "x", "x"]),
            unknown,
        ],
    );
    let program = open(&file);
    let lines = print(&program);
    let operators: Vec<_> = lines[2..].iter().map(|line| line.split(" -> ").next().unwrap()).collect();
    assert_eq!(
        operators,
        [
            "@1 = gpu::literal[host=0]",
            "@2 = gpu::gemm[alpha=1,solution_idx=-3](x,@1,x)",
            "@3 = gpu::convolution[op=[padding={1, 1},group=1],solution_object=<100 bytes>,algo=1](@2,@1,x,x)",
            "@4 = gpu::warp[how=nullopt,by={0.5, x},colour=red](@3)",
        ]
    );
    let gemm = program.instruction(InstructionId(2)).unwrap();
    assert_eq!(
        (Class::of(&gemm, Dialect::Migraphx), mxr::op::aliased_input(&gemm)),
        (Class::Kernel, Some(2))
    );
    assert_eq!(data(&program, 1), [7, 9][..]);
    assert_eq!(program.meta().targets, ["gpu"]);
    assert_eq!(program.meta().outputs.len(), 1, "without a return, the last node is the result");
    assert_eq!(export(&program), file);
}

#[test]
fn a_chunked_blob_is_one_weight_and_keeps_its_chunks() {
    let file = file(8, vec![weight("@0", 5, json!([bin(b"ab"), bin(b""), bin(b"cde")]))]);
    let program = open(&file);
    assert_eq!(data(&program, 0), b"abcde"[..]);
    assert_eq!(export(&program), file);
}

fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut table = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &(entries.len() as u64).to_le_bytes()].concat();
    let mut contents = Vec::new();
    for (id, bytes) in entries {
        table.extend(
            [4096 + contents.len(), bytes.len(), id.len()].map(|it| (it as u64).to_le_bytes()).concat(),
        );
        table.extend(id.as_bytes());
        contents.extend(*bytes);
    }
    table.resize(4096, 0);
    [table, contents].concat()
}

#[test]
fn a_bundle_gives_a_code_object_for_each_gpu() {
    let (first, second) = (code_object("if.gfx942.v8.mxr"), code_object("cnn.gfx1100.v8.mxr"));
    let plain = bundle(&[
        ("host-x86_64-unknown-linux", &[]),
        ("hipv4-amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-", &first),
        ("hip-amdgcn-amd-amdhsa-gfx1100", &second),
    ]);
    let frame = zstd::bulk::compress(&plain, 1).unwrap();
    let sizes = [24 + frame.len() as u32, plain.len() as u32].map(u32::to_le_bytes).concat();
    let compressed = [&b"CCOB\x02\0\x01\0"[..], &sizes, &[0; 8], &frame].concat();
    for bundle in [plain, compressed] {
        let file = file(8, vec![kernel("@0", json!(bundle))]);
        let program = open(&file);
        assert_eq!(program.meta().targets, ["gfx942", "gfx1100"]);
        assert_eq!(code(&program, 0), [("gfx942".into(), first.clone()), ("gfx1100".into(), second.clone())]);
        assert_eq!(export(&program), file);
    }
}

#[test]
fn a_code_object_may_be_a_list_a_blob_or_json_and_equal_ones_are_one_kernel() {
    let elf = code_object("if.gfx942.v8.mxr");
    let twice = |code: Value| document(8, &[("main", vec![kernel("@0", code.clone()), kernel("@1", code)])]);
    let (list, blob) = (pack(&twice(json!(elf[..]))), pack(&twice(json!([bin(&elf)]))));
    let text = serde_json::to_vec_pretty(&twice(json!(elf[..]))).unwrap().into();
    for (file, written) in [(&list, Some(&list)), (&blob, Some(&blob)), (&text, None)] {
        let program = open(file);
        assert_eq!(program.kernel_count(), 1);
        let exported = export(&program);
        assert!(written.is_none_or(|written| *written == exported));
        for program in [program, open(&exported)] {
            assert_eq!(code(&program, 0), [("gfx942".into(), elf.clone())]);
        }
    }
}

#[test]
fn without_code_the_gpu_comes_from_the_context() {
    let mut document = document(7, &[("main", vec![parameter("x", row(1))])]);
    document["contexts"][0]["gfx_name"] = json!("gfx90a:sramecc+:xnack-");
    assert_eq!(open(&pack(&document)).meta().targets, ["gfx90a"]);
}

#[test]
fn shapes_of_every_kind_are_spelled_and_sized() {
    let dynamic = |dimensions: Value, strides: Value| {
        let mut shape = shape("half_type", &[], &[]);
        (shape["dynamic_dimensions"], shape["dyn_strides"]) = (dimensions, strides);
        shape
    };
    let symbolic = |expression: &Value| json!({ "range": null, "optimals": null, "sym": expression });
    let (n, one) =
        (json!({ "type": "sym", "name": "n", "min": 1, "max": 8 }), json!({ "type": "int", "value": 1 }));
    let sum = json!({ "type": "add", "constant": -1, "terms": [{ "expr": n, "coeff": 2 }] });
    let square = json!({ "type": "mul", "coeff": 3, "factors": [{ "expr": n, "exp": 2 }] });
    let quotient = json!({ "type": "tdiv", "num": sum, "den": n });
    let mut tuple = shape("tuple_type", &[], &[]);
    tuple["sub_shapes"] = json!([row(3), shape("float_type", &[2], &[0])]);
    let cases = [
        (shape("fp8e4m3fn_type", &[2, 3], &[1, 2]), "fp8e4m3fn_type, {2, 3}, {1, 2}", 6),
        (shape("float_type", &[], &[]), "float_type, {}, {}", 0),
        (tuple, "[uint8_type, {3}, {1}, float_type, {2}, {0}]", 7),
        (
            dynamic(json!([{ "min": 1, "max": 4, "opt": 0 }]), json!([])),
            "dynamic, half_type, {[ 1, 4, 0 ]}",
            8,
        ),
        (dynamic(json!([symbolic(&n)]), json!([one])), "half_type, {n}, {1}", 16),
        (
            dynamic(json!([symbolic(&square), symbolic(&quotient)]), json!([])),
            "dynamic, half_type, {3*n^2, (2*n - 1)/n}",
            0,
        ),
    ];
    for (shape, spelling, bytes) in cases {
        let shape = open(&file(8, vec![parameter("x", shape)])).meta().inputs[0].1.clone();
        assert_eq!((&*mxr::spell_shape(&shape), shape.bytes()), (spelling, bytes));
    }
}

#[test]
fn an_8_bit_float_is_a_type_whose_values_are_read() {
    for (name, ours, values) in [
        ("fp8e4m3fn_type", "f8e4m3fn[2]", [1.0, -448.0]),
        ("fp8e4m3fnuz_type", "f8e4m3fnuz[2]", [0.5, -224.0]),
        ("fp8e5m2_type", "f8e5m2[2]", [0.5, -f64::INFINITY]),
        ("fp8e5m2fnuz_type", "f8e5m2fnuz[2]", [0.25, -32768.0]),
    ] {
        let (pair, bytes) = (shape(name, &[2], &[1]), [0x38, if name.contains("e4") { 0xfe } else { 0xfc }]);
        let operator = json!({ "literal": { "shape": pair, "data": [bin(&bytes)] }, "id": "w" });
        let file = file(8, vec![node("@0", "hip::hip_copy_literal", pair, operator, &[])]);
        let program = open(&file);
        let shape = program.get(InstructionId(0)).unwrap().results.remove(0).shape;
        assert_eq!(shape.to_string(), ours);
        assert_eq!(Vec::from_iter(shape.element().read_all(&data(&program, 0))), values);
        assert!(print(&program)[1].ends_with(&format!("{name}, {{2}}, {{1}}")), "{:?}", print(&program));
        assert_eq!(export(&program), file);
    }
}

#[test]
fn modules_may_be_shared_unused_or_empty() {
    let choose = |label| running(node(label, "select_module", row(1), json!([]), &["x"]), &["dim_1"]);
    let inner = |label| vec![node(label, "relu", row(1), json!([]), &["x"])];
    let main = vec![parameter("x", row(1)), choose("@1"), choose("@2")];
    let modules =
        [("dim_1", inner("dim_1:@0")), ("main", main), ("unused", inner("unused:@0")), ("empty", vec![])];
    let file = pack(&document(8, &modules));
    let draft = mxr::read(&file).unwrap().draft;
    let modules: Vec<_> =
        draft.modules.iter().map(|it| (&*it.name, it.instructions.clone(), it.owner)).collect();
    let owner = Some(InstructionId(1));
    assert_eq!(
        modules,
        [("main", 0..3, None), ("dim_1", 3..4, owner), ("unused", 4..5, None), ("empty", 5..5, None)]
    );
    assert_eq!(export(&open(&file)), file);
}

#[test]
fn a_later_version_is_tried_with_a_notice() {
    let opened = mxr::read(&file(9, vec![parameter("x", row(1))])).unwrap();
    assert_eq!(opened.draft.instructions.len(), 1);
    assert!(matches!(&opened.notices[..], [notice] if notice.contains("version 9")));
    for version in [4, 9] {
        let error = mxr::read(&file(version, vec![json!({ "label": "x" })])).unwrap_err();
        assert!(
            matches!(&error, mxray_format::Error::Unsupported(why) if why.contains(&format!("version {version}")))
        );
    }
}

#[test]
fn names_that_are_not_utf8_stay_distinct() {
    let mut relu = node("@1", "relu", row(1), json!([]), &["x"]);
    relu["debug_symbols"] = json!([raw(b"\xa2a\xfe"), raw(b"\xa2a\xff")]);
    let file = file(8, vec![parameter("x", row(1)), relu]);
    assert!(print(&open(&file))[2].ends_with(r"# a\xfe, a\xff"));
    assert_eq!(export(&open(&file)), file);
}
