//! `mxray debug`.

use crate::{
    models::{compiled, *},
    support::*,
};
use std::process::Command;

fn scripted(mut debug: Command, script: &[&str]) -> Run {
    finish(debug.args(script.iter().flat_map(|line| ["-x", line])))
}

fn on_host(name: &str, arguments: &[&str], script: &[&str]) -> Run {
    scripted(with_inputs(name, &[&["debug", "--device", "host"], arguments].concat()), script)
}

/// Takes `mxray debug` of the unfused `counter` on any device, and follows it through three replays.
pub fn assert_breakpoints_hit_on_every_replay(mut debug: Command) {
    debug.args(THREE_REPLAYS);
    let round = ["info dispatches", "print state", "continue", "info dispatches", "continue"];
    let script = [
        &["break add_one", "break times_three", "run"][..],
        &round.repeat(3),
        &["print next_state", "info breakpoints"],
    ];
    let printed = scripted(debug, &script.concat()).ok();
    let after = |start| {
        printed.lines().filter_map(|line| line.strip_prefix(start)).map(str::trim).collect::<Vec<_>>()
    };

    assert_eq!(after("nodes"), ["add_one", "times_three"].repeat(3), "{printed}");
    assert_eq!(after("replay"), ["1 of 3", "1 of 3", "2 of 3", "2 of 3", "3 of 3", "3 of 3"]);
    let kernels = after("kernel");
    assert!(
        kernels[0].contains("add") && kernels[1].contains("mul") && kernels == kernels[..2].repeat(3),
        "{printed}"
    );
    assert_eq!(after("state f32[1] ="), ["[0]", "[3]", "[12]"]);
    assert_eq!(after("next_state f32[1] =").last(), Some(&"[39]"));
    assert_eq!(printed.matches("hit 3 times").count(), 2);
}

#[test]
fn breakpoints_hit_on_every_replay() {
    let debug = with_inputs("counter", &["debug", &model("counter"), "--no-fuse", "--device", "host"]);
    assert_breakpoints_hit_on_every_replay(debug);
}

#[test]
fn a_session_in_the_encoder() {
    let script = [
        "break *layer.1/attention*Softmax",
        "print input_ids[0, :10]",
        "print last_hidden_state",
        "run",
        "backtrace",
        "info args",
        "print hidden_states",
        "print hidden_states[0, :2, -5:]",
        "delete 1",
        "step 2",
        "continue",
    ];
    let printed = on_host("encoder", &[&model("encoder")], &script).ok();
    for expected in [
        "input_ids[0, :10] i64[10]",
        "last_hidden_state is not computed",
        "Breakpoint 1: before",
        "Softmax (Softmax)",
        "in forward: ",
        "hidden_states f32[1,16,32]: min -",
        "\n  [1]  ",
        "Stopped: before",
        "The program has finished.\nlast_hidden_state f32[1,16,32]: min",
    ] {
        assert!(printed.contains(expected), "no {expected:?} in {printed}");
    }
}

#[test]
fn a_fused_tensor_is_computed_again_and_a_stored_one_can_be_saved() {
    let scratch = Scratch::new();
    let save = format!("save y '{}'", scratch.path("0.npy"));
    let script = ["print sum", "run", &format!("save sum '{}'", scratch.path("sum.npy")), &save];
    let printed = on_host("add_exp", &[&model("add_exp")], &script).ok();
    assert!(printed.contains("sum is not computed at this point"), "{printed}");
    assert!(printed.contains("Never stored: computed again from the operands of @2"), "{printed}");
    let [a, b] = ["a", "b"].map(|name| load(&fixture(&format!("models/add_exp.input.{name}.npy"))).1);
    let sums = a.iter().zip(&b).map(|(a, b)| f64::from((a + b) as f32));
    assert_eq!(load(&scratch.path("sum.npy")).1, Vec::from_iter(sums));
    assert_matches_reference("add_exp", &scratch.path(""));
}

#[test]
fn a_breakpoint_in_a_loop_hits_on_every_iteration() {
    let script = ["break /body/Add", "break /else_branch/*", "run", "c", "c", "bt", "c", "i b"];
    let printed = on_host("control", &[&model("control")], &script).ok();
    for expected in
        ["Breakpoint 1, iteration 0 of", "loop in main, iteration 2", "hit 3 times", "hit 0 times"]
    {
        assert!(printed.contains(expected), "no {expected:?} in {printed}");
    }
}

#[test]
fn a_script_ends_at_its_first_mistake() {
    let scratch = Scratch::new();
    let program = compiled("counter", &["--arch", "host"], &scratch);
    for (line, status, words) in [
        ("break add_on", 1, "did you mean\n  add_one"),
        ("break state", 1, "state is an input"),
        ("print stat", 1, "did you mean\n  state"),
        ("print state[1]", 2, "axis of 1"),
        ("save next_state unwritten.npy", 1, "not computed"),
        ("save state -", 2, "write ./-"),
        ("delete 1", 1, "no breakpoint 1"),
        ("info", 2, "try info args, info breakpoints"),
        ("break", 2, "usage: break WHERE"),
    ] {
        assert_eq!(on_host("counter", &[&program], &[line, "run"]).fails(status, words).stdout, "");
    }
}

#[test]
fn a_script_may_have_any_line_ends() {
    let scratch = Scratch::new();
    let program = compiled("counter", &["--arch", "host"], &scratch);
    let lines = ["# stop, look and leave", "break add_one", "run", "", "print state", "quit", "help"];
    let expected = on_host("counter", &[&program], &lines).ok();
    assert!(expected.ends_with("state f32[1] = [0]\n"), "{expected}");
    for end in ["\n", "\r\n", "\r"] {
        let script = std::fs::File::open(scratch.write("script", lines.join(end))).unwrap();
        let piped = finish(with_inputs("counter", &["debug", &program, "--device=host"]).stdin(script));
        assert_eq!((piped.stdout, piped.stderr), (expected.clone(), String::new()), "{end:?}");
        assert_eq!(on_host("counter", &[&program], &[&lines.join(end)]).ok(), expected, "{end:?}");
    }
}
