mod files;
mod formats;
mod matching;
mod samples;
mod why;

use super::{handmade::*, *};
use serde_json::json;

/// A launch in a made-up trace. Its time tells which dispatch it is.
type Launch = (Printed, u64);

const HEADER: &str = "Kind,Agent_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,\
                      Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z";

fn one_run(name: &str) -> Vec<Launch> {
    printed_dispatches(name).into_iter().zip((1000..).step_by(1000)).collect()
}

fn foreign(kernel: &str, time: u64) -> Launch {
    (
        Printed { label: String::new(), kernel: kernel.into(), grid: 64, workgroup: 64, symbols: Vec::new() },
        time,
    )
}

/// As rocprofv3 writes it: not in launch order.
fn rocprofv3(launches: &[Launch]) -> String {
    let row = |(id, (Printed { kernel, grid, workgroup, .. }, time)): (usize, &Launch)| {
        let start = 8_819_330_200_000_000 + id as u64 * 100_000;
        format!(
            "\"KERNEL_DISPATCH\",\"Agent 4\",{id},\"{kernel}\",{start},{},{workgroup},1,1,{grid},1,1\n",
            start + time
        )
    };
    format!("{HEADER}\n{}", launches.iter().enumerate().rev().map(row).collect::<String>())
}

fn profile(file: &str, trace: impl AsRef<[u8]>) -> Value {
    object(&["profile", file, &Scratch::new().write("trace", trace)])
}

/// Each label with its total time.
fn placed(profile: &Value) -> Value {
    items(&profile["instructions"])
        .iter()
        .map(|row| (row["label"].as_str().unwrap(), row["time_ns"].clone()))
        .collect()
}

fn truth(launches: &[Launch]) -> Value {
    let total = |label: &str| {
        launches.iter().filter(|launch| launch.0.label == label).map(|launch| launch.1).sum::<u64>()
    };
    launches
        .iter()
        .map(|launch| &*launch.0.label)
        .filter(|label| !label.is_empty())
        .map(|label| (label, total(label)))
        .collect()
}

#[test]
fn look_alike_kernels_are_told_apart_by_order_and_counted_once() {
    let run = one_run("encoder.gfx942.v8");
    let launches = [&[foreign("void at::fill<float, 4>(int, char)", 77)][..], &run, &run].concat();
    let found = profile(ENCODER, rocprofv3(&launches));
    assert_eq!(placed(&found), truth(&launches));
    let total = 2 * run.iter().map(|launch| launch.1).sum::<u64>();
    assert_eq!(
        json!([sum(&found["nodes"], "time_ns"), found["scopes"][0]["time_ns"], found["time_ns"]]),
        json!([total, total, total + 77])
    );
    assert_eq!(
        found["unmatched"],
        json!([{ "kernel": "void at::fill<float, 4>(int, char)", "candidates": [], "time_ns": 77, "calls": 1 }])
    );

    let scratch = Scratch::new();
    let stacks = mxray(&["profile", ENCODER, &scratch.write("trace", rocprofv3(&launches)), "--folded"]).ok();
    let time = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    assert_eq!(stacks.lines().map(time).sum::<u64>(), total + 77);
    assert!(stacks.contains("\nencoder;layer.1;attention;Softmax;@120 mul_add_reduce_max"), "{stacks}");
}

#[test]
fn a_trace_may_be_cut_filtered_or_miss_a_launch() {
    let run = one_run("encoder.gfx942.v8");
    let three = [&run[..], &run, &run].concat();
    let filtered: Vec<_> =
        three.iter().filter(|launch| launch.0.kernel == "mul_reduce_sum_kernel").cloned().collect();
    for launches in [&three[7..70], &filtered] {
        assert_eq!(placed(&profile(ENCODER, rocprofv3(launches))), truth(launches));
    }
    for missing in 28..56 {
        let launches = [&three[..missing], &three[missing + 1..]].concat();
        let found = profile(ENCODER, rocprofv3(&launches));
        assert!(found["notes"][0].as_str().unwrap().contains("leaves the program's order"));
        assert!(sum(&found["ambiguous"], "calls") <= 1);
        for row in items(&found["instructions"]) {
            let own_time = run.iter().find(|launch| launch.0.label == row["label"]).unwrap().1;
            assert_eq!(row["time_ns"], own_time * row["calls"].as_u64().unwrap(), "without {missing}: {row}");
        }
    }
}

