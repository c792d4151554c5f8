//! Reading the arrays that a program is given.

use crate::error::{Error, Result};
use mxray_format::{Category, map_file, model::Array};
use mxray_runtime::{npy, npz};
use std::path::Path;

/// Reads a `.npy` array, an ONNX tensor, or a `.npz` file that holds one array.
pub fn read_array(path: impl AsRef<Path>) -> Result<Array> {
    let path = path.as_ref();
    sole(read_arrays(path)?).map_err(|reason| Error::new(Category::Invalid, reason).about(path))
}

/// The same, but of a `.npz` file with several arrays it takes the one of this name.
pub fn read_array_named(path: impl AsRef<Path>, name: &str) -> Result<Array> {
    let path = path.as_ref();
    let mut arrays = read_arrays(path)?;
    match arrays.iter().position(|array| array.0 == name) {
        Some(at) => Ok(arrays.swap_remove(at).1),
        None => sole(arrays).map_err(|reason| {
            Error::new(Category::Invalid, format!("{reason}, and none is named {name}")).about(path)
        }),
    }
}

/// Reads the arrays of a `.npz` file with their names. The one array of any other file has an empty name.
pub fn read_arrays(path: impl AsRef<Path>) -> Result<Vec<(String, Array)>> {
    let path = path.as_ref();
    read(path).map_err(|error| error.about(path))
}

/// Writes a `.npz` file, with bf16 as f32.
pub fn write_arrays(arrays: &[(String, Array)], path: impl AsRef<Path>) -> Result<()> {
    Ok(npz::write(arrays, path.as_ref())?)
}

fn read(path: &Path) -> Result<Vec<(String, Array)>> {
    let contents = map_file(path)?;
    if npz::is_npz(&contents) {
        return Ok(npz::parse(&contents)?);
    }
    let array = if npy::is_npy(&contents) {
        npy::parse(&contents)?
    } else {
        mxray_compiler::open_tensor(path, contents)?
    };
    Ok(vec![(String::new(), array)])
}

fn sole(arrays: Vec<(String, Array)>) -> Result<Array, String> {
    let [(_, array)] =
        arrays.try_into().map_err(|arrays: Vec<_>| format!("it holds {} arrays", arrays.len()))?;
    Ok(array)
}
