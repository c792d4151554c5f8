//! MIGraphX files: real ones against MIGraphX's own prints, and built ones for what those lack.

mod build;
mod damage;
mod export;
mod prints;
mod production;
mod targets;

use mxray_format::{Bytes, Program, mxr};
use std::path::{Path, PathBuf};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/mxr")
}

fn fixture(name: &str) -> Bytes {
    mxray_format::map_file(&folder().join(name)).unwrap()
}

/// The names of the fixtures that end in `suffix`.
fn fixtures(suffix: &str) -> Vec<String> {
    let names = std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().file_name());
    let names: Vec<_> =
        names.filter_map(|name| name.into_string().ok()).filter(|name| name.ends_with(suffix)).collect();
    assert!(!names.is_empty());
    names
}

fn open(file: &Bytes) -> Program {
    Program::from_draft(mxr::read(file).unwrap().draft).unwrap()
}