#[test]
fn what_the_trace_cannot_decide_is_reported_and_given_to_no_node() {
    // Both layers launch these, and nothing around them says which this is.
    let middle = profile(ENCODER, rocprofv3(&one_run("encoder.gfx942.v8")[5..8]));
    assert_eq!((items(&middle["nodes"]).len(), sum(&middle["ambiguous"], "calls")), (0, 3));

    let summary = "\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\"\n\"add_kernel\",20,5000,2.5e+02\n\"gather_kernel\",10,700,70\n";
    let found = profile(ENCODER, summary);
    assert_eq!(placed(&found), json!({ "@19": 700 }));
    assert_eq!(
        found["ambiguous"],
        json!([{ "kernel": "add_kernel", "candidates": [45, 107], "time_ns": 5000, "calls": 20 }])
    );
}

#[test]
fn hundreds_of_look_alikes_are_placed_from_the_kernel_after_them() {
    let (scratch, mut program) = (Scratch::new(), Handmade::default());
    let x = program.parameter("x");
    let mut launch = |(kernel, time)| {
        let label = program.kernel(kernel, &[], &[&x], &[]);
        (Printed { label, ..foreign(kernel, 0).0 }, time)
    };
    let run: Vec<Launch> = ["same"; 300].into_iter().chain(["last"]).zip(1..).map(&mut launch).collect();
    assert_eq!(placed(&profile(&program.save(&scratch, "program"), rocprofv3(&run[9..]))), truth(&run[9..]));
}

#[test]
fn launches_follow_branches_and_loops() {
    // The prints list the main module first.
    for (name, order) in
        [("if.gfx942.v8", &[0, 1, 2, 5, 3, 0, 1, 2, 4, 3][..]), ("loop.gfx942.v8", &[0, 2, 3, 2, 3, 1, 0, 1])]
    {
        let launches: Vec<_> = order.iter().map(|&at| one_run(name)[at].clone()).collect();
        let found = profile(&format!("fixtures/mxr/{name}.mxr"), rocprofv3(&launches));
        assert_eq!((placed(&found), &found["notes"]), (truth(&launches), &json!([])));
    }
}

#[test]
fn library_kernels_go_to_the_call_between_their_neighbours() {
    let (scratch, mut program) = (Scratch::new(), Handmade::default());
    let (code, x) = (tanh_code(&scratch), program.parameter("x"));
    let call = |program: &mut Handmade, node| program.add("gpu::gemm", json!({}), &[&x, &x], &[node]);
    call(&mut program, "leading");
    program.kernel("a", &code, &[&x], &["a"]);
    call(&mut program, "split");
    program.kernel("b", &code, &[&x], &["b"]);
    call(&mut program, "query");
    call(&mut program, "key");
    program.kernel("c", &code, &[&x], &["c"]);
    let names =
        ["Cijk_0", "a", "Cijk_1", "__amd_rocclr_fillBuffer", "Cijk_PostGSU", "b", "Cijk_2", "Cijk_2", "c"];
    let run: Vec<_> = names.into_iter().zip(0..).map(|(name, at)| foreign(name, 1 << at)).collect();
    let found = profile(&program.save(&scratch, "program"), rocprofv3(&[&run[..], &run].concat()));
    let times: Value = items(&found["nodes"])
        .iter()
        .map(|node| (node["symbol"].as_str().unwrap(), node["time_ns"].as_u64().unwrap() / 2))
        .collect();
    assert_eq!(
        times,
        json!({ "leading": 1, "a": 2, "split": 4 + 16, "b": 32, "query": 64, "key": 128, "c": 256 })
    );
}

