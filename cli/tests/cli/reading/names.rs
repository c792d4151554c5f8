//! Names from a model stay text, wherever they are shown.

use super::{handmade::*, *};
use serde_json::json;

const NAME: &str = "/層/a\tb\n\x1b[2J\u{9b}\u{202e},\"\\N;&lt;";

fn program(scratch: &Scratch, value: f32) -> String {
    let mut program = Handmade::default();
    let (x, weight) = (program.parameter(NAME), program.literal(&[1], &[value]));
    let first = program.kernel("tanh_kernel", &tanh_code(scratch), &[&x, &weight], &[NAME, "plain"]);
    program.kernel("../../\x1b", &tanh_code(scratch), &[&first], &["last"]);
    program.save(scratch, &format!("\x1b{value}"))
}

#[test]
fn no_output_holds_a_control_character() {
    let scratch = Scratch::new();
    let (file, other) = (program(&scratch, 1.0), program(&scratch, 2.0));
    let trace = scratch.write("trace", "Name,Calls,TotalDurationNs\ntanh_kernel,1,100\n\x1b[2J,1,5\n");
    let (node, folder) = (format!("--node={NAME}"), scratch.path("out"));
    let commands: [&[&str]; 15] = [
        &["dump", &file],
        &["dump", &file, "--symbols"],
        &["dump", &file, "--nodes"],
        &["dump", &file, "--isa"],
        &["dump", &file, "--dot"],
        &["info", &file],
        &["info", &file, &other],
        &["trace", &file, &node],
        &["trace", &file, "--node=/層/a"],
        &["trace", &file, "--instruction=3"],
        &["trace", &file, "--pc=tanh_kernel+0"],
        &["size", &file],
        &["diff", &file, &other],
        &["profile", &file, &trace],
        &["extract", &file, "-o", &folder],
    ];
    for command in commands {
        for run in [mxray(command), mxray(&[command, &["--json"]].concat())] {
            let text = run.stdout + &run.stderr;
            assert!(
                !text.is_empty() && !text.contains(['\x1b', '\u{9b}', '\u{202e}']),
                "{command:?}: {text:?}"
            );
            assert!(!text.contains("a\tb"), "{command:?}: {text:?}");
        }
    }
    let mut written: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    written.sort();
    assert_eq!(written, ["_______.gfx942.hsaco", "tanh_kernel.gfx942.hsaco"]);
    let stacks = mxray(&["profile", &file, &trace, "--folded"]).ok();
    assert_eq!(stacks.lines().next().unwrap().split(';').count(), 3, "{stacks}");
}

#[test]
fn a_name_can_be_recovered_from_text_and_from_json() {
    let scratch = Scratch::new();
    let file = program(&scratch, 1.0);
    assert_eq!(objects(&["dump", &file, "--symbols"])[3]["symbols"], json!([NAME, "plain"]));
    let escaped = r#"/層/a\tb\n\x1b[2J\u{9b}\u{202e}\x2c"\\N;&lt;"#;
    let text = mxray(&["dump", &file, "--symbols"]).ok();
    assert_eq!(text.lines().nth(3).unwrap().split('\t').nth(4), Some(&*format!("{escaped},plain")));
    assert_eq!(object(&["trace", &file, "--node", escaped])["name"], NAME);
    assert!(mxray(&["dump", &file, "--dot"]).ok().contains(r#",\"\\N;&amp;lt;\l"#));
}
