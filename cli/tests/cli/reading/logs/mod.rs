//! `trace --log`, on logs that are written here in the words of each tool.

mod evaluation;
mod launches;
mod noise;
mod waves;

use super::*;
use crate::support::Run;
use serde_json::json;

const FAULT: &str = "Memory access fault by GPU node-2 (Agent handle: 0x55d0c0de0000) on address";
/// Where the logs' code objects are loaded.
const BASE: u64 = 0x7f31_2a40_c000;
/// `llvm-objdump -d` of `add_kernel` in the encoder, which @45 and @107 launch from objects of 4632 bytes: it is at
/// 0x1600, loads at +0x18, +0x20, +0x48 and +0x50, waits for the last two at +0x60, and stores at +0x70.
const ENTRY: u64 = BASE + 0x1600;

fn examine(file: &str, log: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    let scratch = Scratch::new();
    mxray(&[&["trace", file, "--log", &scratch.write("log", log)], flags].concat())
}

#[track_caller]
fn suspects(file: &str, log: impl AsRef<[u8]>) -> Vec<Value> {
    examine(file, log, &["--json"]).json_lines()
}

#[track_caller]
fn labels(file: &str, log: impl AsRef<[u8]>) -> Value {
    column(&suspects(file, log), "label")
}

fn fault(address: u64) -> String {
    format!(
        "{FAULT} {address:#x}. Reason: Page not present or supervisor privilege.\nAborted (core dumped)\n"
    )
}

/// One wave as the debug agent prints it.
fn wave(function: &str, entry: u64, bytes: u64, offset: u64, text: &str, reason: &str) -> String {
    let (pc, end) = (entry + offset, BASE + 0x9000);
    format!(
        "--------------------------------------------------------
wave_7: pc={pc:#x} (stopped, reason: {reason})

scalar registers:
            s0: 00000001            s1: 00007f31

Disassembly for function {function}:
    code object: memory://4711#offset=0x55d0c1a2b3c0&size={bytes}
    loaded at: [{BASE:#x}-{end:#x}]
 => {pc:#x} <+{offset}>:    {text}

End of disassembly.
"
    )
}

fn faulting_add() -> String {
    wave("add_kernel", ENTRY, 4632, 0x60, "s_waitcnt vmcnt(0)", "MEMORY_VIOLATION")
}

fn hip(message: &str) -> String {
    format!(":3:rocvirtual.cpp           :3056: 0476093984 us: [pid:4711  tid:0x7f31c0ffee00] {message}\n")
}

/// A launch at `AMD_LOG_LEVEL=3`, with these lines about its arguments.
fn launch(dispatch: &Printed, arguments: &str) -> String {
    let Printed { kernel, grid, workgroup, .. } = dispatch;
    let call =
        format!("0x0x55d0c1, {grid}, 1, 1, {workgroup}, 1, 1, 0, stream:0x55d0c2, char array:<null>, 0x7ffd");
    hip(&format!("\x1b[32m hipExtModuleLaunchKernel ( {call} ) \x1b[0m"))
        + arguments
        + &hip(&format!("ShaderName : {kernel}"))
        + &hip("hipExtModuleLaunchKernel: Returned hipSuccess : ")
}

fn wait() -> String {
    hip(" hipStreamSynchronize ( stream:0x55d0c2 ) ") + &hip("hipStreamSynchronize: Returned hipSuccess : ")
}

/// The encoder's dispatches, up to and with this one.
fn dispatches_through(label: &str) -> Vec<Printed> {
    let mut dispatches = printed_dispatches("encoder.gfx942.v8");
    dispatches.truncate(dispatches.iter().position(|dispatch| dispatch.label == label).unwrap() + 1);
    dispatches
}

fn launches_through(label: &str) -> String {
    dispatches_through(label).iter().map(|dispatch| launch(dispatch, "")).collect()
}

/// `MIGRAPHX_TRACE_EVAL` of a main module, which ends inside `last`. At level 2, `classes` gives what each output has.
fn evaluation(name: &str, last: &str, classes: impl Fn(&str) -> Option<&'static str>) -> String {
    let print = std::fs::read_to_string(fixture(&format!("mxr/{name}.txt"))).unwrap();
    let mut log = String::new();
    for line in print.lines().filter(|line| line.contains(" = ")).take_while(|line| !line.contains("@return"))
    {
        let label = line.split(" = ").next().unwrap();
        log += &format!("Run instruction: {line}\n");
        if label == last {
            break;
        }
        log += "Time: 0.003787ms, 0.004979ms\n";
        if let Some(classes) = classes(label).filter(|_| !line.contains("= @") && !line.contains("= load")) {
            log += &format!(
                "Output has {classes}\nOutput: 0.5, 1, ..., 2\nMin value: 0.5, Max value: 2, Mean: 1, StdDev: 0.5\n"
            );
        }
    }
    log
}
