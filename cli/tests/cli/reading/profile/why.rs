//! Totals, estimates, the timeline and two builds side by side.

use super::{files::*, *};

#[test]
fn time_is_totalled_by_operator_and_across_layers() {
    let trace = Scratch::new();
    let found = object(&[
        "profile",
        ENCODER,
        &trace.write("trace", rocprofv3(&runs(1))),
        "--onnx",
        "fixtures/mxr/encoder.onnx",
    ]);
    let time_of = |is_meant: &dyn Fn(&str) -> bool| {
        sum(
            &items(&found["nodes"])
                .iter()
                .filter(|node| is_meant(node["symbol"].as_str().unwrap()))
                .cloned()
                .collect(),
            "time_ns",
        )
    };
    let row = |list: &str, key: &str, name: &str| {
        items(&found[list]).iter().find(|row| row[key] == name).unwrap().clone()
    };
    assert_eq!(
        row("operators", "op_type", "Softmax"),
        json!({ "op_type": "Softmax", "time_ns": time_of(&|name| name.ends_with("Softmax")), "count": 2 })
    );
    assert_eq!(sum(&found["operators"], "time_ns"), found["time_ns"]);
    let attention = row("layers", "path", "/encoder/layer.*/attention");
    assert_eq!(
        json!([attention["time_ns"], attention["count"]]),
        json!([time_of(&|name| name.contains("/attention/")), 2])
    );
}

#[test]
fn work_is_counted_from_shapes_and_set_against_the_traced_gpu() {
    let scratch = Scratch::new();
    let source = "%a = parameter : f16[64,256]\n%b = parameter : f16[256,32]\n%table = parameter : f16[1000,32]\n%ids = parameter : i64[64]\n\
                  %p = dot %a, %b : f16[64,32]\n%rows = gather %table, %ids axis=0 : f16[64,32]\n%y = add %p, %rows : f16[64,32]\nreturn %y\n";
    let file = compiled(&scratch, "program", &scratch.write("source", source), &["--arch=gfx942"]);
    let kernel = objects(&["dump", &file, "--symbols"])
        .iter()
        .find_map(|row| row["kernel"].as_str().map(String::from))
        .unwrap();
    let mut run = Run::of(&[foreign(&kernel, 1000)]);
    run.records[0].line.grid = 0;
    let trace = scratch.write("trace", run.rocprofv3_json());
    let (flop, bytes) = (2 * 64 * 256 * 32 + 64 * 32, 2 * (64 * 256 + 256 * 32 + 2 * 64 * 32) + 8 * 64);
    // AMD's data sheets give 980.6 and 1307.4 TFLOP/s in f16, and 5.3 TB/s.
    for (flags, gpu, peak) in [(&[][..], "MI300A", 980.6e12), (&["--gpu", "mi300x"], "MI300X", 1307.4e12)] {
        let found = object(&[&["profile", &file, &trace], flags].concat());
        let estimate = &found["instructions"][0]["estimate"];
        assert_eq!(json!([found["gpu"], estimate["flop"], estimate["bytes"]]), json!([gpu, flop, bytes]));
        for (key, expected) in
            [("flop_share", flop as f64 / 1e-6 / peak), ("bandwidth_share", bytes as f64 / 1e-6 / 5.3e12)]
        {
            assert!((estimate[key].as_f64().unwrap() / expected - 1.0).abs() < 1e-9, "{key}");
        }
    }
    mxray(&["profile", &file, &trace, "--gpu", "H100"]).fails(2, "MI300X");
}

#[test]
fn the_timeline_has_each_launch_under_its_scopes() {
    let scratch = Scratch::new();
    let (trace, timeline) =
        (scratch.write("trace", Run::of(&runs(2)).kernel_trace()), scratch.path("timeline"));
    mxray(&["profile", ENCODER, &trace, "--chrome", &timeline]).ok();
    let file: Value = serde_json::from_slice(&std::fs::read(&timeline).unwrap()).unwrap();
    let of = |category: &'static str| {
        items(&file["traceEvents"]).iter().filter(move |event| event["cat"] == category)
    };
    let span = |event: &Value| {
        let [start, time] = ["ts", "dur"].map(|key| (event[key].as_f64().unwrap() * 1000.0).round() as u64);
        start..start + time
    };
    let launches = of("kernel")
        .map(|event| (event["args"]["label"].as_str().unwrap().to_owned(), span(event).count() as u64));
    assert_eq!(
        Vec::from_iter(launches),
        Vec::from_iter(runs(2).into_iter().map(|(line, time)| (line.label, time)))
    );
    for (one, other) in of("scope").flat_map(|one| of("scope").map(move |other| (span(one), span(other)))) {
        assert!(
            other.start <= one.start || one.end <= other.start || other.end <= one.end,
            "{one:?} and {other:?} do not nest"
        );
    }
    let softmax = span(of("kernel").find(|event| event["args"]["label"] == "@120").unwrap());
    let around =
        of("scope").filter(|scope| span(scope).start <= softmax.start && softmax.end <= span(scope).end);
    let mut names: Vec<_> =
        around.map(|scope| scope["name"].as_str().unwrap()).filter(|name| !name.contains('/')).collect();
    names.sort_unstable();
    assert_eq!(names, ["attention", "encoder", "layer.1"]);
    mxray(&["profile", ENCODER, &trace, "--chrome", &trace]).fails(2, "would replace");
}

#[test]
fn diff_names_the_node_that_became_slower_however_many_runs_were_traced() {
    let scratch = Scratch::new();
    let mut slower = runs(3);
    slower.iter_mut().filter(|launch| launch.0.kernel == "gather_kernel").for_each(|launch| launch.1 += 700);
    let [before, after] = [("before", runs(1)), ("after", slower)]
        .map(|(name, launches)| scratch.write(name, rocprofv3(&launches)));
    let found = objects(&["diff", ENCODER, ENCODER, "--profile", &before, "--profile", &after]);
    let gather = runs(1).into_iter().find(|launch| launch.0.kernel == "gather_kernel").unwrap();
    let mut subjects: Vec<_> = found.iter().map(|row| row["subject"][0].as_str().unwrap()).collect();
    subjects.sort_unstable();
    assert_eq!(subjects, gather.0.symbols);
    assert!(found.iter().all(|row| row["category"] == "time" && row["property"] == "slower"));
    assert_eq!(sum(&json!(found), "after_ns") - sum(&json!(found), "before_ns"), 700);
    mxray(&["diff", ENCODER, ENCODER, "--profile", &before]).fails(2, "twice");
}
