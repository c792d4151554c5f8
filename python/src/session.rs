//! A loaded model or program.

use crate::{
    arrays::{Feed, LentItem, items},
    call::{call, context},
    settings::{File, Settings, device_kind},
};
use mxray::{Axis, DeviceKind, Port, SessionOptions, inputs::Watch};
use pyo3::prelude::*;
use std::{
    num::NonZeroUsize,
    sync::{Mutex, MutexGuard, PoisonError},
};

#[pyclass(frozen, module = "mxray._native")]
pub struct Session {
    #[pyo3(get)]
    inputs: Vec<Declared>,
    #[pyo3(get)]
    outputs: Vec<Declared>,
    #[pyo3(get)]
    target: String,
    /// It is locked only without the GIL, which its holder may be waiting for.
    session: Mutex<mxray::Session>,
    watch: Mutex<Watch>,
}

/// A name, a type, the axes, and whether it is a sequence and whether an optional.
type Declared = (String, Option<&'static str>, Option<Vec<Option<Length>>>, bool, bool);

#[derive(Clone, IntoPyObject, IntoPyObjectRef)]
enum Length {
    Fixed(u64),
    Named(String),
}

/// The targets of this machine's GPUs.
#[pyfunction]
pub fn gpus(py: Python) -> PyResult<Vec<String>> {
    let (mut devices, _) = call(py, &Watch::default(), || context().devices(DeviceKind::Any, None))?;
    devices.pop();
    Ok(devices.iter().map(|device| device.target().into()).collect())
}

#[pymethods]
impl Session {
    #[new]
    #[pyo3(signature = (file, settings, *, device, threads, cache, seed, graph))]
    #[expect(clippy::too_many_arguments, reason = "most are keywords")]
    fn new(
        py: Python,
        file: File,
        settings: &Settings,
        device: Option<&str>,
        threads: usize,
        cache: Vec<(String, String)>,
        seed: u64,
        graph: bool,
    ) -> PyResult<Self> {
        let mut options = SessionOptions::default();
        options.open = settings.options.clone();
        (options.device, options.threads) = (device_kind(device)?, NonZeroUsize::new(threads));
        (options.run.feeds, options.run.seed, options.run.graph) = (cache, seed, graph);
        let (session, watch) = call(py, &Watch::default(), || context().session(file.identify()?, options))?;
        let (interface, target) = (session.interface(), session.device().target().into());
        let [inputs, outputs] =
            [&interface.inputs, &interface.outputs].map(|all| all.iter().map(declared).collect());
        Ok(Self { inputs, outputs, target, session: session.into(), watch: watch.into() })
    }

    fn run(&self, py: Python, names: Vec<String>, feed: Feed) -> PyResult<Vec<Option<LentItem>>> {
        let run = || {
            Ok(Vec::from_iter(lock(&self.session).run(&names, items(feed)?)?.into_iter().map(LentItem::of)))
        };
        let watch = lock(&self.watch).clone();
        // Compiling for these inputs may have mapped the model's external data.
        let (outputs, opened) = call(py, &watch, run)?;
        lock(&self.watch).extend(opened);
        Ok(outputs)
    }

    fn reset(&self, py: Python) {
        py.detach(|| lock(&self.session).reset());
    }
}

fn declared(port: &Port) -> Declared {
    let length = |axis: &Axis| match axis {
        Axis::Fixed(length) => Some(Length::Fixed(*length)),
        Axis::Named(name) => Some(Length::Named(name.clone())),
        _ => None,
    };
    let axes = port.axes.as_ref().map(|axes| axes.iter().map(length).collect());
    (port.name.clone(), port.element.map(|it| it.name()), axes, port.is_sequence, port.is_optional)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
