//! Tensors that another runtime computed. Those in files are read when it is wanted.

use crate::{Error, Result, npy, npz::Archive};
use mxray_format::{inputs, map_file, model::Array};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// A JSON object that maps each tensor's name to its file in the same folder.
const INDEX: &str = "index.json";

/// Tensors by name: a `.npz` file, a folder of `.npy` files, or arrays.
#[derive(Clone, Debug)]
pub struct References {
    pub(super) path: PathBuf,
    store: Store,
    pub(super) tolerance: Option<f64>,
}

#[derive(Clone, Debug)]
enum Store {
    Folder(BTreeMap<String, PathBuf>),
    Archive(Archive),
    Arrays(Vec<(String, Array)>),
}

impl References {
    /// Reads which tensors there are. In a folder an `index.json` says which each file holds, or else the files' own names do.
    /// `tolerance` bounds a tensor's [error](super::Difference::error); the default suits its type.
    pub fn open(path: &Path, tolerance: Option<f64>) -> Result<Self> {
        let store = match path.is_file() {
            true => Store::Archive(Archive::new(map_file(path)?).map_err(|error| about(path, error))?),
            false => Store::Folder(files(path)?),
        };
        Ok(Self { path: path.into(), store, tolerance })
    }

    /// Tensors that are in memory.
    pub fn of(arrays: impl IntoIterator<Item = (String, Array)>) -> Self {
        let arrays = BTreeMap::from_iter(arrays).into_iter().collect();
        Self { path: "the reference".into(), store: Store::Arrays(arrays), tolerance: None }
    }

    pub(super) fn names(&self) -> Vec<String> {
        match &self.store {
            Store::Folder(files) => files.keys().cloned().collect(),
            Store::Archive(archive) => archive.names().map(String::from).collect(),
            Store::Arrays(arrays) => arrays.iter().map(|array| array.0.clone()).collect(),
        }
    }

    /// The tensor with one of those names.
    pub(super) fn read(&mut self, number: usize, name: &str) -> Result<Array> {
        match &mut self.store {
            Store::Folder(files) => {
                npy::parse(&map_file(&files[name])?).map_err(|error| about(&files[name], error))
            }
            Store::Archive(archive) => archive.read(number).map_err(|error| about(&self.path, error)),
            Store::Arrays(arrays) => Ok(arrays[number].1.clone()),
        }
    }
}

fn files(folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let index = folder.join(INDEX);
    let entries = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| PathBuf::from(entry.file_name()));
    let arrays = entries.filter(|file| file.extension().is_some_and(|it| it.eq_ignore_ascii_case("npy")));
    let mut names =
        BTreeMap::from_iter(arrays.filter_map(|file| Some((file.file_stem()?.to_str()?.to_owned(), file))));
    if index.exists() || names.is_empty() {
        let text = mxray_format::decode_text(&map_file(&index)?).text.into_owned();
        names = serde_json::from_str(&text).map_err(|error| {
            Error::Data(format!(
                "{} must be a JSON object of tensor names and file names: {error}",
                index.display()
            ))
        })?;
    }
    names.values().for_each(|file| inputs::add(&folder.join(file), "a reference"));
    Ok(names.into_iter().map(|(name, file)| (name, folder.join(file))).collect())
}

fn about(path: &Path, error: Error) -> Error {
    Error::Data(format!("{}: {error}", path.display()))
}
