//! Looking for NaNs, and comparing with references.

use crate::support::*;
use mxray_format::model::{Array, InstructionId, Value};
use mxray_runtime::{
    Cause, References, Result, npy,
    run::{Comparison, Stop, Worst},
};

/// `quotient = x / y` at 2, `ratio = quotient / quotient` at 3, `total = ratio + x` at 4.
fn program() -> String {
    let steps = [
        ("%quotient = divide %x, %y", 0),
        ("%ratio = divide %quotient, %quotient", 8),
        ("%total = add %ratio, %x", 0),
    ];
    let steps = steps.map(|(assignment, scratch)| dispatch(assignment, 2, scratch)).join("\n");
    format!("%x = parameter : f32[2]\n%y = parameter : f32[2]\n{steps}\nreturn %total")
}

/// Each dispatch that is blamed, with its NaNs, its infinities and their cause.
fn blamed(x: f32, y: f32) -> Vec<(u32, u64, u64, Cause)> {
    let options = with(|options| options.check_finite = true);
    let mut running = load(builder(&program()), &[floats(&[1.0, x]), floats(&[1.0, y])], options).unwrap();
    let mut blamed = Vec::new();
    while let Stop::NonFinite(found) = running.resume(|_| false).unwrap() {
        assert_eq!(found.first, [1]);
        blamed.push((found.value.instruction.0, found.nans, found.infinities, found.cause));
    }
    blamed
}

#[test]
fn only_the_dispatch_that_makes_a_value_worse_is_blamed() {
    assert_eq!(blamed(1.0, 2.0), []);
    assert_eq!(blamed(0.0, 2.0), [(3, 1, 0, Cause::FiniteOperands)]);
    assert_eq!(blamed(1.0, 0.0), [(2, 0, 1, Cause::FiniteOperands), (3, 1, 0, Cause::Infinities)]);
    assert_eq!(blamed(f32::INFINITY, 1.0), [(3, 1, 0, Cause::Infinities)]);
    assert_eq!(
        blamed(1.0, f32::NAN),
        [(2, 1, 0, Cause::Given(Value { instruction: InstructionId(1), result: 0 }))]
    );
}

#[test]
fn an_infinite_literal_of_the_model_counts_as_an_operand() {
    let is_blamed = |origin| {
        let literal = format!("%mask = constant -inf : f32[] from {origin}\n%c = add %mask, ");
        let source = format!(
            "%x = parameter : f32[1]\n{}\nreturn %y",
            dispatch("%y = add %x, %x", 1, 0).replace("%c = add ", &literal)
        );
        let options = with(|options| options.check_finite = true);
        let stop =
            load(builder(&source), &[floats(&[f32::MAX])], options).unwrap().resume(|_| false).unwrap();
        matches!(stop, Stop::NonFinite(_))
    };
    assert_eq!(["initializer mask", "inserted pool"].map(is_blamed), [false, true]);
}

fn compare(x: [f32; 2], references: &[(&str, Array)]) -> Result<Comparison> {
    let folder = tempfile::tempdir().unwrap();
    let mut index = serde_json::Map::new();
    for (name, array) in references {
        npy::write(array, &folder.path().join(format!("{name}.npy")))?;
        index.insert((*name).into(), format!("{name}.npy").into());
    }
    std::fs::write(folder.path().join("index.json"), serde_json::to_vec(&index).unwrap()).unwrap();
    let references = References::open(folder.path(), None)?;
    let options = with(|options| options.references = Some(references));
    match load(builder(&program()), &[floats(&x), floats(&[2.0, 2.0])], options)?.resume(|_| false)? {
        Stop::Compared(comparison) => Ok(comparison),
        other => panic!("{other:?}"),
    }
}

#[test]
fn tensors_diverge_in_the_order_of_their_dispatches() {
    let references = [
        ("total", floats(&[9.0])),
        ("quotient", floats(&[600.0, 1.0])),
        ("ratio", floats(&[1.0, 1.0005])),
        ("absent", floats(&[0.0])),
    ];
    let Comparison { compared, skipped, tensors, .. } = compare([1000.0, 2.0], &references).unwrap();
    assert_eq!((compared, skipped), (3, 1));
    assert_eq!(
        Vec::from_iter(tensors.iter().map(|it| (&*it.reference, it.has_strayed()))),
        [("quotient", true), ("ratio", false), ("total", true)]
    );
    assert!(
        matches!(&tensors[0].accumulated.worst, Some(Worst { index, found: 500.0, expected: 600.0, .. }) if index == &[0])
    );
    assert_ne!(tensors[2].shape, tensors[2].reference_shape);
}

#[test]
fn a_nan_agrees_with_a_nan_alone() {
    let has_strayed =
        |ratio| compare([0.0, 2.0], &[("ratio", floats(ratio))]).unwrap().tensors[0].has_strayed();
    assert_eq!(
        [&[f32::NAN, 1.0], &[1.0, 1.0], &[f32::NAN, f32::NAN], &[f32::NAN, f32::INFINITY]]
            .map(|r| has_strayed(r)),
        [false, true, true, true]
    );
}

#[test]
fn references_for_another_model_do_not_pass() {
    let error = compare([1.0, 2.0], &[("absent", floats(&[0.0]))]).unwrap_err();
    assert!(error.to_string().contains("none of the 1 tensors"), "{error}");
}

#[test]
fn a_profile_has_a_row_for_each_run_of_a_dispatch() {
    let folder = tempfile::tempdir().unwrap();
    let options = with(|options| (options.profile, options.replays) = (true, 2.try_into().unwrap()));
    let mut running =
        load(builder(&program()), &[floats(&[1.0, 2.0]), floats(&[3.0, 4.0])], options).unwrap();
    running.outputs().unwrap();
    running.save_profile(&folder.path().join("times")).unwrap();
    let text = std::fs::read_to_string(folder.path().join("times")).unwrap();
    let rows: Vec<_> = text.lines().collect();
    assert_eq!(rows.len(), 1 + 2 * 3);
    assert!(rows[0].starts_with("Kind,Dispatch_Id,Kernel_Name,"), "{text}");
    assert!(rows[1].starts_with("KERNEL_DISPATCH,1,\"divide\",0,"), "{text}");
    assert!(
        rows[6].starts_with("KERNEL_DISPATCH,6,\"add\",") && rows[6].ends_with(",1,1,1,2,1,1,4,2"),
        "{text}"
    );
}
