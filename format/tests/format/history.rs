//! The program as it stood after each pass.

use crate::sample::*;
use mxray_format::*;

fn after(pass: &str) -> Snapshot {
    let program = Program::parse(file(&sample(), false)).unwrap();
    let snapshot = program.after_pass(program.meta().find_pass(pass).unwrap()).unwrap();
    snapshot.program.verify(&|_, _| {}).unwrap();
    snapshot
}

#[test]
fn after_the_import_retired_instructions_are_back_and_later_names_are_not() {
    let Snapshot { program, ids, .. } = after("import");
    let expected = r#"module main {
  %x = parameter : f32[64]  from input "x"
  %1 = constant 0.5 : f32[64]{0}
  %x~2 = reshape %x : f32[64]
  %sum = add %x~2, %1 : f32[64]  from "add"
  %y = exp %sum fast=true : f32[64]  from "exp" via "add"
  return %y  from output "y"
}
"#;
    assert_eq!(print(&program), expected);
    assert_eq!(ids, [0, 1, 9, 10, 11, 3].map(InstructionId));
}

#[test]
fn a_replaced_operand_changes_with_its_rewrite() {
    assert!(
        print(&after("simplify#1").program)
            .contains("  %sum = add %x, %bias : f32[64]  from \"add\"\n  %y = exp")
    );
}

#[test]
fn launches_and_scratch_come_with_the_last_pass() {
    let last = print(&after("codegen").program);
    assert_eq!(last, print(&Program::from_draft(sample()).unwrap()));
    assert_eq!(
        print(&after("simplify").program),
        last.replace(" at 0  launch add_exp grid=64 workgroup=64", "")
    );
}

#[test]
fn a_repeated_pass_is_found_by_its_run() {
    let found = ["simplify", "simplify#1", "simplify#2", "simplify#3", "simplify#0", "fold"]
        .map(|name| sample().meta.find_pass(name));
    assert_eq!(found, [Some(3), Some(1), Some(3), None, None, None]);
}

#[test]
fn a_program_without_history_says_why() {
    let mut draft = sample();
    draft.strip();
    let error = Program::from_draft(draft).unwrap().after_pass(0).unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string().as_str()),
        (ErrorKind::Unsupported, "the program has no history: it was stripped")
    );
}
