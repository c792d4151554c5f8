//! PC samples and thread traces. The encoder's layers share kernels, so an address alone names no node.

use super::{files::*, *};

const MODEL: &str = "fixtures/models/encoder.onnx";

/// A run of our own encoder, sampled at the exponential of its second softmax.
struct Sampled {
    scratch: Scratch,
    file: String,
    run: Run,
    /// That kernel's machine instructions, and the exponential among them.
    code: Vec<Value>,
    exponential: Value,
}

fn sampled() -> Sampled {
    let scratch = Scratch::new();
    let file = compiled(&scratch, "encoder", MODEL, &["--arch=gfx942"]);
    let text = mxray(&["dump", &file]).ok();
    let launch = |line: &str| {
        let mut words = line.split_once("  launch ")?.1.split([' ', '=']);
        let (kernel, grid, workgroup) =
            (words.next()?.into(), words.nth(1)?.parse().ok()?, words.nth(1)?.parse().ok()?);
        Some((Printed { label: String::new(), kernel, grid, workgroup, symbols: Vec::new() }, 1000))
    };
    let mut run = Run::of(&Vec::from_iter(text.lines().filter_map(launch)));
    let all = objects(&["dump", &file, "--isa"]);
    let is_meant = |row: &&Value| {
        row["symbols"] == json!(["/encoder/layer.1/attention/Softmax"])
            && row["asm"].as_str().unwrap().starts_with("v_exp_f32")
    };
    let exponential = all.iter().find(is_meant).unwrap().clone();
    let mut sharing = run.records.iter().filter(|record| record.line.kernel == exponential["kernel"]);
    let &Record { id: launch, kernel, .. } = sharing.nth(1).unwrap();
    let sample = |offset, stall| Sample { launch, kernel, offset, stall };
    let offset = exponential["offset"].as_u64().unwrap();
    run.samples =
        vec![sample(offset, Some(3)), sample(0, None), sample(offset, None), sample(offset, Some(3))];
    let code = all.into_iter().filter(|row| row["index"] == exponential["index"]).collect();
    Sampled { scratch, file, run, code, exponential }
}

impl Sampled {
    fn at(&self, offset: u64) -> &Value {
        self.code.iter().find(|row| row["offset"] == offset).unwrap()
    }

    /// An instruction's text and rocprofiler's comment on it, as two cells.
    fn cells(row: &Value) -> (String, String) {
        (
            row["asm"].to_string(),
            format!(
                "/build/encoder.kernel.txt:{}",
                row["line"].as_u64().map_or("?".into(), |line| line.to_string())
            ),
        )
    }

    fn check(&self, found: &Value) {
        let keys = |row: &Value| json!([row["index"], row["offset"], row["symbols"]]);
        let [hottest, prologue] = items(&found["samples"]) else { panic!("{}", found["samples"]) };
        assert_eq!([keys(hottest), keys(prologue)], [keys(&self.exponential), keys(self.at(0))]);
        assert_eq!(
            json!([hottest["count"], prologue["count"], hottest["lines"]]),
            json!([3, 1, self.exponential["body"]])
        );
        assert_eq!(notes(found), "[]");
    }
}

