//! Reading the arrays that a program is given.

use crate::error::Result;
use mxray_format::{map_file, model::Array};
use mxray_runtime::npy;
use std::path::Path;

/// Reads a `.npy` array or an ONNX tensor.
pub fn read_array(path: impl AsRef<Path>) -> Result<Array> {
    let path = path.as_ref();
    read(path).map_err(|error| error.about(path))
}

fn read(path: &Path) -> Result<Array> {
    let contents = map_file(path)?;
    Ok(if npy::is_npy(&contents) {
        npy::parse(&contents)?
    } else {
        mxray_compiler::open_tensor(path, contents)?
    })
}
