//! Narrow types, and weights that stay packed.

use crate::{kernels::floats, models::load, onnx::*, support::*};
use mxray_format::model::{Array, Element, TensorType};
use serde_json::json;

/// A weight of this many rows and columns is too large to be decoded while compiling.
const SIDE: usize = 512;
const SQUARE: [u64; 2] = [SIDE as u64; 2];

fn input(scratch: &Scratch, name: &str, array: Array) -> String {
    let path = scratch.path(&format!("{name}.npy"));
    mxray_runtime::npy::write(&array, path.as_ref()).unwrap();
    format!("--input={name}={path}")
}

/// Makes `q`, 4-bit codes in halves of `x`, and `e`, its nearest 8-bit floats. `back` decodes `q`.
fn narrow(scratch: &Scratch) -> (String, String) {
    let model = Graph::default()
        .input("x", tensor(F32, &[5]))
        .weight("half", F32, &[], 0.5f32.to_le_bytes())
        .node("q = QuantizeLinear(x, half) output_dtype=22")
        .node("e = Cast(x) to=17")
        .node("back = DequantizeLinear(q, half)")
        .output("q")
        .output("e")
        .output("back")
        .save(scratch);
    (model, input(scratch, "x", floats(&[5], &[-9.0, -1.25, 0.3, 2.75, 1000.0])))
}

const NARROW_OUTPUTS: &str = "\
q i4[5] = [-8, -2, 1, 6, 7]
e f8e4m3fn[5] = [-9, -1.25, 0.3125, 2.75, 448]
back f32[5] = [-4, -1, 0.5, 3, 3.5]
";

#[test]
fn narrow_outputs_are_rounded_saturated_and_written_widened() {
    let scratch = Scratch::new();
    let ((model, x), out) = (narrow(&scratch), scratch.path("out"));
    assert_eq!(mxray(&["run", &model, "--device=host", &x]).ok(), NARROW_OUTPUTS);
    mxray(&["run", &model, "--device=host", &x, "--output-dir", &out]).ok();
    let [q, e] = [0, 1].map(|index| load(&format!("{out}/{index}.npy")));
    assert_eq!(q, (TensorType::new(Element::I8, [5]), vec![-8.0, -2.0, 1.0, 6.0, 7.0]));
    assert_eq!(e, (TensorType::new(Element::F32, [5]), vec![-9.0, -1.25, 0.3125, 2.75, 448.0]));
}

#[test]
fn the_text_of_a_narrow_program_compiles_again() {
    let scratch = Scratch::new();
    let (model, x) = narrow(&scratch);
    let text = mxray(&["dump", &model]).ok();
    assert!(text.contains("i4[5]") && text.contains("f8e4m3fn[5]"), "{text}");
    let file = compiled(&scratch, "p", &scratch.write("p.txt", text), &["--arch=host", "--arch=gfx942"]);
    assert_eq!(mxray(&["run", &file, "--device=host", &x]).ok(), NARROW_OUTPUTS);
}

#[test]
fn the_debugger_slices_elements_that_share_a_byte() {
    let scratch = Scratch::new();
    let (model, x) = narrow(&scratch);
    let script = ["-x", "run", "-x", "print q[1:4]", "-x", "print e[2:]"];
    let printed = mxray(&[&["debug", &model, "--device=host", &x], &script[..]].concat()).ok();
    assert!(printed.contains("q[1:4] i4[3] = [-2, 1, 6]\n"), "{printed}");
    assert!(printed.contains("e[2:] f8e4m3fn[3] = [0.3125, 2.75, 448]\n"), "{printed}");
}

#[test]
fn the_statistics_of_a_narrow_constant_leave_out_the_rest_of_its_last_byte() {
    let scratch = Scratch::new();
    // -3, -8 and -1.
    let model = Graph::default().weight("w", I4, &[3], [0x8d, 0x0f]).output("w").save(&scratch);
    let told = mxray(&["trace", &model, "--instruction=0"]).ok();
    assert!(told.contains("i4[3]") && told.contains("min -8, max -1, mean -4,"), "{told}");
    assert!(mxray(&["dump", &model]).ok().contains("constant [-3, -8, -1] : i4[3]"));
}

#[test]
fn a_narrow_input_takes_a_wider_array_of_its_own_values() {
    let scratch = Scratch::new();
    let model = Graph::default()
        .input("q", tensor(I4, &[3]))
        .input("e", tensor(F8E4M3FN, &[3]))
        .node("a = Cast(q) to=1")
        .node("b = Cast(e) to=1")
        .node("y = Add(a, b)")
        .output("y")
        .save(&scratch);
    let run = |q: [i8; 3], e: [f32; 3]| {
        let q = Array::new(TensorType::new(Element::I8, [3]), q.map(|code| code as u8).to_vec());
        mxray(&[
            "run",
            &model,
            "--device=host",
            &input(&scratch, "q", q),
            &input(&scratch, "e", floats(&[3], &e)),
        ])
    };
    assert_eq!(run([-8, 7, -1], [0.5, 448.0, -0.125]).ok(), "y f32[3] = [-7.5, 455, -1.125]\n");
    run([8, 0, 0], [0.0; 3]).fails(3, "input q holds 8, which is no i4");
    run([0; 3], [17.0; 3]).fails(3, "input e holds 17, which is no f8e4m3fn");
}

