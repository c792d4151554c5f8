//! What is refused before any kernel runs.

use crate::support::*;
use mxray_format::{Array, DType, Draft, Shape};
use mxray_runtime::Settings;

fn doubling() -> Draft {
    draft(&format!("%x = parameter : f32[2]\n{}\nreturn %y", dispatch("%y = add %x, %x", 2, 0)))
}

#[track_caller]
fn refused(draft: Draft, inputs: &[Array], words: &str) {
    let error = load(draft, inputs, Settings::default()).err().expect("an error").to_string();
    assert!(error.contains(words), "no {words:?} in {error:?}");
}

#[test]
fn a_program_that_would_leave_its_memory_is_refused() {
    type Edit = fn(&mut Draft);
    let edits: [(Edit, _); 8] = [
        (|draft| draft.meta.scratch_bytes = 7, "scratch"),
        (|draft| draft.instructions[1].results[0].scratch = Some(u64::MAX - 3), "scratch"),
        (
            |draft| (draft.meta.scratch_bytes, draft.instructions[1].results[0].scratch) = (99, Some(2)),
            "scratch",
        ),
        (|draft| draft.instructions[3].results[0].shape.dims = vec![3], "about argument 0"),
        (|draft| draft.instructions[5].results[0].shape.dtype = DType::F16, "about argument 2"),
        (|draft| draft.instructions[1].inputs.truncate(1), "has 2 arguments for 3"),
        (|draft| draft.instructions[0].results[0].shape.dims = vec![3], "reads f32[3] from f32[2]"),
        (|draft| draft.meta.scratch_bytes = 1 << 62, "cannot allocate"),
    ];
    for (edit, words) in edits {
        let mut draft = doubling();
        edit(&mut draft);
        refused(draft, &[floats(&[1.0, 2.0])], words);
    }
}

#[test]
fn a_program_that_cannot_run_says_why() {
    let opaque = "%y = opaque op_type=\"NonZero\" : f32[1] at 0 from find\nreturn %y";
    refused(draft(opaque), &[], "node find is opaque, because NonZero is not supported");
    refused(
        draft("%x = constant [1] : f32[1]\n%y = exp %x : f32[1]\nreturn %y"),
        &[],
        "(exp) is not compiled",
    );
    let mut for_gpu = doubling();
    for_gpu.meta.targets = vec!["gfx942".into()];
    refused(for_gpu, &[floats(&[1.0, 2.0])], "no code for host, only for gfx942");
}

#[test]
fn a_wrong_input_names_what_was_expected() {
    refused(doubling(), &[], "missing input x (f32[2])");
    refused(doubling(), &[floats(&[1.0])], "input x must be f32[2], not f32[1]");
    let integers = Array { shape: Shape::new(DType::I32, [2]), ..floats(&[1.0, 2.0]) };
    refused(doubling(), &[integers], "input x must be f32[2], not i32[2]");
}

#[test]
fn an_f32_input_is_rounded_to_bf16() {
    let outputs = run("%x = parameter : bf16[3]\nreturn %x", &[floats(&[257.0, 259.0, -0.5])]).unwrap();
    assert_eq!(outputs, [[256.0, 260.0, -0.5]]);
}
