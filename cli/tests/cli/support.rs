//! Runs the binary and checks what it says.

use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::Value;
use std::{io::Write, process::Command};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const ENCODER: &str = "fixtures/mxr/encoder.gfx942.v8.mxr";
pub const BARE_ENCODER: &str = "fixtures/mxr/encoder.gfx942.nosym.v8.mxr";

/// What a run of `mxray` gave.
#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The binary, started in the repository's root so that `fixtures/…` names a fixture. Its host
/// kernels run with a guard page after each tensor.
pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mxray"));
    command.args(arguments).current_dir(ROOT).env("MXRAY_GUARD_PAGES", "1");
    command
}

/// Runs `mxray` to its end.
pub fn mxray(arguments: &[&str]) -> Run {
    finish(&mut command(arguments))
}

/// Runs a prepared [`command`] to its end.
pub fn finish(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
    let stderr = text(output.stderr);
    let status = output.status.code().unwrap_or_else(|| panic!("{}: {stderr}", output.status));
    Run { status, stdout: text(output.stdout), stderr }
}

/// For a test whose runs are meant to die of a signal.
pub fn forbid_core_dumps() {
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
}

/// The path of a file in `fixtures/`.
pub fn fixture(name: &str) -> String {
    format!("{ROOT}/fixtures/{name}")
}

pub fn compiled(scratch: &Scratch, name: &str, model: &str, flags: &[&str]) -> String {
    let path = scratch.path(name);
    mxray(&[&["compile", model, "-o", &path], flags].concat()).ok();
    path
}

/// One key of each object in a list.
pub fn column<'a>(list: impl IntoIterator<Item = &'a Value>, key: &str) -> Value {
    list.into_iter().map(|item| item[key].clone()).collect()
}

pub fn gzipped(contents: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(contents).unwrap();
    encoder.finish().unwrap()
}

/// A field of protobuf. A model's graph grows by a second `graph` field after it.
pub fn field(tag: u8, contents: impl AsRef<[u8]>) -> Vec<u8> {
    let (mut bytes, contents) = (vec![tag << 3 | 2], contents.as_ref());
    let mut length = contents.len();
    while length > 0x7f {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    [&bytes, &[length as u8][..], contents].concat()
}

/// A folder that is removed with its contents when dropped.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The path that a file of this name has in the folder.
    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.0.path().display())
    }

    /// Writes a file and gives its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::write(&path, contents).unwrap();
        path
    }
}

impl Run {
    /// Standard output, of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout
    }

    /// The objects that a successful run printed, one a line.
    #[track_caller]
    pub fn json_lines(self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The objects that it printed, with this exit status.
    #[track_caller]
    pub fn json_with_status(self, status: i32) -> Vec<Value> {
        assert_eq!(self.status, status, "{}", self.stderr);
        Self { status: 0, ..self }.json_lines()
    }

    /// Checks the exit status, and that standard error has these words.
    #[track_caller]
    pub fn fails(self, status: i32, words: &str) -> Self {
        assert_eq!(self.status, status, "{}", self.stderr);
        assert!(self.stderr.contains(words), "no {words:?} in {:?}", self.stderr);
        self
    }
}