/// From -8 to 7, in no short period.
fn code(row: usize, column: usize) -> i8 {
    ((row * 7 + column * 3 + row * column / 5) % 16) as i8 - 8
}

fn codes() -> Vec<u8> {
    (0..SIDE * SIDE).map(|at| code(at / SIDE, at % SIDE) as u8).collect()
}

/// Checks that the node `/y` multiplies a row by `weight`, which takes `bytes` and is never stored wider. All the
/// numbers are exact in `f32`. Gives the program's path.
#[track_caller]
fn assert_packed_product(
    scratch: &Scratch,
    graph: Graph,
    bytes: usize,
    weight: impl Fn(usize, usize) -> f64,
    x: Array,
) -> String {
    let file = compiled(scratch, "p", &graph.output("y").save(scratch), &["--arch=host", "--arch=gfx942"]);
    let info = &mxray(&["info", &file, "--json"]).json_lines()[0];
    assert_eq!(info["dispatches"], 1);
    assert!(info["scratch_bytes"].as_u64().unwrap() <= 4 * SIDE as u64, "{info}");
    assert!(info["bytes"].as_u64().unwrap() < bytes as u64 * 3 / 2, "{info}");
    let (row, out) = (crate::models::numbers(&x), scratch.path("out"));
    mxray(&["run", &file, "--device=host", &input(scratch, "x", x), "--output-dir", &out]).ok();
    let expected = (0..SIDE).map(|column| (0..SIDE).map(|at| row[at] * weight(at, column)).sum());
    assert_eq!(load(&format!("{out}/0.npy")).1, Vec::<f64>::from_iter(expected));
    file
}

fn small_floats() -> Array {
    floats(&[1, SIDE], &Vec::from_iter((0..SIDE).map(|at| (at % 5) as f32 - 1.0)))
}

#[test]
fn a_product_decodes_8_bit_weights_as_it_loads_them() {
    let scratch = Scratch::new();
    let graph = Graph::default()
        .input("x", tensor(F32, &[1, SIDE as u64]))
        .weight("codes", I8, &SQUARE, codes())
        .weight("scale", F32, &[], 0.25f32.to_le_bytes())
        .weight("zero", I8, &[], [3])
        .node("w = DequantizeLinear(codes, scale, zero)")
        .node("y = MatMul(x, w)");
    let weight = |row, column| f64::from(code(row, column) - 3) / 4.0;
    let file = assert_packed_product(&scratch, graph, SIDE * SIDE, weight, small_floats());
    assert_eq!(
        column(&mxray(&["dump", &file, "--nodes", "--json"]).json_lines(), "fate"),
        json!(["kernel", "kernel"])
    );
    let machine = mxray(&["dump", &file, "--isa", "--json"]).json_lines();
    let converts = machine.iter().filter(|row| row["asm"].as_str().unwrap().starts_with("v_cvt_f32_i"));
    let mut named: Vec<_> = converts.map(|row| &row["symbols"]).collect();
    named.dedup();
    assert_eq!(named, [&json!(["/w"])]);
}

#[test]
fn a_product_decodes_blocks_of_4_bit_weights_as_it_loads_them() {
    let scratch = Scratch::new();
    let scale = |block: usize, column: usize| [0.5f32, 1.0, 2.0][(block + column) % 3];
    let scales = Vec::from_iter((0..4 * SIDE).flat_map(|at| scale(at / SIDE, at % SIDE).to_le_bytes()));
    let nibbles = Vec::from_iter(codes().chunks(2).map(|pair| pair[0] & 15 | pair[1] << 4));
    let graph = Graph::default()
        .input("x", tensor(F32, &[1, SIDE as u64]))
        .weight("codes", I4, &SQUARE, nibbles)
        .weight("scales", F32, &[4, SIDE as u64], scales)
        .node("w = DequantizeLinear(codes, scales) axis=0 block_size=128")
        .node("y = MatMul(x, w)");
    let weight = |row, column| f64::from(f32::from(code(row, column)) * scale(row / 128, column));
    let file = assert_packed_product(&scratch, graph, SIDE * SIDE / 2, weight, small_floats());
    assert!(mxray(&["dump", &file]).ok().contains("i4[512,512]"));
}

#[test]
fn an_integer_product_widens_neither_operand_in_memory() {
    let scratch = Scratch::new();
    let graph = Graph::default()
        .input("x", tensor(U8, &[1, SIDE as u64]))
        .weight("codes", I8, &SQUARE, codes())
        .weight("none", U8, &[], [0])
        .weight("zero", I8, &[], [3])
        .node("y = MatMulInteger(x, codes, none, zero)");
    let x = Array::new(
        TensorType::new(Element::U8, [1, SIDE as u64]),
        Vec::from_iter((0..SIDE).map(|at| at as u8)),
    );
    assert_packed_product(&scratch, graph, SIDE * SIDE, |row, column| f64::from(code(row, column) - 3), x);
}
