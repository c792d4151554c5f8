//! What is refused before any kernel runs.

use crate::support::*;
use mxray_format::{
    Category,
    model::{Array, Builder, Element, TensorType},
};
use mxray_runtime::{arrays, run::Options};

fn doubling() -> Builder {
    builder(&format!("%x = parameter : f32[2]\n{}\nreturn %y", dispatch("%y = add %x, %x", 2, 0)))
}

#[track_caller]
fn refused(builder: Builder, inputs: &[Array], words: &str) {
    let error = load(builder, inputs, Options::default()).err().expect("an error").to_string();
    assert!(error.contains(words), "no {words:?} in {error:?}");
}

#[test]
fn a_program_that_would_leave_its_memory_is_refused() {
    type Edit = fn(&mut Builder);
    let edits: [(Edit, _); 8] = [
        (|builder| builder.facts_mut().scratch_bytes = 7, "scratch"),
        (|builder| builder.instructions_mut()[1].results[0].scratch = Some(u64::MAX - 3), "scratch"),
        (
            |builder| {
                (builder.facts_mut().scratch_bytes, builder.instructions_mut()[1].results[0].scratch) =
                    (99, Some(2))
            },
            "scratch",
        ),
        (
            |builder| builder.instructions_mut()[3].results[0].shape = TensorType::new(Element::F32, [3]),
            "about argument 0",
        ),
        (
            |builder| builder.instructions_mut()[5].results[0].shape = TensorType::new(Element::F16, [2]),
            "about argument 2",
        ),
        (|builder| builder.instructions_mut()[1].inputs.truncate(1), "has 2 arguments for 3"),
        (
            |builder| builder.instructions_mut()[0].results[0].shape = TensorType::new(Element::F32, [3]),
            "reads f32[3] from f32[2]",
        ),
        (|builder| builder.facts_mut().scratch_bytes = 1 << 62, "cannot allocate"),
    ];
    for (edit, words) in edits {
        let mut builder = doubling();
        edit(&mut builder);
        refused(builder, &[floats(&[1.0, 2.0])], words);
    }
}

#[test]
fn a_program_that_cannot_run_says_why() {
    let opaque = "%y = opaque op_type=\"NonZero\" : f32[1] at 0 from find\nreturn %y";
    refused(builder(opaque), &[], "node find is opaque, because NonZero is not supported");
    refused(
        builder("%x = constant [1] : f32[1]\n%y = exp %x : f32[1]\nreturn %y"),
        &[],
        "(exp) is not compiled",
    );
    let mut for_gpu = doubling();
    for_gpu.facts_mut().targets = vec!["gfx942".into()];
    refused(for_gpu, &[floats(&[1.0, 2.0])], "no code for host, only for gfx942");
}

#[test]
fn a_narrow_argument_must_have_the_type_of_its_parameter() {
    let sum = dispatch("%y = add %x, %x", 2, 0).replace("%a = parameter : f32", "%a = parameter : i4");
    refused(builder(&format!("%x = constant [1, 2] : f32[2]\n{sum}\nreturn %y")), &[], "about argument 0");
}

#[test]
fn elements_that_share_bytes_are_moved_only_once_widened() {
    let transposed = Array::new(TensorType::new(Element::U4, [2, 2]).with_strides([1, 2]), vec![0x21, 0x43]);
    let error = arrays::packed(&transposed).unwrap_err();
    assert!(
        error.category() == Category::Unsupported && error.to_string().contains("share bytes"),
        "{error}"
    );
    let wide = arrays::packed(&arrays::widened(&transposed)).unwrap();
    assert_eq!(wide, Array::new(TensorType::new(Element::U8, [2, 2]), vec![1, 3, 2, 4]));
}

#[test]
fn a_wrong_input_names_what_was_expected() {
    refused(doubling(), &[], "missing input x (f32[2])");
    refused(doubling(), &[floats(&[1.0])], "input x must be f32[2], not f32[1]");
    let integers = Array::new(TensorType::new(Element::I32, [2]), vec![0; 8]);
    refused(doubling(), &[integers], "input x must be f32[2], not i32[2]");
}

#[test]
fn an_f32_input_is_rounded_to_bf16() {
    let outputs = run("%x = parameter : bf16[3]\nreturn %x", &[floats(&[257.0, 259.0, -0.5])]).unwrap();
    assert_eq!(outputs, [[256.0, 260.0, -0.5]]);
}
