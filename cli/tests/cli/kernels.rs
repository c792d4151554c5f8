//! What kernels compute, on the host, and that the same bodies compile for every GPU.

use crate::models::numbers;
use crate::support::{Scratch, mxray};
use mxray_format::{
    Program, map_file,
    model::{Array, Element, TensorType},
};
use mxray_runtime::npy;
use std::fmt::Write;

const GPUS: &str = "gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1201";

pub fn floats(dims: &[usize], data: &[f32]) -> Array {
    let dims: Vec<_> = dims.iter().map(|&dim| dim as u64).collect();
    Array::new(TensorType::new(Element::F32, dims), Vec::from_iter(data.iter().flat_map(|x| x.to_le_bytes())))
}

/// Compiles a text for the host and runs it.
fn run_arrays(text: &str, inputs: &[(String, Array)], flags: &[&str]) -> Vec<Array> {
    let scratch = Scratch::new();
    let (source, file, folder) =
        (scratch.write("case.txt", text), scratch.path("case.mxray"), scratch.path("out"));
    mxray(&[&["compile", &source, "--arch", "host", "-o", &file], flags].concat()).ok();
    let save = |(name, array): &(String, Array)| {
        let path = scratch.path(&format!("{name}.npy"));
        npy::write(array, path.as_ref()).unwrap();
        format!("--input={name}={path}")
    };
    let inputs: Vec<_> = inputs.iter().map(save).collect();
    let run = ["run", &file, "--device", "host", "--output-dir", &folder];
    mxray(&run.into_iter().chain(inputs.iter().map(String::as_str)).collect::<Vec<_>>()).ok();
    let files = (0..).map_while(|number| map_file(format!("{folder}/{number}.npy").as_ref()).ok());
    files.map(|file| npy::parse(&file).unwrap()).collect()
}

pub fn run_text(text: &str, inputs: &[(String, Array)], flags: &[&str]) -> Vec<Vec<f64>> {
    let outputs: Vec<_> = run_arrays(text, inputs, flags).iter().map(numbers).collect();
    assert!(!outputs.is_empty());
    outputs
}

/// A program that returns each of these expressions.
fn returning(prelude: &str, expressions: &[String]) -> String {
    let mut text = prelude.to_owned();
    expressions
        .iter()
        .enumerate()
        .for_each(|(at, expression)| writeln!(text, "%r{at} = {expression}").unwrap());
    let results: Vec<_> = (0..expressions.len()).map(|at| format!("%r{at}")).collect();
    text + &format!("return {}\n", results.join(", "))
}

/// Every pair of awkward values of a type, and the primitives whose results are exact.
fn exact_primitives(ty: Element) -> (String, Vec<String>) {
    let bits = ty.bytes() * 8;
    let (values, unary, binary) = match ty {
        Element::BOOL => ("true false".into(), "not", "and or xor min max"),
        _ if ty.is_float() => {
            let values = "0 -0 1 -1 0.5 2.5 -3.5 7 300 -60000 0.0001 inf -inf nan".into();
            (values, "neg abs floor ceil round sqrt", "add sub mul div rem min max")
        }
        _ => {
            let ends = if ty.is_signed() {
                [-1, -7, -1 << (bits - 1), (1 << (bits - 1)) - 1]
            } else {
                [200, 9, 1 << (bits - 1), (1i128 << bits) - 1]
            };
            let values = format!("0 1 2 7 {bits} {}", ends.map(|end| end.to_string()).join(" "));
            (values, "neg abs not", "add sub mul div rem pow min max and or xor shl shr")
        }
    };
    let (list, count) = (values.replace(' ', ", "), values.split(' ').count());
    let pairs = vec![&*list; count].join(", ");
    let prelude = format!(
        "%a = constant [{pairs}] : {ty}[{count},{count}]\n%b = constant [{list}] : {ty}[{count},1]\n"
    );
    let mut expressions: Vec<_> = unary.split(' ').map(|op| format!("{op} %a")).collect();
    expressions.extend(binary.split(' ').chain(["eq", "ne", "lt", "ge"]).map(|op| format!("{op} %a, %b")));
    expressions.extend(
        ["bool", "i8", "u16", "i32", "u64", "f16", "bf16", "f32", "f64"]
            .map(|to| format!("convert %a to={to}")),
    );
    (prelude, expressions)
}

