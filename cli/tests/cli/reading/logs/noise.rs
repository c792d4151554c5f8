use super::*;
use crate::support::{command, finish};

fn crash() -> String {
    launches_through("@107")
        + &evaluation("encoder.gfx942.v8", "@107", |_| None)
        + &faulting_add()
        + &fault(0x1000)
}

#[track_caller]
fn assert_found(found: &[Value]) {
    assert_eq!(json!([column(found, "label"), found[0]["offset"]]), json!([["@107"], 0x60]));
    assert_eq!(items(&found[0]["evidence"]).len(), 3, "{found:?}");
}

#[test]
fn prefixes_colours_and_other_output_change_nothing() {
    let wrappers: [fn(usize, &str) -> String; 7] = [
        |at, line| format!("Mar 03 10:00:{:02} box serve[812]: {line}\n", at % 60),
        |at, line| format!("web-1  | 2026-03-03T10:00:00.{at:09}Z {line}\n"),
        |at, line| format!("[1,0]<{}>:{line}\n", ["stdout", "stderr"][at % 2]),
        |_, line| format!("\x1b[1;31m{line}\x1b[0m\r\n"),
        |_, line| format!("{}\n", json!({ "log": format!("{line}\n"), "stream": "stderr" })),
        |_, line| format!("{}\n", line.replace(' ', "\u{a0}")),
        |_, line| format!(" 40%|####\r{line}\nINFO Time: 12:00, Output: none\n"),
    ];
    for wrap in wrappers {
        let log: String = crash().lines().enumerate().map(|(at, line)| wrap(at, line)).collect();
        assert_found(&suspects(ENCODER, [b"\xff\xc3\0 noise\n", log.as_bytes()].concat()));
    }
    let utf16: Vec<u8> = format!("\u{feff}{}", crash()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_found(&suspects(ENCODER, utf16));
}

#[test]
fn a_log_may_be_in_gzip_on_standard_input() {
    let scratch = Scratch::new();
    let packed = std::process::Command::new("gzip")
        .arg("-c")
        .arg(scratch.write("log", crash()))
        .output()
        .unwrap()
        .stdout;
    let input = std::fs::File::open(scratch.write("packed", &packed)).unwrap();
    assert_found(&finish(command(&["trace", ENCODER, "--log", "-", "--json"]).stdin(input)).json_lines());
    examine(ENCODER, &packed[..packed.len() - 4], &[]).fails(0, "could not be unpacked to the end");
}

#[test]
fn the_rank_that_faulted_is_told_from_the_others() {
    let logs = [
        evaluation("encoder.gfx942.v8", "@150", |_| None),
        evaluation("encoder.gfx942.v8", "@55", |_| None) + &fault(0),
    ];
    let turn = |at| {
        (0..2)
            .filter_map(|rank| Some(format!("[{rank}] {}\n", logs[rank].lines().nth(at)?)))
            .collect::<String>()
    };
    let found = suspects(ENCODER, (0..logs[0].lines().count()).map(turn).collect::<String>());
    assert_eq!(json!([column(&found, "label"), found[0]["process"]]), json!([["@55"], "1"]));
}

#[test]
fn damage_is_told_and_the_rest_is_read() {
    let log = format!("wave_1: pc=0xzz\n{}    loaded at: [0x7f", faulting_add());
    let run = examine(ENCODER, log, &["--json"]).fails(0, "2 lines could not be read; line 1 is a wave");
    assert_eq!(run.fails(0, "cut short").json_lines()[0]["offset"], 0x60);
    for empty in ["", "Traceback (most recent call last):\n  File \"a.py\", line 1, in main (x)\n"] {
        assert!(examine(ENCODER, empty, &["--json"]).fails(1, "no evidence").stdout.is_empty());
    }
    mxray(&["trace", ENCODER, "--log", "no/such.log"]).fails(3, "no/such.log");
}

#[test]
fn mangled_logs_cause_no_panic() {
    let seeds = ["agent", "hip", "rocgdb", "trace_eval"]
        .map(|name| std::fs::read_to_string(fixture(&format!("../fuzz/seeds/logs/{name}.log"))).unwrap());
    let (seeds, mut random) = (seeds.concat(), fastrand::Rng::with_seed(1));
    let pieces = ["", "é", "0", "ffffffffffffffff", "18446744073709551615", " ", "]", "(", ">", ":", "\x1b["];
    // Each rank is read and placed on its own.
    let mut log = String::new();
    for (rank, line) in (0..500).flat_map(|rank| seeds.lines().map(move |line| (rank, line))) {
        let at = random.usize(..=line.len());
        let rest = &line[line.len().min(at + random.usize(..14))..];
        match random.u8(..4) {
            0 => {}
            1 => log += &format!("[{rank}] {}{}{rest}\n", &line[..at], random.choice(pieces).unwrap()),
            _ => log += &format!("[{rank}] {line}\n"),
        }
    }
    assert!(
        examine("fixtures/mxr/loop.gfx942.v8.mxr", log, &[])
            .fails(0, "could not be read")
            .stdout
            .contains("Suspects")
    );
}
