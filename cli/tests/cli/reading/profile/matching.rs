//! Streams, ids, code objects and tuning.

use super::{files::*, *};

#[test]
fn each_stream_is_matched_on_its_own() {
    // Two sessions take turns, one ahead of the other.
    let (ahead, behind) = (runs(2), runs(2));
    let mut turns: Vec<_> = ahead
        .iter()
        .zip(0..)
        .map(|(one, at)| (2 * at, 1, one))
        .chain(behind.iter().zip(5..).map(|(one, at)| (2 * at + 1, 2, one)))
        .collect();
    turns.sort_by_key(|turn| turn.0);
    let mut run = Run::of(&Vec::from_iter(turns.iter().map(|turn| turn.2.clone())));
    run.records
        .iter_mut()
        .zip(&turns)
        .for_each(|(record, turn)| (record.stream, record.kernel) = (turn.1, record.kernel + 100 * turn.1));
    let texts =
        [run.kernel_trace(), run.results(), run.pytorch(), run.rocprofv3_json()].map(String::into_bytes);
    for file in texts.into_iter().chain([run.rocpd(3, 1), run.rocpd(4, 1), run.rocprof_database()]) {
        let found = profile(ENCODER, file);
        assert_eq!((placed(&found), notes(&found)), (truth(&runs(4)), "[]".into()), "{}", found["source"]);
    }
}

fn times_by_node(found: &Value) -> Value {
    items(&found["nodes"])
        .iter()
        .map(|node| (node["symbol"].as_str().unwrap(), node["time_ns"].clone()))
        .collect()
}

#[test]
fn a_library_call_gets_only_kernels_of_its_stream_and_its_kind() {
    let (scratch, mut program) = (Scratch::new(), Handmade::default());
    let (code, x) = (tanh_code(&scratch), program.parameter("x"));
    program.kernel("a", &code, &[&x], &["a"]);
    program.add("gpu::gemm", json!({}), &[&x, &x], &["gemm"]);
    program.add("hip::copy", json!({}), &[&x, &x], &["copy"]);
    program.kernel("b", &code, &[&x], &["b"]);
    program.add("gpu::gemm", json!({}), &[&x, &x], &["last"]);
    let names = [
        "a",
        "Cijk_0",
        "resize(float*)",
        "void migraphx::version_2::gpu::device::launcher<f>(f)",
        "b",
        "Cijk_1",
        "nms(float*)",
    ];
    let mut run =
        Run::of(&Vec::from_iter(names.into_iter().zip(0..).map(|(name, at)| foreign(name, 1 << at))));
    run.records[2].stream = 2;
    let found = profile(&program.save(&scratch, "program"), run.kernel_trace());
    assert_eq!(times_by_node(&found), json!({ "last": 32, "b": 16, "copy": 8, "gemm": 2, "a": 1 }));
}

#[test]
fn a_code_objects_length_tells_kernels_of_one_name_apart() {
    let (scratch, mut program) = (Scratch::new(), Handmade::default());
    let (short, x) = (tanh_code(&scratch), program.parameter("x"));
    let long = [&short[..], &[0; 64]].concat();
    program.kernel("same", &short, &[&x], &["short"]);
    program.kernel("same", &long, &[&x], &["long"]);
    let (file, mut run) = (program.save(&scratch, "program"), Run::of(&[foreign("same", 5)]));
    assert_eq!(sum(&profile(&file, run.rocpd(3, 1))["ambiguous"], "calls"), 1);
    for (code, node) in [(&short, "short"), (&long, "long")] {
        run.records[0].code = code.len() as u64;
        for trace in [run.rocpd(3, 1), run.rocprofv3_json().into_bytes()] {
            assert_eq!(times_by_node(&profile(&file, trace)), json!({ node: 5 }));
        }
    }
}

#[test]
fn a_kernels_id_places_it_where_order_cannot() {
    // Both layers launch these three, and another stream has a whole run.
    let launches = [runs(1), runs(1)[5..8].to_vec()].concat();
    let mut run = Run::of(&launches);
    run.records[28..].iter_mut().for_each(|record| record.stream = 2);
    assert_eq!(placed(&profile(ENCODER, run.kernel_trace())), truth(&launches));
    assert_eq!(sum(&profile(ENCODER, run.results())["ambiguous"], "calls"), 3);
}

#[test]
fn tuning_before_the_first_run_goes_to_no_node() {
    let candidate = |at: usize, scale: u64| {
        (Printed { label: String::new(), grid: runs(1)[at].0.grid * scale, ..runs(1)[at].0.clone() }, 9)
    };
    let repeated = |list: &[Launch]| [list; 5].concat();
    let tunings = [
        [repeated(&[candidate(4, 1)]), repeated(&[candidate(4, 2)]), repeated(&[candidate(2, 1)])].concat(),
        repeated(&[candidate(0, 1)]),
        repeated(&[candidate(26, 1), candidate(27, 1)]),
        vec![candidate(27, 1)],
    ];
    for (tuning, stream) in tunings.iter().map(|tuning| (tuning, 1)).chain([(&tunings[0], 2)]) {
        let mut run = Run::of(&[tuning.clone(), runs(2)].concat());
        run.records[..tuning.len()].iter_mut().for_each(|record| record.stream = stream);
        let found = profile(ENCODER, run.kernel_trace());
        assert_eq!(placed(&found), truth(&runs(2)));
        assert_eq!(found["tuning"], json!({ "time_ns": 9 * tuning.len(), "calls": tuning.len() }));
        assert_eq!(
            (sum(&found["unmatched"], "calls"), items(&found["notes"]).len()),
            (tuning.len() as u64, 1)
        );
    }
}