const TYPES: [Element; 9] = [
    Element::BOOL,
    Element::I8,
    Element::U16,
    Element::I64,
    Element::U64,
    Element::F16,
    Element::BF16,
    Element::F32,
    Element::F64,
];

#[test]
fn kernels_and_the_interpreter_agree_on_awkward_values() {
    for ty in TYPES {
        let (prelude, expressions) = exact_primitives(ty);
        let text = returning(&prelude, &expressions);
        let (folded, computed) = (run_arrays(&text, &[], &[]), run_arrays(&text, &[], &["--passes="]));
        assert_eq!((folded.len(), computed.len()), (expressions.len(), expressions.len()));
        for ((folded, computed), expression) in folded.iter().zip(&computed).zip(&expressions) {
            // Printing tells the zeros apart, and makes all NaNs equal.
            let shown = |array: &Array| {
                if array.shape.element().is_float() {
                    format!("{:?}", numbers(array))
                } else {
                    format!("{:?}", array.data)
                }
            };
            assert_eq!(shown(computed), shown(folded), "{expression} on {ty}");
        }
    }
}

#[test]
fn positions_past_32_bits_are_indexed_whole() {
    let text = "%all = iota len=6000000000\n\
                %square = reshape %all dims=[60000,100000]\n\
                %turned = transpose %square perm=[1,0]\n\
                %corner = slice %turned starts=[99999,59998] steps=[-1,1] dims=[2,2]\n\
                return %corner";
    assert_eq!(
        run_text(text, &[], &[]),
        [[5_999_899_999.0, 5_999_999_999.0, 5_999_899_998.0, 5_999_999_998.0]]
    );
}

#[test]
fn a_short_row_repeats_however_it_divides_a_vector() {
    for row in [2, 4, 8, 16] {
        let types = ["f32", "f16", "i8"];
        let mut text = format!("%a = parameter : f32[2,256,{row}]\n%b = parameter : f32[2,1,{row}]\n");
        for ty in types {
            writeln!(text, "%{ty} = convert %b to={ty}\n%wide_{ty} = broadcast %{ty} dims=[2,256,{row}]")
                .unwrap();
        }
        text += "%product = mul %a, %b\nreturn %product, %wide_f32, %wide_f16, %wide_i8";
        let (a, b) = (vec![1.0; 512 * row], Vec::from_iter((0..2 * row).map(|at| at as f32)));
        let inputs = [("a".into(), floats(&[2, 256, row], &a)), ("b".into(), floats(&[2, 1, row], &b))];
        let expected = Vec::from_iter((0..a.len()).map(|at| f64::from(b[at / (256 * row) * row + at % row])));
        assert!(run_text(&text, &inputs, &[]) == vec![expected; 1 + types.len()], "rows of {row}");
    }
}

#[test]
fn a_product_of_narrow_factors_can_stay_unrounded() {
    let text = "%a = constant [2048,1] : f16[1,2]\n%b = constant [1,1] : bf16[2,1]\n\
                %sum = dot %a, %b to=f32\nreturn %sum";
    for flags in [&[][..], &["--passes="]] {
        assert_eq!(run_text(text, &[], flags), [[2049.0]]);
    }
}

