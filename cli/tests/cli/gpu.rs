//! The fixture models on this machine's first GPU: `cargo test -p mxray gpu:: -- --ignored`.

use crate::{debug, models::*, support::*};

fn assert_all_match(flags: &[&str]) {
    let scratch = Scratch::new();
    for name in ALL {
        let folder = scratch.path(name);
        finish(
            with_inputs(name, &["run", &model(name), "--device", "hip", "--output-dir", &folder]).args(flags),
        )
        .ok();
        assert_matches_reference(name, &folder);
    }
}

#[test]
#[ignore = "needs a HIP device"]
fn fused_kernels_match_onnx_runtime() {
    assert_all_match(&[]);
}

#[test]
#[ignore = "needs a HIP device"]
fn unfused_kernels_match_onnx_runtime() {
    assert_all_match(&["--no-fuse"]);
}

#[test]
#[ignore = "needs a HIP device"]
fn replayed_graphs_match_onnx_runtime() {
    assert_all_match(&["--graph", "--repeat", "2"]);
}

#[test]
#[ignore = "needs a HIP device"]
fn breakpoints_hit_on_every_replay_of_a_graph() {
    let debug = with_inputs("counter", &["debug", &model("counter"), "--no-fuse", "--device", "hip"]);
    debug::assert_breakpoints_hit_on_every_replay(debug);
}

#[test]
#[ignore = "needs a HIP device"]
fn each_dispatch_is_timed() {
    let scratch = Scratch::new();
    let trace = scratch.path("trace.csv");
    let flags = ["run", &model("counter"), "--no-fuse", "--device", "hip", "--profile", &trace];
    assert_eq!(finish(with_inputs("counter", &flags).args(THREE_REPLAYS)).ok(), "next_state f32[1] = [39]\n");
    assert_eq!(std::fs::read_to_string(trace).unwrap().lines().count(), 1 + 2 * 3);
}
