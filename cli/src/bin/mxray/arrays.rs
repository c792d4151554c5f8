//! Arrays named on the command line, as `NAME=FILE`.

use crate::failure::Result;
use mxray::model::Array;
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

/// A tensor's name, and the file that holds its data.
#[derive(Clone)]
pub struct NamedFile {
    pub name: String,
    pub path: PathBuf,
}

impl std::str::FromStr for NamedFile {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (name, path) = split(text, |_, path| Path::new(path).exists()).ok_or("expected NAME=FILE")?;
        Ok(Self { name: name.into(), path: path.into() })
    }
}

/// Splits `A=B` where either side may hold `=` too: at the first one that `fits`, else at the last.
pub fn split(text: &str, fits: impl Fn(&str, &str) -> bool) -> Option<(&str, &str)> {
    let mut splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    splits.find(|(left, right)| fits(left, right)).or_else(|| text.rsplit_once('='))
}

/// The first name that is given twice.
pub fn repeated(files: &[NamedFile]) -> Option<&str> {
    let mut seen = HashSet::new();
    files.iter().map(|file| file.name.as_str()).find(|&name| !seen.insert(name))
}

/// Reads each file, which is a `.npy` array or an ONNX tensor.
pub fn read(files: &[NamedFile]) -> Result<Vec<(String, Array)>> {
    files.iter().map(|NamedFile { name, path }| Ok((name.clone(), mxray::read_array(path)?))).collect()
}
