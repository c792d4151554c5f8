//! Every tool's file gives the same answer, whole or damaged, alone or with others.

use super::{files::*, *};
use crate::support::gzipped;

#[test]
fn every_format_gives_the_same_times() {
    let run = Run::of(&runs(2));
    let texts = [
        run.kernel_trace(),
        run.results(),
        run.activity(),
        run.pytorch(),
        run.rocprof_json(),
        run.rocprofv3_json(),
    ];
    let files = texts.map(String::into_bytes).into_iter().chain([
        run.rocprof_database(),
        run.rocpd(3, 1),
        run.rocpd(4, 1),
    ]);
    for file in files.flat_map(|file| [gzipped(&file), file]) {
        let found = profile(ENCODER, file);
        assert_eq!((placed(&found), notes(&found)), (truth(&runs(2)), "[]".into()), "{}", found["source"]);
        assert_eq!(
            found["gaps"],
            json!({ "within_runs_ns": 2 * 27 * GAP, "between_runs_ns": GAP }),
            "{}",
            found["source"]
        );
    }
}

#[test]
fn processes_with_the_same_ids_are_kept_apart() {
    assert_eq!(placed(&profile(ENCODER, Run::of(&runs(1)).rocpd(3, 3))), truth(&runs(3)));
    let (first, mut second) = (Run::of(&runs(1)), Run::of(&runs(1)));
    second.records.iter_mut().for_each(|record| record.start += 7);
    let found = together(ENCODER, &[("1.db", &first.rocpd(3, 1)), ("2.db", &second.rocpd(4, 1))]);
    assert_eq!(placed(&found), truth(&runs(2)));
}

#[test]
fn files_of_one_run_count_once() {
    let run = Run::of(&runs(2));
    let summary = "Name,Calls,Duration (Nsec),Average (Nsec)\ngather_kernel,2,6000,3000.0\n";
    assert_eq!(placed(&profile(ENCODER, summary)), json!({ "@19": 6000 }));
    let found = together(
        ENCODER,
        &[
            ("summary.csv", summary.as_bytes()),
            ("trace.csv", run.kernel_trace().as_bytes()),
            ("results.json", run.rocprofv3_json().as_bytes()),
            ("results.db", &run.rocpd(3, 1)),
            ("agent_info.csv", b"Node_Id,Name\n0,gfx942\n"),
        ],
    );
    assert_eq!(placed(&found), truth(&runs(2)));
    assert!(
        notes(&found).contains("summary.csv: passed over")
            && notes(&found).contains("agent_info.csv: passed over")
    );
}

#[test]
fn counts_are_summed_and_ratios_are_not() {
    let mut run = Run::of(&runs(2));
    let first_run = 1..=28;
    run.readings = (1..=56)
        .flat_map(|id| {
            [(id, 0, 10.0 * id as f64), (id, 1, if first_run.contains(&id) { 50.0 } else { 75.0 })]
        })
        .collect();
    let (trace, counters) = (run.kernel_trace(), run.counter_collection());
    let alone = [
        run.results().into_bytes(),
        run.rocprofv3_json().into_bytes(),
        run.rocpd(3, 1),
        counters.clone().into_bytes(),
    ];
    let both = together(ENCODER, &[("counters.csv", counters.as_bytes()), ("trace.csv", trace.as_bytes())]);
    assert_eq!((placed(&both), &both["calls"]), (truth(&runs(2)), &json!(56)));
    for found in alone.map(|file| profile(ENCODER, file)).into_iter().chain([both]) {
        // The third kernel is launches 3 and 31.
        assert_eq!(
            found["instructions"][2]["counters"],
            json!({ "SQ_WAVES": 340, "L2CacheHit": 62.5 }),
            "{}",
            found["source"]
        );
        let of_nodes =
            |name| items(&found["nodes"]).iter().map(move |node| node["counters"][name].as_f64().unwrap());
        assert!((of_nodes("SQ_WAVES").sum::<f64>() - 15_960.0).abs() < 1e-6);
        assert!(of_nodes("L2CacheHit").all(|ratio| (ratio - 62.5).abs() < 1e-6));
        assert_eq!(column(items(&found["counters"]), "kind"), json!(["count", "ratio"]));
    }
}

#[test]
fn a_file_that_is_cut_short_gives_what_it_has_and_says_so() {
    let run = Run::of(&runs(40));
    let files = [
        run.kernel_trace().into_bytes(),
        run.pytorch().into_bytes(),
        run.rocprofv3_json().into_bytes(),
        run.rocpd(3, 1),
    ];
    for file in files.into_iter().chain([gzipped(run.kernel_trace().as_bytes())]) {
        let found = profile(ENCODER, &file[..file.len() * 3 / 4 + 1]);
        assert!(notes(&found).contains("could not be"), "{}: {}", found["source"], notes(&found));
        assert!((300..40 * 28).contains(&sum(&found["instructions"], "calls")), "{}", found["source"]);
        let own_time = |row: &Value| runs(1).iter().find(|launch| launch.0.label == row["label"]).unwrap().1;
        assert!(
            items(&found["instructions"])
                .iter()
                .all(|row| row["time_ns"] == own_time(row) * row["calls"].as_u64().unwrap())
        );
    }
}

#[test]
fn api_calls_and_other_programs_are_said_to_be_so() {
    let scratch = Scratch::new();
    let refused =
        |trace: &str, words| mxray(&["profile", ENCODER, &scratch.write("trace", trace)]).fails(1, words);
    refused("Name,Calls,TotalDurationNs\nhipMalloc,4,900\nhsa_init,1,70\n", "API calls");
    refused(
        "Domain,Function,Process_Id,Start_Timestamp,End_Timestamp\nHIP_RUNTIME_API,hipMalloc,1,5,9\n",
        "API calls",
    );
    refused(&Run::default().pytorch(), "API calls");
    // Two models have a kernel in common.
    let other = [one_run("cnn.gfx1100.v8"), runs(1)[1..2].to_vec()].concat();
    refused(&Run::of(&other).kernel_trace(), "it is of another");
    refused(&std::fs::read_to_string(fixture("mxr/encoder.ref.perf.txt")).unwrap(), "it is of another");
}

#[test]
fn onnx_runtimes_profile_shows_what_fell_back() {
    let node = |name: &str, op: &str, provider: &str, time: u64| {
        let arguments = json!({ "op_name": op, "provider": format!("{provider}ExecutionProvider") });
        json!({ "cat": "Node", "ph": "X", "name": format!("{name}_kernel_time"), "ts": 5, "dur": time, "args": arguments })
    };
    let (softmax, part) = ("/encoder/layer.0/attention/Softmax", "MGXKernel_graph_main_0");
    let session = json!({ "cat": "Session", "ph": "X", "name": "model_run", "ts": 1, "dur": 99, "args": {} });
    let events = json!([
        session,
        node(softmax, "Softmax", "CPU", 30),
        node(part, part, "MIGraphX", 20),
        node(softmax, "Softmax", "CPU", 40)
    ]);
    let found = profile(ENCODER, events.to_string());
    assert_eq!(column(items(&found["providers"]), "time_ns"), json!([70_000, 20_000]));
    assert_eq!(
        json!([found["nodes"][0]["symbol"], found["nodes"][0]["time_ns"], found["time_ns"]]),
        json!([softmax, 70_000, 90_000])
    );
    let text = mxray(&["profile", ENCODER, &Scratch::new().write("trace", events.to_string())]).ok();
    assert!(text.split_once("Fell back to the CPU").unwrap().1.contains(softmax), "{text}");
}