#[test]
fn samples_go_to_the_dispatch_that_ran_and_to_its_own_node() {
    let sampled = sampled();
    let row = |sample: &Sample| {
        let (text, comment) = Sampled::cells(sampled.at(sample.offset));
        format!(
            "9,18446744073709551615,{},{text},{comment},1,{},VALU,{},4\n",
            sample.launch,
            u8::from(sample.stall.is_none()),
            sample.reason()
        )
    };
    let header = "Sample_Timestamp,Exec_Mask,Dispatch_Id,Instruction,Instruction_Comment,Correlation_Id,\
                  Wave_Issued_Instruction,Instruction_Type,Stall_Reason,Wave_Count";
    let table = format!("{header}\n{}", sampled.run.samples.iter().map(row).collect::<String>());
    let joined = together(
        &sampled.file,
        &[("samples.csv", table.as_bytes()), ("trace.csv", sampled.run.kernel_trace().as_bytes())],
    );
    for found in [
        profile(&sampled.file, sampled.run.rocprofv3_json()),
        profile(&sampled.file, sampled.run.rocpd(3, 1)),
        joined,
    ] {
        sampled.check(&found);
        assert_eq!(
            json!([found["samples"][0]["issued"], found["samples"][0]["stalls"]]),
            json!([1, { "waitcnt": 2 }])
        );
        let node = items(&found["nodes"]).iter().find(|node| node["samples"] != 0).unwrap();
        assert_eq!(
            json!([node["symbol"], node["samples"]]),
            json!(["/encoder/layer.1/attention/Softmax", 3])
        );
    }
}

#[test]
fn without_its_launch_a_sample_in_a_shared_kernel_is_ambiguous() {
    let mut sampled = sampled();
    sampled.run.samples.iter_mut().for_each(|sample| sample.launch = 0);
    let found = profile(&sampled.file, sampled.run.rocprofv3_json());
    assert_eq!(
        json!([found["samples"], found["sample_count"], found["ambiguous_samples"][0]["count"]]),
        json!([[], 4, 4])
    );
    assert_eq!(found["ambiguous_samples"][0]["candidates"][1], sampled.exponential["index"]);
}

#[test]
fn a_thread_trace_is_of_the_launch_in_its_name() {
    let sampled = sampled();
    let row = |row: &Value| {
        let ((text, comment), offset) = (Sampled::cells(row), row["offset"].as_u64().unwrap());
        let hits = sampled.run.samples.iter().filter(|sample| sample.offset == offset).count();
        format!("3,{},{text},{hits},{},{},0,{comment}\n", ENTRY + offset, 40 * hits, 10 * hits)
    };
    let (kernel, rows) =
        (sampled.exponential["kernel"].as_str().unwrap(), sampled.code.iter().map(row).collect::<String>());
    let table = format!(
        "CodeObj,Vaddr,Instruction,Hitcount,Latency,Stall,Idle,Source\n3,{ENTRY},; {kernel},0,0,0,0,\n{rows}"
    );
    let name = format!("stats_ui_output_agent_9_dispatch_{}.csv", sampled.run.samples[0].launch);
    let found = together(
        &sampled.file,
        &[
            (&name, table.as_bytes()),
            ("results.db", &Run { samples: Vec::new(), ..sampled.run.clone() }.rocpd(3, 1)),
        ],
    );
    sampled.check(&found);
    assert_eq!(
        json!([found["samples"][0]["cycles"], found["samples"][0]["stalled_cycles"]]),
        json!([120, 30])
    );

    let text = mxray(&["profile", &sampled.file, &sampled.scratch.write(&name, table)]).ok();
    assert!(text.starts_with("160 cycles (stalled 25%)\n  160  100.0%  ambiguous: in one of @"), "{text}");
}

#[test]
fn a_migraphx_kernels_samples_go_to_all_its_nodes_and_other_code_is_noticed() {
    let mut run = Run::of(&runs(1));
    let Record { id: launch, kernel, line, .. } = run.records[20].clone();
    run.samples = vec![Sample { launch, kernel, offset: 0, stall: None }];
    let found = profile(ENCODER, run.rocprofv3_json());
    let mut symbols: Vec<_> =
        items(&found["samples"][0]["symbols"]).iter().map(|name| name.as_str().unwrap()).collect();
    symbols.sort_unstable();
    assert_eq!(
        json!([found["samples"][0]["label"], symbols, found["notes"]]),
        json!([line.label, line.symbols, []])
    );
    // No instruction starts here.
    run.samples[0].offset = 2;
    assert!(notes(&profile(ENCODER, run.rocprofv3_json())).contains("another build"));
}