#[test]
fn every_layout_and_spreadsheet_gives_the_same_answer() {
    let run = one_run("encoder.gfx942.v8");
    let plain = rocprofv3(&run);
    let row = |(id, (line, time)): (usize, &Launch)| {
        format!(
            "{id},\"{} [clone .kd]\",0,{},{},{time}\n",
            line.kernel,
            line.grid.next_multiple_of(line.workgroup),
            line.workgroup
        )
    };
    let legacy = format!(
        "Index,KernelName,gpu-id,grd,wgr,DurationNs\n{}",
        run.iter().enumerate().map(row).collect::<String>()
    );
    let reversed: String =
        plain.lines().map(|line| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n").collect();
    let utf16 =
        format!("\u{feff}{}", plain.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        legacy,
        reversed,
        format!(
            "\u{feff}sep=;\r\nMy trace;;\r\n\r\n{};;;\r\n",
            plain.replace(',', ";").replace('\n', "\r\n")
        ),
        plain
            .replace(HEADER, &HEADER.to_uppercase().replace('_', " "))
            .replace("8819330200", "8 819 330 200 "),
        plain.replace("Dispatch_Id", "Unknown"),
    ];
    for trace in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(placed(&profile(ENCODER, trace)), truth(&run));
    }
}

#[test]
fn perf_text_adds_up_to_its_own_summary() {
    let found = object(&["profile", "fixtures/mxr/encoder.ref.v8.mxr", "fixtures/mxr/encoder.ref.perf.txt"]);
    // Total instructions time: 3.18539ms, and ref::softmax: 0.205464ms / 2
    assert!(sum(&found["instructions"], "time_ns").abs_diff(3_185_390) < 50);
    let softmaxes =
        items(&found["nodes"]).iter().filter(|node| node["symbol"].as_str().unwrap().ends_with("Softmax"));
    assert!(sum(&softmaxes.cloned().collect(), "time_ns").abs_diff(205_464) < 2);
}

#[test]
fn a_branch_in_perf_text_does_not_count_its_kernels_twice() {
    let print = std::fs::read_to_string(fixture("mxr/if.gfx942.v8.txt")).unwrap();
    let timed = print.lines().filter(|line| line.contains("code_object") || line.contains("= if("));
    let trace: String = timed.map(|line| format!("{line}: 1.5e-03ms, 15%\n")).collect();
    let found = profile("fixtures/mxr/if.gfx942.v8.mxr", print + &trace);
    assert_eq!((sum(&found["instructions"], "calls"), &found["time_ns"]), (6, &json!(6 * 1500)));
}

#[test]
fn our_own_run_is_read_and_a_product_outweighs_its_epilogue() {
    let scratch = Scratch::new();
    let (file, trace) = (compiled(&scratch, "cnn", CNN, &["--arch=host"]), scratch.path("trace"));
    mxray(&[
        "run",
        &file,
        "--input=image=fixtures/models/cnn.input.image.npy",
        "--repeat=3",
        "--profile",
        &trace,
    ])
    .ok();
    let found = object(&["profile", &file, &trace]);
    assert_eq!(sum(&found["nodes"], "time_ns"), found["time_ns"]);
    assert!(items(&found["instructions"]).iter().all(|row| row["calls"] == 3));
    // Each result of the Conv takes 3 × 3 × 3 multiplications, and one comparison in the Relu.
    let time = |symbol| {
        items(&found["nodes"]).iter().find(|node| node["symbol"] == symbol).unwrap()["time_ns"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(time("/conv1/Conv") / time("/relu/Relu"), 27);
}

#[test]
fn a_trace_that_cannot_be_used_says_why() {
    let scratch = Scratch::new();
    let refused = |trace: &str, status, words| {
        mxray(&["profile", ENCODER, &scratch.write("trace", trace)]).fails(status, words)
    };
    refused("", 3, "empty");
    refused("SQLite format 3\0", 3, "database");
    refused("Sample_Timestamp,Exec_Mask,Dispatch_Id,Instruction\n1,1,1,s_nop\n", 3, "PC samples");
    refused(HEADER, 3, "no launches");
    refused(
        &format!("title\n{HEADER}\nK,1,1,add_kernel,8.81933E+15,8.81933E+15,1,1,1,1,1,1\n"),
        3,
        "line 3: End_Timestamp is `8.81933E+15`, which has lost digits",
    );
    refused(&format!("{HEADER}\nK,1,1,add_kernel,100,2"), 3, "cut short");
    refused(&format!("{HEADER}\nK,1,1,add_kernel,100,90,1,1,1,1,1,1"), 3, "ends before it starts");
    refused(&rocprofv3(&[foreign("other", 1)]), 1, "nothing in the trace is in this program");
    refused(&rocprofv3(&[foreign("add_kernel", 1)]), 1, "another build");
}