#[test]
fn dispatches_that_differ_in_a_number_share_a_kernel() {
    const PARTS: usize = 40;
    let mut prelude = format!("%x = parameter : f32[2,{}]\n", PARTS + 2);
    for at in 0..PARTS {
        let slice = format!("slice %x starts=[0,{}] steps=[1,-2] dims=[2,2]", at + 2);
        writeln!(prelude, "%s{at} = {slice}\n%c{at} = constant {} : f32[]", at + 2).unwrap();
    }
    let text = returning(&prelude, &Vec::from_iter((0..PARTS).map(|at| format!("mul %s{at}, %c{at}"))));
    let x = Vec::from_iter((0..2 * (PARTS + 2)).map(|at| at as f32));
    let expected =
        (0..PARTS).map(|at| [2, 0, PARTS + 4, PARTS + 2].map(|from| ((at + from) * (at + 2)) as f64));
    assert_eq!(run_text(&text, &[("x".into(), floats(&[2, PARTS + 2], &x))], &[]), Vec::from_iter(expected));

    let scratch = Scratch::new();
    let (source, file) = (scratch.write("case.txt", text), scratch.path("case.mxray"));
    mxray(&["compile", &source, "--arch", "gfx942", "-o", &file]).ok();
    assert_eq!(Program::open(&file).unwrap().kernel_count(), 1);
}

#[test]
fn a_slice_at_a_given_place_stays_inside() {
    let text = "%x = constant [0,1,2,3,4,5] : f32[2,3]\n%at = constant [9,-9] : i64[2]\n\
                %part = slice_at %x, %at steps=[1,-1] dims=[1,2]\nreturn %part";
    for flags in [&[][..], &["--passes="]] {
        assert_eq!(run_text(text, &[], flags), [[4.0, 3.0]]);
    }
}

#[test]
fn many_results_spill_no_registers() {
    let chain =
        (0..60).map(|at| if at == 0 { "sub %x, %sum".into() } else { format!("mul %r{}, %x", at - 1) });
    let text =
        returning("%x = parameter : f32[8,512]\n%sum = reduce_sum %x axes=[1]\n", &chain.collect::<Vec<_>>());
    let scratch = Scratch::new();
    let code = mxray(&["dump", &scratch.write("case.txt", text), "--arch", "gfx942", "--isa"]).ok();
    assert!(
        code.contains("global_store") && !code.contains("v_writelane") && !code.contains("scratch_store")
    );
}

