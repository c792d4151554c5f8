//! The guard pages that these tests run with do catch a kernel that leaves its tensors.

use crate::{models::filled, support::*};
use mxray_format::{
    Bytes, WriteOptions,
    model::{Blob, Code},
    text,
};
use std::{os::unix::process::ExitStatusExt, process::Command};

/// Two dispatches of one kernel: from a weight to scratch, and from there to the output at `OFFSET`.
const PROGRAM: &str = "module main {
  %w = constant [1.0, 2.0, 3.0] : f32[3]
  %x = parameter : f32[3]  from input \"x\"
  %a = dispatch %w : f32[3] at 0  launch k grid=WORKGROUPS workgroup=1
    body k {
      %x = parameter : f32[3]
      return %x
    }
  %y = dispatch %a : f32[3] at OFFSET  launch k grid=WORKGROUPS workgroup=1
    body k {
      %x = parameter : f32[3]
      return %x
    }
  return %y  from output \"y\"
}";

/// The arguments that run [`PROGRAM`] with a kernel in C, whose operand is `x` and whose result is `y`.
pub fn two_dispatches(statement: &str, offset: u64, workgroups: u32, scratch: &Scratch) -> Vec<String> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doubles/kernel.c");
    let (object, program) = (scratch.path("k.so"), scratch.path("k.mxray"));
    let statement = format!("-DSTATEMENT={statement}");
    finish(Command::new("cc").args(["-shared", "-fPIC", &statement, source, "-o", &object])).ok();
    let source =
        PROGRAM.replace("OFFSET", &offset.to_string()).replace("WORKGROUPS", &workgroups.to_string());
    let mut builder = text::read(&source, ".".as_ref()).unwrap();
    let blob = builder.add_blob(Blob::new(Bytes::from(std::fs::read(object).unwrap())));
    let code = Code { target: "host".into(), blob };
    builder.kernels_mut().iter_mut().for_each(|kernel| kernel.code = vec![code.clone()]);
    builder.facts_mut().targets = vec![code.target];
    builder.save(program.as_ref(), &WriteOptions::default()).unwrap();
    let input = format!("--input=x={}", filled(scratch, "x.npy", &[3], 0.0));
    vec![program, "--device=host".into(), "--threads=3".into(), input]
}

#[test]
fn going_one_element_past_a_tensor_ends_the_run() {
    forbid_core_dumps();
    let scratch = Scratch::new();
    for (statement, workgroups, complaint) in [
        ("y[0] = x[3]", 1, "instruction 2 went past the end of argument 0"),
        ("y[0] = x[3]", 64, "instruction 2 went past the end of argument 0"),
        ("y[3] = 0", 1, "instruction 2 went past the end of argument 1"),
        ("y[0] = x[0] == 1 ? 0 : x[3]", 1, "instruction 3 went past the end of argument 0"),
    ] {
        let mut run = command(&["run"]);
        let output = run.args(two_dispatches(statement, 256, workgroups, &scratch)).output().unwrap();
        assert_eq!(String::from_utf8(output.stderr).unwrap(), format!("error: the kernel of {complaint}\n"));
        assert_eq!(output.status.signal(), Some(rustix::process::Signal::SEGV.as_raw()));
        finish(run.env_remove("MXRAY_GUARD_PAGES")).ok();
    }
}

#[test]
fn other_misuse_of_memory_shows_too() {
    let scratch = Scratch::new();
    let run =
        |statement, offset| finish(command(&["run"]).args(two_dispatches(statement, offset, 1, &scratch)));
    assert_eq!(run("y[0] = x[2], y[2] = x[0]", 256).ok(), "y f32[3] = [1, NaN, 3]\n");
    run("y[-1] = 0", 256).fails(5, "instruction 2 wrote before the start of argument 1");
    run("y[0] = 0", 8).fails(3, "arguments 0 and 1 of instruction 3 overlap");
}
