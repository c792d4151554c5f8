use super::*;

const NAME: &str = "encoder.gfx942.v8";

fn number(label: &str) -> u32 {
    label.trim_start_matches('@').parse().unwrap_or(0)
}

#[test]
fn the_instruction_without_a_time_never_finished() {
    let log = evaluation(NAME, "@137", |_| None);
    let found = suspects(ENCODER, &log);
    assert_eq!(json!([column(&found, "label"), found[0]["finding"]]), json!([["@137"], "unfinished"]));
    assert_eq!(found[0]["symbols"], json!(["/encoder/layer.1/attention/output/dense/MatMul"]));

    let without_times: String = log.split_inclusive('\n').filter(|line| !line.starts_with("Time")).collect();
    let with_module = log.replace("instruction: @", "instruction: main:@");
    let cut_short = log[..log.rfind("ymbol_name").unwrap()].to_owned();
    for log in [without_times, with_module, cut_short] {
        assert_eq!(labels(ENCODER, log), json!(["@137"]));
    }
    // Other numbers leave the order to decide.
    let renumbered = examine(ENCODER, log.replace("instruction: @", "instruction: @1"), &["--json"]);
    assert_eq!(column(&renumbered.fails(0, "another label").json_lines(), "label"), json!(["@137"]));
}

#[test]
fn a_branch_s_instruction_comes_before_the_branch() {
    let print = std::fs::read_to_string(fixture("mxr/if.gfx942.v8.txt")).unwrap();
    let inner = print.lines().find(|line| line.starts_with("If_7_else:@2")).unwrap();
    let log = evaluation("if.gfx942.v8", "@14", |_| None) + &format!("Run instruction: {inner}\n");
    let file = "fixtures/mxr/if.gfx942.v8.mxr";
    assert_eq!(labels(file, &log), json!(["If_7_else:@2", "@14"]));
    assert_eq!(
        labels(file, log + "Time: 0.1ms, 0.2ms\nOutput has normal\nTime: 0.3ms, 0.3ms\nOutput has nan\n"),
        json!(["@14"])
    );
}

#[test]
fn the_first_nan_follows_the_first_infinity_and_unwritten_memory_does_not_count() {
    let log = evaluation(NAME, "", |label| match number(label) {
        1 | 120.. => Some("nan, normal"),
        117.. => Some("inf, normal"),
        _ => Some("normal, zero"),
    });
    let found = suspects(ENCODER, log);
    assert_eq!(
        json!([column(&found, "label"), column(&found, "finding")]),
        json!([["@117", "@120"], ["infinity", "nan"]])
    );

    // @10 is a constant.
    let masked = evaluation(NAME, "", |label| {
        Some([(10, "inf"), (59, "nan")].iter().find(|it| it.0 == number(label))?.1)
    });
    assert_eq!(labels(ENCODER, masked), json!(["@59", "@10"]));
    let values = "Time: 1ms, 1ms\nOutput: 1, -nan, 3\n";
    assert_eq!(labels(ENCODER, evaluation(NAME, "@55", |_| Some("normal")) + values), json!(["@55"]));
    // At level 1 that line can only be the application's.
    examine(ENCODER, evaluation(NAME, "@55", |_| None) + values, &[]).fails(1, "MIGRAPHX_TRACE_EVAL=2");
}

#[test]
fn a_sound_run_or_one_of_another_program_has_no_suspect() {
    examine(ENCODER, evaluation(NAME, "", |_| None), &[]).fails(1, "MIGRAPHX_TRACE_EVAL=2");
    examine(ENCODER, evaluation(NAME, "", |_| Some("normal")), &[]).fails(1, "none made a NaN");
    examine(ENCODER, evaluation("cnn.gfx1100.v8", "@36", |_| None), &[])
        .fails(1, "the log is of another program");
}
