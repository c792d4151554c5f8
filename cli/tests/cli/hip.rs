//! The calls that `run` makes to HIP, checked by the test double in `tests/doubles/hip.c`.

use crate::{debug, models::*, support::*};
use std::process::Command;

/// A fixture model compiled for gfx942 and the host, on a machine whose HIP is the double.
struct Machine {
    model: &'static str,
    program: String,
    scratch: Scratch,
}

impl Machine {
    fn new(model: &'static str, flags: &[&str]) -> Self {
        let scratch = Scratch::new();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doubles/hip.c");
        let built = Command::new("cc")
            .args(["-shared", "-fPIC", source, "-ldl", "-o", &scratch.path("hip")])
            .status();
        assert!(built.unwrap().success());
        let program = compiled(model, &[&["--arch", "gfx942", "--arch", "host"], flags].concat(), &scratch);
        mxray(&["extract", &program, "-o", &scratch.path("kernels")]).ok();
        Self { model, program, scratch }
    }

    fn command(&self, verb: &str, flags: &[&str]) -> Command {
        let mut command = with_inputs(self.model, &[&[verb, &self.program], flags].concat());
        command.env("MXRAY_HIP", self.scratch.path("hip"));
        command.env("HIP_DOUBLE_GPUS", "gfx1100,gfx942:sramecc+:xnack-");
        command.env("HIP_DOUBLE_KERNELS", self.scratch.path("kernels"));
        command.env("HIP_DOUBLE_LOG", self.scratch.write("log", ""));
        command
    }

    /// How often the last command called each of these functions. It must have released everything.
    #[track_caller]
    fn calls<const N: usize>(&self, functions: [&str; N]) -> [usize; N] {
        let log = std::fs::read_to_string(self.scratch.path("log")).unwrap();
        assert!(!log.contains("leaked"), "{log}");
        functions.map(|function| log.lines().filter(|line| line.starts_with(function)).count())
    }
}

#[test]
fn a_model_runs_on_the_gpu_that_fits_with_or_without_graphs() {
    let machine = Machine::new("control", &[]);
    for flags in [&[][..], &["--graph"]] {
        let out = Scratch::new();
        let run = finish(machine.command("run", flags).args(["--output-dir", &out.path("")]));
        assert_eq!(
            (run.status, run.stderr.as_str()),
            (
                0,
                "note: running on GPU 1 (Test double, gfx942): the program has no code for GPU 0 (Test double, gfx1100)\n"
            )
        );
        assert_matches_reference("control", &out.path(""));
        let [chosen, replayed] = machine.calls(["hipSetDevice 1", "hipGraphLaunch"]);
        assert_eq!((chosen, replayed > 0), (1, !flags.is_empty()));
    }
}

#[test]
fn a_graph_is_captured_once_and_replayed() {
    let machine = Machine::new("counter", &["--no-fuse"]);
    assert_eq!(finish(&mut machine.command("run", &THREE_REPLAYS)).ok(), "next_state f32[1] = [39]\n");
    let calls = ["hipStreamBeginCapture", "hipModuleLaunchKernel", "hipGraphLaunch", "hipMemcpyAsync 4"];
    assert_eq!(machine.calls(calls), [1, 2, 3, 2]);

    debug::assert_breakpoints_hit_on_every_replay(machine.command("debug", &["--device", "hip"]));
    assert_eq!(machine.calls(calls), [2, 2, 6, 2]);
}

#[test]
fn dispatches_are_timed_by_events_and_launched_as_the_file_says() {
    let machine = Machine::new("add_exp", &[]);
    let trace = machine.scratch.path("trace.csv");
    finish(&mut machine.command("run", &["--profile", &trace, "--repeat", "2"])).ok();
    let trace = std::fs::read_to_string(trace).unwrap();
    let rows: Vec<Vec<_>> = trace.lines().map(|line| line.split(',').collect()).collect();
    let last =
        |column| rows[2][rows[0].iter().position(|&name| name == column).unwrap()].parse::<u64>().unwrap();
    assert_eq!(["Dispatch_Id", "Start_Timestamp", "End_Timestamp"].map(last), [2, 250_000, 500_000]);
    let launch = format!(
        "hipModuleLaunchKernel {} {}",
        last("Grid_Size_X") / last("Workgroup_Size_X"),
        last("Workgroup_Size_X")
    );
    assert_eq!(machine.calls([&launch]), [2]);
}

#[test]
fn without_a_fitting_gpu_the_host_runs_it_or_is_suggested() {
    let machine = Machine::new("counter", &[]);
    for (variable, value, words) in [
        ("MXRAY_HIP", "/nonexistent", "no HIP runtime: MXRAY_HIP: /nonexistent"),
        ("MXRAY_HIP", "libm.so.6", "HIP 6 or later is needed"),
        ("HIP_DOUBLE_GPUS", "", "HIP finds no GPU"),
        ("HIP_DOUBLE_GPUS", "gfx1100", "only for gfx942, host; compile the model with --arch gfx1100"),
    ] {
        let run = |flags| finish(machine.command("run", flags).env(variable, value));
        run(&["--device", "hip"]).fails(4, words).fails(4, "--device host");
        run(&[]).fails(0, "running on the host");
    }
}

#[test]
fn a_call_that_fails_is_named_and_nothing_leaks() {
    let machine = Machine::new("counter", &[]);
    let profile = ["--profile", &machine.scratch.path("trace.csv")];
    for flags in [&THREE_REPLAYS[..], &profile] {
        finish(&mut machine.command("run", flags)).ok();
        let log = std::fs::read_to_string(machine.scratch.path("log")).unwrap();
        let mut functions: Vec<_> = log.lines().filter_map(|line| line.split(' ').next()).collect();
        functions.retain(|name| !["Destroy", "Free", "Unload"].iter().any(|release| name.ends_with(release)));
        functions.sort();
        functions.dedup();
        for function in functions {
            let status = if matches!(function, "hipInit" | "hipGetDeviceCount") { 4 } else { 5 };
            let run = finish(
                machine.command("run", flags).args(["--device", "hip"]).env("HIP_DOUBLE_FAIL", function),
            );
            assert_eq!(
                run.fails(status, &format!("{function} failed with status 999: unknown error")).stdout,
                ""
            );
            assert_eq!(machine.calls([function]).map(|count| count > 0), [true]);
        }
    }
}
