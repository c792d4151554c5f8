//! `mxray run` on the host.

use crate::{
    models::{compiled, *},
    support::*,
};

fn on_host(name: &str, arguments: &[&str]) -> Run {
    finish(&mut with_inputs(name, &[&["run", "--device", "host"], arguments].concat()))
}

#[test]
fn every_fixture_model_matches_onnx_runtime() {
    let scratch = Scratch::new();
    for name in ALL {
        let folder = scratch.path(name);
        assert_eq!(on_host(name, &[&model(name), "--output-dir", &folder]).ok(), "");
        assert_matches_reference(name, &folder);
    }
}

#[test]
fn replays_carry_state_and_each_dispatch_is_timed() {
    let scratch = Scratch::new();
    let (program, trace) =
        (compiled("counter", &["--arch", "host", "--no-fuse"], &scratch), scratch.path("trace.csv"));
    let printed = on_host("counter", &[&[&program, "--profile", &trace][..], &THREE_REPLAYS].concat()).ok();
    assert_eq!(printed, "next_state f32[1] = [39]\n");
    assert_eq!(std::fs::read_to_string(&trace).unwrap().lines().count(), 1 + 2 * 3);
    let profile = mxray(&["profile", &program, &trace]).ok();
    assert!(profile.contains("add_one") && profile.contains("times_three"), "{profile}");
}

#[test]
fn wrong_inputs_and_damaged_files_are_refused() {
    let scratch = Scratch::new();
    let program = compiled("counter", &["--arch", "host"], &scratch);
    let (right, wrong) = (filled(&scratch, "a=b.npy", &[1], 1.0), filled(&scratch, "wrong.npy", &[2], 1.0));
    let out = scratch.path("out");
    let run = |file: &str, flags: &[&str]| {
        mxray(&[&["run", file, "--device", "host", "--output-dir", &out], flags].concat())
    };
    let given = format!("--input=state={right}");

    run(&program, &[]).fails(2, "missing input state (f32[1]); give each with --input");
    run(&program, &[&format!("--input=stat={right}")])
        .fails(2, "no input named stat; the program has state (f32[1])");
    run(&program, &[&given, &given]).fails(2, "given twice");
    run(&program, &[&format!("--input=state={wrong}")]).fails(3, "input state must be f32[1], not f32[2]");
    run(&program, &[&format!("--input=state={program}")]).fails(3, "neither a .npy");
    run(&program, &[&given, "--feed", "state=state"]).fails(2, "no output named state");

    let mut bytes = std::fs::read(&program).unwrap();
    let code = bytes.windows(4).position(|window| window == b"\x7fELF").unwrap();
    bytes[code + 100] ^= 1;
    run(&scratch.write("damaged", bytes), &[&given]).fails(3, "checksum");
    assert!(!std::path::Path::new(&out).exists());

    run(&program, &[&given]).ok();
    assert_eq!(load(&format!("{out}/0.npy")).1, [6.0]);
}

#[test]
fn an_input_may_be_an_onnx_tensor() {
    let scratch = Scratch::new();
    // dims: 1, data_type: FLOAT, raw_data: 2.0
    let input = format!("state={}", scratch.write("state.pb", b"\x08\x01\x10\x01\x4a\x04\0\0\0\x40"));
    let printed = mxray(&["run", &model("counter"), "--device", "host", "--input", &input]).ok();
    assert_eq!(printed, "next_state f32[1] = [9]\n");
}

#[test]
fn a_program_from_migraphx_is_refused() {
    mxray(&["run", &fixture("mxr/mlp.v8.mxr"), "--device", "host"]).fails(4, "from MIGraphX cannot run");
}

#[test]
fn an_overflow_is_traced_to_its_node() {
    let scratch = Scratch::new();
    let large = filled(&scratch, "large.npy", &[4, 64], 50.0);
    let (a, b) = (format!("--input=a={large}"), format!("--input=b={large}"));
    let check = |flags: &[&str]| {
        let run =
            mxray(&[&["run", &model("add_exp"), "--device=host", "--check-finite", &a, &b], flags].concat());
        run.fails(1, "").stdout
    };
    assert!(
        [check(&[]), check(&["--no-fuse"])]
            .iter()
            .all(|it| it.starts_with("exp made infinity from finite inputs"))
    );
    on_host("add_exp", &[&model("add_exp"), "--check-finite"]).ok();
}

#[test]
fn the_first_node_that_diverges_is_named() {
    let scratch = Scratch::new();
    let program = compiled("counter", &["--arch", "host", "--no-fuse"], &scratch);
    scratch.write("index.json", r#"{"next_state": "b.npy", "incremented": "a.npy"}"#);
    let expect = |incremented, next| {
        filled(&scratch, "a.npy", &[1], incremented);
        filled(&scratch, "b.npy", &[1], next);
        on_host("counter", &[&program, "--expect", &scratch.path("")])
    };
    assert!(expect(1.0, 3.0).ok().starts_with("2 of 2 tensors agree"));
    assert!(expect(1.0, 4.0).fails(1, "").stdout.starts_with("times_three is the first to diverge"));
    assert!(expect(2.0, 6.0).fails(1, "").stdout.starts_with("add_one is the first to diverge"));
}
