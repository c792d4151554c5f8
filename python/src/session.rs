//! A loaded model or program.

use crate::{
    arrays::{Feed, LentItem, items},
    call::{call, context, exception},
    settings::{File, Settings, device_kind},
};
use mxray::{Axis, Category, DeviceKind, Error, Interface, OpenOptions, Port, SessionOptions, inputs::Watch};
use pyo3::prelude::*;
use std::{
    num::NonZeroUsize,
    process,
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
    /// This and the next are locked only with the GIL, so never while Python forks.
    watch: Mutex<Watch>,
    /// The process of each call that is under way.
    callers: Mutex<Vec<u32>>,
}

/// A name, a type, the axes, and whether it is a sequence and whether an optional.
type Declared = (String, Option<&'static str>, Option<Vec<Option<Length>>>, bool, bool);

#[derive(Clone, IntoPyObject, IntoPyObjectRef)]
pub enum Length {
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

/// The inputs of a model or a program, with nothing compiled.
#[pyfunction]
pub fn inputs(py: Python, file: File) -> PyResult<Vec<Declared>> {
    let read = || match file.identify()? {
        source if source.content().holds_program() => {
            Ok(Interface::of(&context().declared(&source, &OpenOptions::default())?))
        }
        source => context().interface(&source),
    };
    Ok(call(py, &Watch::default(), read)?.0.inputs.iter().map(declared).collect())
}

impl Session {
    /// A call that was under way at a fork never ends in the child, so none may wait for it there.
    fn in_turn<T>(&self, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let process = process::id();
        if lock(&self.callers).iter().any(|&caller| caller != process) {
            let reason = "this process was forked while the session ran, so it needs a session of its own";
            return Err(exception(&Error::new(Category::Usage, reason)));
        }
        lock(&self.callers).push(process);
        let outcome = work();
        lock(&self.callers).pop();
        outcome
    }
}

#[pymethods]
impl Session {
    #[new]
    #[pyo3(signature = (file, settings, *, device, gpu, threads, cache, seed, graph))]
    #[expect(clippy::too_many_arguments, reason = "most are keywords")]
    fn new(
        py: Python,
        file: File,
        settings: &Settings,
        device: Option<&str>,
        gpu: Option<usize>,
        threads: usize,
        cache: Vec<(String, String)>,
        seed: u64,
        graph: bool,
    ) -> PyResult<Self> {
        let mut options = SessionOptions::default();
        options.open = settings.options.clone();
        (options.device, options.gpu) = (device_kind(device)?, gpu);
        options.threads = NonZeroUsize::new(threads);
        (options.run.feeds, options.run.seed, options.run.graph) = (cache, seed, graph);
        let (session, watch) = call(py, &Watch::default(), || context().session(file.identify()?, options))?;
        let (interface, target) = (session.interface(), session.device().target().into());
        let [inputs, outputs] =
            [&interface.inputs, &interface.outputs].map(|all| all.iter().map(declared).collect());
        Ok(Self {
            inputs,
            outputs,
            target,
            session: session.into(),
            watch: watch.into(),
            callers: Mutex::default(),
        })
    }

    fn run(&self, py: Python, names: Vec<String>, feed: Feed) -> PyResult<Vec<Option<LentItem>>> {
        let run = || {
            Ok(Vec::from_iter(lock(&self.session).run(&names, items(feed)?)?.into_iter().map(LentItem::of)))
        };
        let watch = lock(&self.watch).clone();
        // Compiling for these inputs may have mapped the model's external data.
        let (outputs, opened) = self.in_turn(|| call(py, &watch, run))?;
        lock(&self.watch).extend(opened);
        Ok(outputs)
    }

    fn reset(&self, py: Python) -> PyResult<()> {
        self.in_turn(|| {
            py.detach(|| lock(&self.session).reset());
            Ok(())
        })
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
