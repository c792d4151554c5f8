//! The calls that `run` makes to HIP, checked by the test double in `tests/doubles/hip.c`.

use crate::{
    debug,
    models::{compiled, *},
    shapes,
    support::*,
};
use mxray_format::{
    Program,
    model::{Array, Element, TensorType},
};
use mxray_runtime::npy;
use std::{path::Path, process::Command};

/// A fixture model compiled for gfx942, on a machine whose HIP is the double. That runs the host's code with the GPU's launches.
struct Machine {
    model: &'static str,
    program: String,
    scratch: Scratch,
}

fn build_double(path: &str, flags: &[&str]) {
    std::fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doubles/hip.c");
    finish(Command::new("cc").args(["-shared", "-fPIC", source, "-ldl", "-o", path]).args(flags)).ok();
}

impl Machine {
    fn new(model: &'static str, flags: &[&str]) -> Self {
        let scratch = Scratch::new();
        build_double(&scratch.path("hip"), &[]);
        let program = compiled(
            model,
            &[&["--arch", "gfx942", "--arch", "host", "--emulate", "gfx942"], flags].concat(),
            &scratch,
        );
        mxray(&["extract", &program, "-o", &scratch.path("kernels")]).ok();
        Self { model, program, scratch }
    }

    fn command(&self, verb: &str, flags: &[&str]) -> Command {
        self.with_double(with_inputs(self.model, &[&[verb, &self.program], flags].concat()))
    }

