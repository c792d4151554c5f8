//! Neither a file that changes nor a limit ends a command without a word.

use crate::models::compiled;
use crate::support::{Run, Scratch, command, finish, fixture};
use mxray_format::{Bytes, Program, WriteOptions, model::Blob, text};
use std::{
    fs::{self, File},
    io::Write,
    process::{Command, Stdio},
    time::SystemTime,
};

/// Runs a command whose last argument is a pipe, and calls `meddle` while it waits for the `contents`.
fn interrupted(arguments: &[&str], contents: &str, meddle: impl FnOnce()) -> Run {
    let scratch = Scratch::new();
    let pipe = scratch.path("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    std::thread::scope(|scope| {
        let run = scope.spawn(|| finish(command(arguments).arg(&pipe)));
        let mut pipe = File::options().write(true).open(&pipe).unwrap();
        meddle();
        pipe.write_all(&fs::read(contents).unwrap()).unwrap();
        drop(pipe);
        run.join().unwrap()
    })
}

#[test]
fn a_file_that_is_truncated_while_open_is_named() {
    let scratch = Scratch::new();
    let (program, out) = (compiled("cnn", &["--arch", "gfx942"], &scratch), scratch.path("out"));
    let (mxr, onnx, path) =
        (fixture("mxr/cnn.gfx1100.v8.mxr"), fixture("mxr/cnn.onnx"), scratch.path("open"));
    for (source, arguments, piped) in [
        (&program, &["diff", &path][..], &program),
        (&mxr, &["migrate", &path, "-o", &out, "--onnx"], &onnx),
        (&mxr, &["size", &path, "--onnx"], &onnx),
    ] {
        // A loss inside the last page raises no signal.
        for length in [0, fs::metadata(source).unwrap().len() - 1] {
            fs::copy(source, &path).unwrap();
            let cut = || File::options().write(true).open(&path).unwrap().set_len(length).unwrap();
            interrupted(arguments, piped, cut).fails(3, &format!("{path} was truncated while it was open"));
            assert!(!fs::exists(&out).unwrap());
        }
    }
    fs::copy(&program, &path).unwrap();
    let touch = || File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    interrupted(&["diff", &path], &program, touch).fails(0, "was modified while it was open");
}

fn limited(limit: &str, arguments: &[&str]) -> Command {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("ulimit {limit}; exec \"$@\""), "sh", env!("CARGO_BIN_EXE_mxray")])
        .args(arguments);
    // Each thread's stack counts as data.
    shell.env("RAYON_NUM_THREADS", "2");
    shell
}

#[test]
fn a_limit_on_file_size_is_an_error_that_leaves_nothing() {
    let (scratch, temporary) = (Scratch::new(), Scratch::new());
    let (program, old) =
        (compiled("cnn", &["--arch", "host"], &scratch), scratch.write("old", "the old file"));
    let image = format!("--input=image={}", fixture("models/cnn.input.image.npy"));
    for arguments in [&["strip", &program, "-o", &old][..], &["run", &program, &image], &["dump", &program]] {
        let mut command = limited("-f 1", arguments);
        command.env("TMPDIR", temporary.path("")).stdout(Stdio::from(tempfile::tempfile().unwrap()));
        finish(&mut command).fails(5, "File too large");
    }
    assert_eq!(fs::read(old).unwrap(), b"the old file");
    assert_eq!([&scratch, &temporary].map(|folder| fs::read_dir(folder.path("")).unwrap().count()), [2, 0]);
}

#[test]
fn a_compressed_weight_need_not_fit_in_memory() {
    // Eight rows, each longer than a batch, of 160 MiB in all.
    let row: Vec<u8> = (0..=250).collect::<Vec<_>>().repeat((20 << 20) / 251);
    let source = format!("%w = constant elided : u8[8,{}]\nreturn %w\n", row.len());
    let mut builder = text::read(&source, ".".as_ref()).unwrap();
    builder.blobs_mut()[0] = Blob::new(Bytes::from(row.repeat(8)));
    let scratch = Scratch::new();
    let (path, out) = (scratch.path("large.mxray"), scratch.path("out.mxray"));
    builder.save(path.as_ref(), &WriteOptions { compress: true, ..WriteOptions::default() }).unwrap();
    let within = |arguments: &[&str]| finish(&mut limited("-d 131072", arguments));

    for verb in ["strip", "migrate"] {
        within(&[verb, &path, "-o", &out]).ok();
        assert!(
            Program::open(&out).unwrap().to_builder().unwrap().blobs()[0].bytes().unwrap() == row.repeat(8)
        );
    }
    assert_eq!(within(&["size", &path, "--json"]).json_lines()[0]["waste"][0]["repeats"], 8);
    let text = scratch.write("large.txt", within(&["dump", &path]).ok());
    let whole = within(&["compile", &text, "--emit", "text"]).fails(4, "out of memory");
    assert!(!whole.stderr.contains("invalid"));
}
