//! The kernels' debug information, as `llvm-dwarfdump` and gdb read it.

use crate::models::{self, compiled};
use crate::support::{Scratch, finish, mxray};
use mxray_format::{
    Program,
    model::{Element, InstructionId, Output},
};
use std::process::Command;

/// The entries with this tag, each as its text.
fn entries<'a>(dump: &'a str, tag: &str) -> Vec<&'a str> {
    dump.split("\n\n").filter(|entry| entry.contains(tag)).collect()
}

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect()
}

fn name_of(entry: &str) -> String {
    letters(entry.split_once("DW_AT_name").unwrap().1.lines().next().unwrap())
}

/// Checks one code object against the tensors that its dispatch passes and that its body names.
fn check_object(dump: &str, arguments: &[Output], named: &[String], is_gpu: bool, is_optimised: bool) {
    let (parameters, variables) =
        (entries(dump, "DW_TAG_formal_parameter"), entries(dump, "DW_TAG_variable"));
    assert_eq!((parameters.len(), variables.len()), (arguments.len(), named.len()), "{dump}");
    for (parameter, tensor) in parameters.iter().zip(arguments) {
        let element = match tensor.shape.element() {
            Element::F32 => "float",
            Element::F16 => "_Float16",
            other => other.name(),
        };
        assert!(parameter.contains(&format!("\"{element} *\"")), "{parameter} is not {tensor:?}");
        assert!(
            name_of(parameter).starts_with(&letters(&tensor.name))
                && !name_of(parameter).starts_with("argument"),
            "{parameter}"
        );
    }
    assert!(
        variables.iter().zip(named).all(|(variable, name)| name_of(variable).starts_with(&letters(name))),
        "{dump}"
    );
    let space = "DW_AT_address_class\t(0x00000000)";
    assert!(entries(dump, "DW_TAG_pointer_type").iter().all(|pointer| pointer.contains(space)), "{dump}");
    // One expression, not a list of ranges, holds over the whole function.
    for variable in parameters.iter().chain(&variables) {
        assert_eq!(variable.contains("DW_AT_location"), !is_optimised, "{variable}");
        let is_from = |base: &str| variable.contains(&format!("DW_AT_location\t(DW_OP_{base}"));
        // A host kernel that aligns its frame for vectors counts from the stack pointer.
        let is_in_frame = is_from("fbreg") || (!is_gpu && is_from("breg7 RSP+"));
        assert_eq!(is_in_frame, !is_optimised, "{variable}");
        let is_private = variable.contains(", DW_OP_lit5, DW_OP_swap, DW_OP_xderef)");
        assert_eq!(is_private, is_gpu && !is_optimised, "{variable}");
    }
    // A debugger must find a rule for the frame's address in every entry, or no entry.
    assert_eq!((dump.contains(" FDE "), dump.contains("CFA=")), (!is_gpu, !is_gpu), "{dump}");
    assert!(is_optimised || entries(dump, "DW_TAG_subprogram")[0].contains("DW_AT_frame_base"), "{dump}");
}

#[test]
#[ignore = "needs llvm-dwarfdump-22"]
fn every_argument_and_named_value_is_described() {
    for (name, level) in models::ALL.into_iter().flat_map(|name| [(name, "-O0"), (name, "-O2")]) {
        let scratch = Scratch::new();
        let file =
            compiled(name, &[level, "--arch", "gfx942,gfx1100,host", "--debug-source", "ir"], &scratch);
        let program = Program::open(&file).unwrap();
        let instruction = |id| program.get(InstructionId(id)).unwrap();
        let objects = mxray(&["extract", &file, "-o", &scratch.path("objects"), "--json"]).json_lines();
        assert_eq!(objects.len() as u32, 1 + 3 * program.dispatch_count());
        for object in objects.iter().filter(|object| !object["kernel"].is_null()) {
            let dispatch = instruction(object["dispatches"][0].as_u64().unwrap() as u32);
            let operands = dispatch
                .inputs
                .iter()
                .map(|input| instruction(input.instruction.0).results[input.result as usize].clone());
            let arguments: Vec<_> = operands.chain(dispatch.results.clone()).collect();
            let body = program.get(dispatch.submodules[0]).unwrap().instructions.map(instruction);
            let computed = body
                .filter(|line| !["parameter", "constant"].contains(&&*line.op))
                .flat_map(|line| line.results);
            let named: Vec<_> = computed.map(|result| result.name).filter(|name| !name.is_empty()).collect();
            let dump = finish(
                Command::new("llvm-dwarfdump-22")
                    .args(["--debug-info", "--debug-frame"])
                    .arg(object["path"].as_str().unwrap()),
            )
            .ok();
            check_object(&dump, &arguments, &named, object["target"] != "host", level == "-O2");
        }
    }
}

/// What gdb prints for these commands, run on a fixture from a breakpoint on a node's line.
fn in_gdb(name: &str, node: &str, commands: &[&str]) -> String {
    let scratch = Scratch::new();
    let file = compiled(name, &["-O0", "--arch", "host", "--debug-source", "onnx"], &scratch);
    let nodes = mxray(&["dump", &file, "--nodes", "--json"]).json_lines();
    let line = nodes.iter().position(|found| found["name"] == node).unwrap() + 2;
    let mut gdb = Command::new("gdb");
    let start = [
        "set breakpoint pending on",
        "set print frame-arguments none",
        &format!("break {name}.onnx.txt:{line}"),
        "run",
    ];
    gdb.args(["-nx", "-batch"]).args(start.iter().chain(commands).flat_map(|command| ["-ex", command]));
    let run = models::with_inputs(name, &["run", &file, "--device", "host", "--threads", "1"]);
    finish(gdb.arg("--args").arg(run.get_program()).args(run.get_args()).current_dir(scratch.path(""))).ok()
}

#[test]
#[ignore = "needs gdb"]
fn gdb_lists_the_model_and_prints_tensors_by_name() {
    let input = |name: &str| {
        models::load(&crate::support::fixture(&format!("models/add_exp.input.{name}.npy"))).1[0] as f32
    };
    let printed = in_gdb(
        "add_exp",
        "add",
        &["list", "bt", "info args", "next", "printf \"<%.9g %.9g>\\n\", a[0], sum_value"],
    );
    assert!(printed.contains("2\tadd: sum = Add(a, b)\n3\texp: y = Exp(sum)\n"), "{printed}");
    assert!(printed.contains("#0  add_exp_0 (") && printed.contains(" in main ()"), "{printed}");
    assert!(
        ["\na = 0x", "\nb = 0x", "\nsum = 0x", "\ny = 0x"].iter().all(|argument| printed.contains(argument)),
        "{printed}"
    );
    let values = printed.rsplit_once('<').unwrap().1.split_once('>').unwrap().0;
    let values: Vec<f32> = values.split(' ').map(|value| value.parse().unwrap()).collect();
    assert_eq!(values, [input("a"), input("a") + input("b")]);
}

#[test]
#[ignore = "needs gdb"]
fn next_visits_each_node_of_an_epilogue_once() {
    let printed = in_gdb("encoder", "/encoder/layer.1/intermediate/dense/Add", &["next"; 5]);
    let shown = printed
        .lines()
        .filter_map(|line| line.split_once("\t/encoder/layer.1/intermediate/")?.1.split_once(':'));
    let nodes: Vec<_> = shown.map(|(node, _)| node.rsplit('/').next().unwrap()).collect();
    assert_eq!(nodes, ["Add", "Div", "Erf", "Add", "Mul", "Mul_1"], "{printed}");
}
