//! The keywords for opening and compiling, and the file that they are for.

use crate::{
    arrays::Given,
    call::{context, exception},
};
use mxray::{Category, DebugSource, DeviceKind, Error, OpenOptions, Source, model::Variable};
use pyo3::{prelude::*, pybacked::PyBackedBytes};
use std::{collections::HashMap, ops::RangeInclusive, path::PathBuf};

/// What a model in memory is called. Its external data is looked for in the working directory.
const IN_MEMORY: &str = "model.onnx";

#[derive(FromPyObject)]
pub enum File {
    Contents(PyBackedBytes),
    Path(PathBuf),
}

/// The least and the greatest, if there is one.
type Length = (u64, Option<u64>);

#[pyclass(frozen, module = "mxray._native")]
pub struct Settings {
    pub options: OpenOptions,
    /// For a program that is compiled already, the sizes to show.
    pub dims: Vec<Variable>,
}

impl File {
    pub fn identify(self) -> mxray::Result<Source> {
        match self {
            Self::Contents(contents) => {
                context().identify_contents(IN_MEMORY, mxray::Bytes::from_owner(contents))
            }
            Self::Path(path) => context().identify(path),
        }
    }
}

#[pymethods]
impl Settings {
    #[new]
    #[pyo3(signature = (
        *, arch, dims, shapes, constants, onnx=None, weights=None, partition=None, fuse=true, optimize=true,
        plain_kernels=false, emulate=None, debug_source="kernel", allow_unsupported=false,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        arch: Vec<String>,
        dims: Vec<(String, Length)>,
        shapes: HashMap<String, Vec<Length>>,
        constants: HashMap<String, Given>,
        onnx: Option<PathBuf>,
        weights: Option<PathBuf>,
        partition: Option<String>,
        fuse: bool,
        optimize: bool,
        plain_kernels: bool,
        emulate: Option<String>,
        debug_source: &str,
        allow_unsupported: bool,
    ) -> PyResult<Self> {
        let mut options = OpenOptions::default();
        (options.model, options.weights, options.partition) = (onnx, weights, partition);
        let compile = &mut options.compile;
        (compile.targets, compile.no_fuse, compile.unoptimized) = (arch, !fuse, !optimize);
        (compile.plain_kernels, compile.emulate) = (plain_kernels, emulate);
        let listings = [DebugSource::Kernel, DebugSource::Ir, DebugSource::Onnx];
        compile.debug_source = choice("debug_source", debug_source, listings.map(|it| (it.name(), it)))?;
        let import = &mut compile.import;
        import.allow_unsupported = allow_unsupported;
        dims.iter().for_each(|(name, length)| import.dim_range(name, range(*length)));
        shapes
            .into_iter()
            .for_each(|(input, axes)| import.shape_range(input, axes.into_iter().map(range).collect()));
        for (input, value) in constants {
            import.bind(input, value.array().map_err(|error| exception(&error))?);
        }
        let variable = |(name, length)| Variable::new(name, *range(length).start(), *range(length).end());
        Ok(Self { options, dims: dims.into_iter().map(variable).collect() })
    }
}

pub fn device_kind(name: Option<&str>) -> PyResult<DeviceKind> {
    let kinds = [("host", DeviceKind::Host), ("hip", DeviceKind::Hip)];
    name.map_or(Ok(DeviceKind::Any), |name| choice("device", name, kinds))
}

fn range((least, greatest): Length) -> RangeInclusive<u64> {
    least..=greatest.unwrap_or(Variable::LIMIT)
}

fn choice<T: Copy, const N: usize>(keyword: &str, name: &str, choices: [(&str, T); N]) -> PyResult<T> {
    let refusal = || {
        exception(&Error::new(
            Category::Usage,
            format!("{keyword} is one of {:?}, not {name:?}", choices.map(|choice| choice.0)),
        ))
    };
    choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or_else(refusal)
}