    fn with_double(&self, mut command: Command) -> Command {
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
fn a_growing_cache_stays_on_the_gpu() {
    let machine = Machine::new("decoder", &shapes::RANGES);
    let out = machine.scratch.path("out.npz");
    let transfers = |replays| {
        finish(machine.command("run", &["--graph", "-o", &out, "--repeat", replays]).args(shapes::FEEDS))
            .ok();
        machine.calls(["hipMemcpyWithStream", "hipModuleLoadData"])
    };
    assert_eq!(transfers("1"), transfers("4"));
    shapes::assert_generated(&out);

    finish(&mut machine.command("run", &["--graph", "--repeat", "5"])).ok();
    assert_eq!(machine.calls(["hipStreamBeginCapture", "hipGraphLaunch"]), [1, 5]);
}

#[test]
fn lengths_that_data_decides_are_read_back_from_the_gpu() {
    let machine = Machine::new("varying", &["--dim", "*=0..100"]);
    let out = machine.scratch.path("out.npz");
    for flags in [&[][..], &["--graph", "--repeat", "2"]] {
        finish(machine.command("run", flags).args(["-o", &out])).ok();
        shapes::assert_outputs("varying", &out, 3);
        assert_eq!(machine.calls(["hipSetDevice 1"]), [1]);
    }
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
        let cause = if words.starts_with("only") { "no code for GPU 0" } else { words };
        run(&[]).fails(0, "running on the host").fails(0, cause);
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

#[test]
fn a_library_that_is_old_or_incomplete_is_named_and_hides_no_other() {
    let machine = Machine::new("counter", &[]);
    let path = |name: &str| machine.scratch.path(name);
    let library = |root: &str| path(&format!("{root}/lib/libamdhip64.so"));
    build_double(&library("old"), &["-DVERSION_5"]);
    build_double(&path("gone/libhsa-gone.so"), &[]);
    build_double(&library("incomplete"), &["-Wl,--no-as-needed", "-L", &path("gone"), "-lhsa-gone"]);
    build_double(&path("good/libamdhip64.so.6"), &[]);

    for (root, fault) in [("old", "HIP 6 or later is needed"), ("incomplete", "libhsa-gone.so: cannot open")]
    {
        let named = format!("{}: {fault}", library(root));
        let run = |variables: &[(&str, &str)]| {
            let mut command = machine.command("run", &["--device", "hip"]);
            finish(command.env_remove("MXRAY_HIP").envs(variables.iter().copied()))
        };
        run(&[("MXRAY_HIP", &library(root))]).fails(4, &named);
        let both = format!("{}/lib:{}", path(root), path("good"));
        for variables in [
            &[("ROCM_PATH", &*path(root)), ("LD_LIBRARY_PATH", &path("good"))][..],
            &[("ROCM_PATH", ""), ("LD_LIBRARY_PATH", &both)],
        ] {
            let found = run(variables).fails(0, &format!("note: passed over {named}"));
            assert_eq!((found.stderr.lines().count(), &*found.stdout), (1, "next_state f32[1] = [3]\n"));
        }
    }
}

#[test]
fn compiling_for_the_installed_gpu_says_why_there_is_none() {
    let machine = Machine::new("counter", &[]);
    let compile = command(&["compile", &model("counter"), "-o", &machine.scratch.path("default.mxray")]);
    finish(machine.with_double(compile).env("HIP_DOUBLE_GPUS", ""))
        .fails(0, "note: HIP finds no GPU: hipInit failed with status 100");
}

#[test]
fn a_tensor_larger_than_the_staging_memory_arrives_whole() {
    const COUNT: u32 = 2_500_003;
    let machine = Machine::new("counter", &[]);
    let path = |name: &str| machine.scratch.path(name);
    let data: Vec<_> = (0..COUNT).flat_map(u32::to_le_bytes).collect();
    let array = Array::new(TensorType::new(Element::I32, [COUNT.into()]), data);
    npy::write(&array, path("x.npy").as_ref()).unwrap();
    let text = format!(
        "module main {{\n%x = parameter : i32[{COUNT}] from input \"x\"\nreturn %x from output \"y\"\n}}"
    );
    let (text, input) = (machine.scratch.write("echo.txt", text), format!("--input=x={}", path("x.npy")));
    finish(&mut machine.with_double(command(&[
        "run",
        &text,
        "--device=hip",
        &input,
        "--output-dir",
        &path("out"),
    ])))
    .ok();
    assert!(std::fs::read(path("out/0.npy")).unwrap().ends_with(&array.data));
    assert_eq!(machine.calls(["hipHostMalloc", "hipMemcpyWithStream 4194304"]), [1, 2]);
}

#[test]
fn hips_spelling_of_a_target_is_taken_wherever_a_target_is() {
    let (scratch, id) = (Scratch::new(), "--arch=gfx942:sramecc+:xnack-");
    let program = compiled("counter", &["--arch=gfx1100", id, "--arch=gfx942"], &scratch);
    assert_eq!(Program::open(&program).unwrap().facts().targets, ["gfx1100", "gfx942"]);
    let (model, migraphx, folder) = (model("counter"), fixture("mxr/if.gfx942.v8.mxr"), scratch.path("out"));
    for arguments in [
        &["dump", &program, "--isa"][..],
        &["dump", &model, "--isa"],
        &["dump", &migraphx, "--isa"],
        &["trace", &program, "--node", "add_one"],
        &["size", &program],
        &["diff", &program, &program],
        &["extract", &program, "-o", &folder],
    ] {
        let with = |arch| finish(command(arguments).arg(arch)).ok();
        assert_eq!(with(id), with("--arch=gfx942"), "{arguments:?}");
    }
    mxray(&["dump", &model, "--arch=gfx942:fast"]).fails(4, "unknown target");
}

/// HIP is chosen by the environment, once for each process. So this test starts itself again, with the double.
#[test]
fn a_loaded_program_keeps_its_weights_and_runs_on_other_threads() {
    const NAME: &str = "hip::a_loaded_program_keeps_its_weights_and_runs_on_other_threads";
    if let (Ok(program), Ok(runs)) = (std::env::var("LOADED_PROGRAM"), std::env::var("LOADED_RUNS")) {
        return run_on_threads(&program, runs.parse().unwrap());
    }
    let machine = Machine::new("cnn", &[]);
    let [none, one, three] = ["0", "1", "3"].map(|runs| {
        let mut again = machine.with_double(Command::new(std::env::current_exe().unwrap()));
        finish(
            again.args(["--exact", NAME]).env("LOADED_PROGRAM", &machine.program).env("LOADED_RUNS", runs),
        )
        .ok();
        machine.calls(["hipMalloc", "hipModuleLoadData", "hipMemcpyWithStream", "hipSetDevice 1"])
    });
    assert!(none.iter().all(|&calls| calls > 0), "{none:?}");
    // A run copies its input in and its outputs back, and its thread chooses the GPU.
    let copies = 1 + Program::open(&machine.program).unwrap().facts().outputs.len();
    let after = |runs| [none[0], none[1], none[2] + runs * copies, none[3] + runs];
    assert_eq!([one, three], [after(1), after(3)]);
}

/// Runs `cnn` on a new thread each time, by turns on its reference's input and on zeros.
fn run_on_threads(program: &str, runs: usize) {
    let mut loaded = mxray::Context::new().load(program, &Default::default()).unwrap();
    let image = mxray::read_array(fixture("models/cnn.input.image.npy")).unwrap();
    let zeros = Array::new(image.shape.clone(), vec![0; image.data.len()]);
    let (_, expected) = load(&fixture("models/cnn.output.0.npy"));
    for input in [&image, &zeros].into_iter().cycle().take(runs) {
        let inputs = [("image".into(), input.clone())];
        let outputs;
        (outputs, loaded) =
            std::thread::spawn(move || (loaded.run(&inputs).unwrap(), loaded)).join().unwrap();
        let agrees =
            numbers(&outputs[0]).iter().zip(&expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-5);
        assert_eq!(agrees, *input == image);
    }
}