type Function = (&'static str, fn(f64) -> f64, f64);

/// Each function with its reference, and the most that it may err in units of the last place.
const FUNCTIONS: [Function; 9] = [
    ("exp", f64::exp, 2.0),
    ("expm1", f64::exp_m1, 5.0),
    ("log", f64::ln, 3.0),
    ("log1p", f64::ln_1p, 5.0),
    ("sin", f64::sin, 2.0),
    ("cos", f64::cos, 2.0),
    ("atan", f64::atan, 5.0),
    ("tanh", f64::tanh, 5.0),
    ("erf", libm::erf, 8.0),
];

/// Numbers of every size that the type has, many of them small, and the special ones.
fn samples(ty: Element, seed: u64) -> (Array, Vec<f64>) {
    let (mut rng, reach) = (fastrand::Rng::with_seed(seed), if ty == Element::F32 { 149.0 } else { 1074.0 });
    let special =
        [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -2.0, -3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let number = |at: usize| match at % 4 {
        0 => special[rng.usize(..special.len())],
        1 => (rng.f64() * 2.0 * reach - reach).exp2() * if rng.bool() { 1.0 } else { -1.0 },
        2 => rng.f64() * 4.0 - 2.0,
        _ => rng.f64() * 24.0 - 12.0,
    };
    let bytes = |x: f64| {
        if ty == Element::F32 { (x as f32).to_le_bytes().to_vec() } else { x.to_le_bytes().to_vec() }
    };
    let array =
        Array::new(TensorType::new(ty, [40_000]), Vec::from_iter((0..40_000).map(number).flat_map(bytes)));
    let values = numbers(&array);
    (array, values)
}

fn ulps(found: f64, exact: f64, ty: Element) -> f64 {
    let (nearest, spacing) = if ty == Element::F32 {
        let nearest = exact as f32;
        (nearest.into(), (nearest.abs().next_up() - nearest.abs()).into())
    } else {
        (exact, exact.abs().next_up() - exact.abs())
    };
    let error = (found - exact).abs() / spacing;
    if found == nearest || (found.is_nan() && exact.is_nan()) {
        0.0
    } else if error.is_nan() {
        f64::INFINITY
    } else {
        error
    }
}

fn maths_program(ty: Element) -> String {
    let calls = FUNCTIONS
        .iter()
        .map(|(name, ..)| format!("{name} %x"))
        .chain(["pow", "rem"].map(|name| format!("{name} %x, %y")));
    returning(
        &format!("%x = parameter : {ty}[40000]\n%y = parameter : {ty}[40000]\n"),
        &calls.collect::<Vec<_>>(),
    )
}

#[test]
fn emitted_functions_are_accurate() {
    for ty in [Element::F32, Element::F64] {
        let ((x_array, xs), (y_array, ys)) = (samples(ty, 1), samples(ty, 2));
        let results = run_text(&maths_program(ty), &[("x".into(), x_array), ("y".into(), y_array)], &[]);
        for ((name, reference, limit), found) in FUNCTIONS.iter().zip(&results) {
            for (&x, &found) in xs.iter().zip(found) {
                let is_refused =
                    ty == Element::F64 && ["sin", "cos"].contains(name) && x.abs() > 2f64.powi(46);
                let error = ulps(found, if is_refused { f64::NAN } else { reference(x) }, ty);
                assert!(error <= *limit, "{ty} {name}({x:e}) = {found:e}, off by {error} ulp");
                if x == 0.0 {
                    assert_eq!(
                        found.is_sign_negative(),
                        reference(x).is_sign_negative(),
                        "{ty} {name}({x:?})"
                    );
                }
            }
        }
        for ((&x, &y), &found) in xs.iter().zip(&ys).zip(&results[FUNCTIONS.len()]) {
            // In `f64` the logarithm's own rounding is multiplied by the exponent.
            let limit = if ty == Element::F32 {
                1.0
            } else {
                4.0 + y.abs().min(64.0) + 4.0 * (y * x.abs().ln()).abs().min(750.0)
            };
            assert!(ulps(found, x.powf(y), ty) <= limit, "{ty} pow({x:e}, {y:e}) = {found:e}");
        }
        for ((&x, &y), &found) in xs.iter().zip(&ys).zip(&results[FUNCTIONS.len() + 1]) {
            assert_eq!(format!("{found:e}"), format!("{:e}", x % y), "{ty} rem({x:e}, {y:e})");
        }
    }
}

#[test]
fn an_unoptimised_select_reads_only_its_own_elements() {
    for ty in [Element::F32, Element::F64] {
        let text = format!(
            "%x = parameter : {ty}[1]\n%y = parameter : {ty}[1]\n%zero = constant 0.0 : {ty}[]\n\
             %is_positive = gt %x, %zero\n%z = select %is_positive, %y, %x\nreturn %z\n"
        );
        let one = |value: f32| {
            let bytes = if ty == Element::F32 {
                value.to_le_bytes().to_vec()
            } else {
                f64::from(value).to_le_bytes().to_vec()
            };
            Array::new(TensorType::new(ty, [1]), bytes)
        };
        assert_eq!(run_text(&text, &[("x".into(), one(2.0)), ("y".into(), one(7.0))], &["-O0"]), [[7.0]]);
    }
}

#[test]
#[ignore = "slow"]
fn every_primitive_compiles_for_every_target() {
    let scratch = Scratch::new();
    let exact = TYPES.map(exact_primitives).map(|(prelude, expressions)| returning(&prelude, &expressions));
    for text in exact.into_iter().chain([Element::F16, Element::F32, Element::F64].map(maths_program)) {
        let (source, file) = (scratch.write("case.txt", text), scratch.path("case.mxray"));
        for level in ["-O0", "-O2"] {
            mxray(&["compile", &source, "--passes=", level, "--arch", GPUS, "-o", &file]).ok();
        }
    }
}
