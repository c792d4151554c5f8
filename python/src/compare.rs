//! Comparing a run with a reference.

use crate::{
    answer::{Answer, TOP},
    arrays::{Feed, Given, items},
    call::{call, context},
    settings::{File, Settings, device_kind},
};
use mxray::{CompareOptions, Item, Reference, References, inputs::Watch, report};
use pyo3::{prelude::*, types::PyBytes};

#[derive(FromPyObject)]
pub enum Against {
    File(File),
    Tensors(Vec<(String, Given)>),
}

/// Gives the report, whether it passes, and the positions of the causes in their order. `settings` are each side's.
#[pyfunction]
#[pyo3(signature = (sides, settings, feed, *, device, tolerance, ignore, seed))]
#[expect(clippy::too_many_arguments, reason = "most are keywords")]
pub fn compare(
    py: Python,
    sides: (Against, File),
    settings: [PyRef<Settings>; 2],
    feed: Feed,
    device: Option<&str>,
    tolerance: Option<f64>,
    ignore: Vec<String>,
    seed: u64,
) -> PyResult<(Answer, bool, Vec<usize>)> {
    let mut options = CompareOptions::default();
    [options.reference.open, options.candidate.open] = settings.map(|it| it.options.clone());
    (options.candidate.device, options.tolerance) = (device_kind(device)?, tolerance);
    (options.ignore, options.seed) = (ignore, seed);
    let compare = || {
        let reference = match sides.0 {
            Against::File(File::Path(path)) => context().reference(path)?,
            Against::File(file) => Reference::Source(file.identify()?),
            Against::Tensors(tensors) => {
                let arrays = tensors.into_iter().map(|(name, given)| Ok((name, given.array()?)));
                Reference::Tensors(References::of(arrays.collect::<mxray::Result<Vec<_>>>()?))
            }
        };
        context().compare_sources(reference, sides.1.identify()?, &Item::tensors(items(feed)?), &options)
    };
    let ((inspector, comparison), watch) = call(py, &Watch::default(), compare)?;
    let causes = comparison.ranked().into_iter().filter(|tensor| tensor.is_cause());
    let causes = causes.filter_map(|cause| comparison.tensors.element_offset(cause)).collect();
    let passes = comparison.passes();
    let mut answer = Answer::whole(move |printer| report::comparison(printer, &inspector, &comparison, TOP));
    answer.watch = watch;
    Ok((answer, passes, causes))
}

/// The model with every tensor of its main graph as an output, or `None` if the file holds a program.
#[pyfunction]
pub fn with_all_outputs(py: Python<'_>, model: File) -> PyResult<Option<Bound<'_, PyBytes>>> {
    let expose = || {
        let source = Some(model.identify()?).filter(|source| !source.content().holds_program());
        source.map(|source| Ok(source.with_outputs(&context().interface(&source)?.inner))).transpose()
    };
    let (source, _) = call(py, &Watch::default(), expose)?;
    Ok(source.map(|source| PyBytes::new(py, source.contents())))
}
