//! Opening and compiling, and the questions about a program.

use crate::{
    answer::{Answer, TOP},
    arrays::Lent,
    call::{call, context, notice},
    settings::{File, Settings},
};
use mxray::{
    Category, Error, Inspector, Selection, View,
    inputs::Watch,
    query::{Address, Log},
    report::{self, Subject},
};
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(frozen, module = "mxray._native")]
pub struct Program {
    view: View,
    watch: Watch,
}

/// The nodes and the instructions that are named, or `None` for all.
type Named = Option<(Vec<String>, Vec<String>)>;

#[pyfunction]
pub fn compile(
    py: Python,
    model: File,
    output: PathBuf,
    settings: &Settings,
    compress: bool,
) -> PyResult<()> {
    let compile = || {
        let source = model.identify()?;
        mxray::inputs::check_output(&output)?;
        context().save(&context().compile_source(&source, &settings.options.compile)?, &output, compress)
    };
    call(py, &Watch::default(), compile).map(drop)
}

impl Program {
    /// `ask` is lent an inspector of its own to keep.
    fn answer(
        &self,
        py: Python,
        ask: impl FnOnce(&View, Inspector) -> mxray::Result<Answer> + Send,
    ) -> PyResult<Answer> {
        let (view, inspector) = (&self.view, self.view.inspector());
        let asked = || ask(view, inspector.clone()).map_err(|error| error.blame(&view.opened().file().path));
        let (mut answer, _) = call(py, &self.watch, asked)?;
        answer.watch.extend(self.watch.clone());
        Ok(answer)
    }
}

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python, file: File, settings: &Settings) -> PyResult<Self> {
        let open = || {
            let mut options = settings.options.clone();
            options.compile.import.allow_unsupported = true;
            let opened = context().open_source(file.identify()?, &options)?;
            let opened =
                if opened.content().holds_program() { opened.narrowed(&settings.dims)? } else { opened };
            opened.inspector().symbol_caveat()?.into_iter().for_each(notice);
            context().view(opened, &options.compile.targets)
        };
        call(py, &Watch::default(), open).map(|(view, watch)| Self { view, watch })
    }

    /// Whether its file holds it. Otherwise that is a model, which was compiled on the spot.
    #[getter]
    fn is_stored(&self) -> bool {
        self.view.opened().content().holds_program()
    }

    fn info(&self, py: Python) -> PyResult<Answer> {
        self.answer(py, |view, inspector| {
            let opened = view.opened().clone();
            Ok(Answer::whole(move |printer| {
                let mut subject = Subject::new(opened.file(), opened.content(), &inspector);
                subject.partition = opened.partition();
                report::describe(printer, &subject)
            }))
        })
    }

    fn nodes(&self, py: Python, named: Named) -> PyResult<Answer> {
        self.answer(py, |view, inspector| {
            let ids = selected(named, |it| view.nodes(it))?;
            Ok(Answer::of_each(ids, move |printer, ids| {
                report::nodes(printer, &inspector, ids.iter().copied())
            }))
        })
    }

    fn instructions(&self, py: Python, named: Named) -> PyResult<Answer> {
        self.answer(py, |view, inspector| {
            let ids = selected(named, |it| view.instructions(it))?;
            Ok(Answer::of_each(ids, move |printer, ids| {
                report::symbols(printer, &inspector, ids.iter().copied())
            }))
        })
    }

    fn assembly(&self, py: Python, named: Named) -> PyResult<Answer> {
        self.answer(py, |view, inspector| {
            Ok(Answer::of_each(selected(named, |it| view.dispatches(it))?, move |printer, ids| {
                let failures = report::isa(printer, &inspector, ids.iter().copied())?;
                failures.into_iter().try_for_each(|(dispatch, error)| {
                    Err(Error::new(error.category(), format!("{dispatch}: {error}")))
                })
            }))
        })
    }

    fn trace_node(&self, py: Python, name: &str) -> PyResult<Answer> {
        self.answer(py, |_, inspector| {
            Ok(Answer::of_each(inspector.find_nodes(name)?, move |printer, ids| {
                ids.iter().try_for_each(|&id| report::story(printer, &inspector, id))
            }))
        })
    }

    fn trace_instruction(&self, py: Python, label: &str) -> PyResult<Answer> {
        self.answer(py, |_, inspector| {
            let id = inspector.find_instruction(label)?;
            Ok(Answer::whole(move |printer| report::instruction(printer, &inspector, id)))
        })
    }

    fn trace_offset(&self, py: Python, address: &str) -> PyResult<Answer> {
        self.answer(py, |_, inspector| Ok(addresses(vec![inspector.find_address(address)?], inspector)))
    }

    fn trace_loaded(&self, py: Python, address: u64, base: u64, kernel: Option<&str>) -> PyResult<Answer> {
        self.answer(py, |view, inspector| Ok(addresses(view.loaded_at(address, base, kernel)?, inspector)))
    }

    fn trace_scratch(&self, py: Python, offset: u64) -> PyResult<Answer> {
        self.answer(py, |_, inspector| {
            Ok(Answer::whole(move |printer| report::scratch(printer, &inspector, offset)))
        })
    }

    fn trace_log(&self, py: Python, path: PathBuf) -> PyResult<Answer> {
        let (log, _) = call(py, &Watch::default(), || {
            Ok(Log::read(&path).inspect(|log| log.notes().iter().for_each(|it| notice(it)))?)
        })?;
        self.answer(py, |view, _| {
            let (inspector, diagnosis) = view.diagnose(&log)?;
            Ok(Answer::whole(move |printer| report::diagnosis(printer, &inspector, &diagnosis)))
        })
    }

    fn size(&self, py: Python) -> PyResult<Answer> {
        self.answer(py, |view, _| {
            let (inspector, size) = view.size()?;
            Ok(Answer::whole(move |printer| report::size(printer, &inspector, &size, TOP)))
        })
    }

    /// With a trace of each, also the nodes' times.
    fn diff(&self, py: Python, other: &Self, traces: Option<[PathBuf; 2]>) -> PyResult<Answer> {
        let compare = || {
            let [first, second] = traces.map_or([None, None], |both| both.map(Some));
            let traces = self.view.trace(first.as_slice())?.zip(other.view.trace(second.as_slice())?);
            let slowdowns = traces.map(|(first, second)| self.view.slowdowns(&first, &other.view, &second));
            Ok((slowdowns.transpose()?, self.view.diff(&other.view)?))
        };
        let mut both = self.watch.clone();
        both.extend(other.watch.clone());
        let ((slowdowns, changes), _) = call(py, &both, compare)?;
        Ok(Answer::whole(move |printer| {
            slowdowns.iter().try_for_each(|all| report::slowdowns(printer, all, TOP))?;
            report::folded_diff(printer, &changes)
        }))
    }

    fn profile(&self, py: Python, traces: Vec<PathBuf>, gpu: Option<&str>) -> PyResult<Answer> {
        let none = || {
            Error::new(
                Category::Usage,
                "name a trace; only a report of `migraphx-driver perf` brings its own times",
            )
        };
        let (trace, _) = call(py, &self.watch, || self.view.trace(&traces)?.ok_or_else(none))?;
        self.answer(py, |view, _| {
            let (inspector, analysis) = view.analyse(&trace, gpu)?;
            view.note_no_nodes();
            Ok(Answer::whole(move |printer| report::analysis(printer, &inspector, &analysis, TOP)))
        })
    }

    fn constant_names(&self, py: Python) -> PyResult<Vec<String>> {
        let (constants, _) = call(py, &self.watch, || Ok(self.view.inspector().constants()?))?;
        Ok(constants.into_iter().map(|constant| constant.0).collect())
    }

    fn constant(&self, py: Python, name: &str) -> PyResult<Lent> {
        Ok(call(py, &self.watch, || Ok(Lent::shared(self.view.inspector().constant_named(name)?)))?.0)
    }
}

fn selected<T>(named: Named, select: impl Fn(&Selection) -> mxray::Result<Vec<T>>) -> mxray::Result<Vec<T>> {
    if named.as_ref().is_some_and(|(nodes, instructions)| nodes.is_empty() && instructions.is_empty()) {
        return Ok(Vec::new());
    }
    let mut selection = Selection::default();
    (selection.nodes, selection.instructions) = named.unwrap_or_default();
    select(&selection)
}

fn addresses(found: Vec<Address>, inspector: Inspector) -> Answer {
    Answer::of_each(found, move |printer, all| {
        all.iter().try_for_each(|at| report::address(printer, &inspector, at))
    })
}
