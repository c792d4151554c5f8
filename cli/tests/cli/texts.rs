//! The text form through the real binary.

use crate::models::{self, model};
use crate::support::{Scratch, fixture, mxray};

/// Fusing this again would move the `reshape` into the second kernel.
const FUSED: &str = r#"module main {
  %x = parameter : f32[3,2]  from input "x"
  %v = parameter : f32[2,1]  from input "v"
  %a = dispatch %x, %v : f32[3] at 0  launch dot_0 grid=4 workgroup=4  from "first"
    body fused.1 {
      %x = parameter : f32[3,2]  from inserted "first"
      %v = parameter : f32[2,1]  from inserted "first"
      %2 = dot %x, %v : f32[3,1]  from "first"
      %a = reshape %2 dims=[3] : f32[3]  from inserted "first"
      return %a  from inserted "first"
    }
  %b = dispatch %a, %x : f32[1,2] at 256  launch dot_1 grid=2 workgroup=2  from "second"
    body fused.2 {
      %a = parameter : f32[3]  from inserted "second"
      %x = parameter : f32[3,2]  from inserted "second"
      %2 = reshape %a dims=[1,3] : f32[1,3]  from inserted "second"
      %b = dot %2, %x : f32[1,2]  from "second"
      return %b  from inserted "second"
    }
  return %b  from output "b"
}
"#;

#[test]
fn a_dumped_text_comes_back() {
    let scratch = Scratch::new();
    let program = models::compiled("cnn", &["--arch", "host"], &scratch);
    let printed = [
        &["dump", &program][..],
        &["dump", &program, "--after", "import"],
        &["dump", &model("control"), "--arch", "host"],
        &["dump", &model("cnn"), "--arch", "host"],
        &["dump", &fixture("mxr/if.gfx942.v8.mxr")],
        &["compile", &model("cnn"), "--emit", "text"],
    ];
    for text in printed.map(|arguments| mxray(arguments).ok()).into_iter().chain([FUSED.into()]) {
        assert_eq!(mxray(&["dump", &scratch.write("text", &text)]).ok(), text);
    }
}

#[test]
fn any_line_end_will_do() {
    let scratch = Scratch::new();
    for end in ["\r", "\r\n"] {
        let path = scratch.write("text", format!("// A comment.\n\n{FUSED}").replace('\n', end));
        assert_eq!(mxray(&["dump", &path]).ok(), FUSED);
        mxray(&["compile", &path, "--emit", "text"]).ok();
        let broken = scratch.write("text", FUSED.replace("dot %x, %v", "dot %x, %w").replace('\n', end));
        mxray(&["verify", &broken]).fails(3, "line 8, column 20");
    }
}

#[test]
fn verify_refuses_what_compile_refuses() {
    let scratch = Scratch::new();
    let with = |line: &str| format!("%x = parameter : f32[2]\n{line}\n").into_bytes();
    for (text, status, words) in [
        (with("%y = frobnicate %x\nreturn %y"), 3, "frobnicate"),
        (with("%y = exp %x : f32[3]\nreturn %y"), 3, "its result is f32[2]"),
        (with("%y = exp %x"), 3, "must end with `return`"),
        (with("%w = constant elided : f32[99]\nreturn %w"), 3, "elided"),
        ([&with("return %x")[..], b"// \xff\n"].concat(), 3, "not UTF-8"),
    ] {
        let path = scratch.write("text", text);
        let compiled =
            mxray(&["compile", &path, "--arch", "host", "-o", &scratch.path("out")]).fails(status, words);
        assert_eq!(mxray(&["verify", &path]).fails(status, words).stderr, compiled.stderr);
    }
}

#[test]
fn shapes_for_a_text_are_said_to_be_ignored() {
    let scratch = Scratch::new();
    mxray(&["compile", &scratch.write("text", FUSED), "--emit", "text", "--dim", "n=2"])
        .fails(0, "are ignored");
}
