//! Dispatches, branches, loops and replays, and what can be read between them.

use crate::support::*;
use mxray_format::{
    Bytes,
    model::{Array, Blob, Element, InstructionId, Value},
};
use mxray_runtime::run::{Options, Reading, Run, Stop};

/// Fibonacci's pair, `(a, b) = (b, a + b)`, with each `a` stacked. The next `b` is copied first.
fn fibonacci(stacked: u64) -> String {
    format!(
        "%trips = parameter : i64[]
         %go = parameter : bool[]
         %zero = constant [0] : f32[1]
         %one = constant [1] : f32[1]
         %b, %a, %all = loop %trips, %go, %one, %zero carried=2 : f32[1] at 20, f32[1] at 16, f32[{stacked},1] at 32
         module round {{
           %i = parameter : i64[] at 0
           %go = parameter : bool[] at 8
           %b = parameter : f32[1] at 16
           %a = parameter : f32[1] at 20
           {}
           return %go, %sum, %b, %a
         }}
         return %a, %b, %all",
        dispatch("%sum = add %a, %b", 1, 24)
    )
}

fn loop_inputs(trips: i64, go: bool) -> [Array; 2] {
    [scalar(Element::I64, trips), scalar(Element::BOOL, go.into())]
}

fn read(running: &mut Run, instruction: u32) -> Option<Vec<f64>> {
    match running.read(Value { instruction: InstructionId(instruction), result: 0 }).unwrap() {
        Reading::Ready(array) => Some(elements(&array)),
        _ => None,
    }
}

fn keeping_values() -> Options {
    with(|options| options.keep_values = true)
}

#[test]
fn every_workgroup_runs_once_however_threads_share_them() {
    for count in [0, 1, 2, 25, 1000] {
        let x: Vec<_> = (0..count).map(|at| at as f32).collect();
        let source =
            format!("%x = parameter : f32[{count}]\n{}\nreturn %y", dispatch("%y = add %x, %x", count, 0));
        let doubled: Vec<_> = (0..count).map(|at| 2.0 * at as f64).collect();
        assert_eq!(run(&source, &[floats(&x)]).unwrap(), [doubled]);
    }
}

#[test]
fn a_constant_at_an_odd_address_is_moved() {
    let mut builder =
        builder(&format!("%w = constant [0] : f32[1]\n{}\nreturn %y, %w", dispatch("%y = add %w, %w", 1, 0)));
    builder.blobs_mut()[0] = Blob::new(Bytes::from([&[0][..], &4f32.to_le_bytes()].concat()).slice(1..));
    let outputs = load(builder, &[], Options::default()).unwrap().outputs().unwrap();
    assert_eq!(outputs, [floats(&[8.0]), floats(&[4.0])]);
}

#[test]
fn a_branch_runs_one_module_and_copies_what_it_returns() {
    let source = format!(
        "%c = parameter : bool[]
         %x = parameter : f32[2]
         %y = if %c, %x : f32[2] at 0
         module doubled {{
           %x = parameter : f32[2]
           {}
           return %twice
         }}
         module same {{
           %x = parameter : f32[2]
           return %x
         }}
         return %y",
        dispatch("%twice = add %x, %x", 2, 4)
    );
    let result = |condition| run(&source, &[scalar(Element::BOOL, condition), floats(&[1.0, 2.0])]).unwrap();
    assert_eq!(result(1), [[2.0, 4.0]]);
    assert_eq!(result(0), [[1.0, 2.0]]);
}

#[test]
fn a_loop_carries_its_values_all_at_once() {
    let outputs = run(&fibonacci(6), &loop_inputs(6, true)).unwrap();
    assert_eq!(outputs, [&[8.0][..], &[13.0], &[0.0, 1.0, 1.0, 2.0, 3.0, 5.0]]);
    for inputs in [loop_inputs(0, true), loop_inputs(-1, true), loop_inputs(6, false)] {
        assert_eq!(run(&fibonacci(0), &inputs).unwrap(), [&[0.0][..], &[1.0], &[]]);
    }
}

#[test]
fn a_loop_must_fill_its_stacks_exactly() {
    let error = |trips| run(&fibonacci(3), &loop_inputs(trips, true)).unwrap_err().to_string();
    assert!(error(2).contains("3 iterations, but ended after 2"), "{}", error(2));
    assert!(error(i64::MAX).contains("3 iterations, but would run longer"));
}

#[test]
fn nothing_of_an_earlier_iteration_is_shown() {
    let (result, a, sum) = (4, 9, 10);
    let mut running = load(builder(&fibonacci(4)), &loop_inputs(4, true), keeping_values()).unwrap();
    for (iteration, expected) in (0..).zip([0.0, 1.0, 1.0, 2.0]) {
        assert!(matches!(running.resume(|_| true).unwrap(), Stop::Before(id) if id.0 == sum));
        assert_eq!(running.iterations(), [(InstructionId(result), iteration)]);
        assert_eq!([result, a, sum].map(|id| read(&mut running, id)), [None, Some(vec![expected]), None]);
    }
    assert!(matches!(running.resume(|_| true).unwrap(), Stop::Finished));
    assert_eq!([result, a, sum].map(|id| read(&mut running, id)), [Some(vec![5.0]), None, Some(vec![5.0])]);
    assert_eq!(running.iterations(), []);
}

#[test]
fn a_value_outlives_the_reuse_of_its_scratch() {
    let steps = [("%a = add %x, %x", 0), ("%b = add %a, %a", 4), ("%c = add %b, %b", 0)];
    let steps = steps.map(|(assignment, scratch)| dispatch(assignment, 1, scratch)).join("\n");
    let source = format!("%x = parameter : f32[1]\n{steps}\nreturn %c");
    let mut running = load(builder(&source), &[floats(&[1.0])], keeping_values()).unwrap();
    running.outputs().unwrap();
    assert_eq!([1, 2, 3].map(|id| read(&mut running, id).unwrap()), [[2.0], [4.0], [8.0]]);
    running.restart().unwrap();
    assert_eq!([0, 1].map(|id| read(&mut running, id)), [Some(vec![1.0]), None]);
}

#[test]
fn feeds_happen_all_at_once_between_replays() {
    let source = format!(
        "%b = parameter : f32[1]\n%a = parameter : f32[1]\n{}\nreturn %sum, %b",
        dispatch("%sum = add %a, %b", 1, 0)
    );
    let feeds = vec![("sum".into(), "b".into()), ("b".into(), "a".into())];
    let options = with(|options| (options.replays, options.feeds) = (6.try_into().unwrap(), feeds));
    let mut running = load(builder(&source), &[floats(&[1.0]), floats(&[0.0])], options).unwrap();
    for _ in 0..2 {
        assert_eq!(running.outputs().unwrap(), [floats(&[13.0]), floats(&[8.0])]);
        running.restart().unwrap();
    }
}
