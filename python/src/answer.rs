//! A report that is printed a part at a time, as JSON or as text.

use crate::call::call;
use mxray::{
    inputs::Watch,
    report::{Printer, Style},
};
use pyo3::prelude::*;
use std::ops::Range;

/// The most rows in each list of a text. JSON has all.
pub const TOP: usize = 15;

type Print = dyn Fn(&mut Printer, Range<usize>) -> mxray::Result<()> + Send + Sync;

#[pyclass(frozen, module = "mxray._native")]
pub struct Answer {
    #[pyo3(get)]
    parts: usize,
    print: Box<Print>,
    pub watch: Watch,
}

impl Answer {
    /// With a part for each item.
    pub fn of_each<T: Send + Sync + 'static, E: Into<mxray::Error>>(
        items: Vec<T>,
        print: impl Fn(&mut Printer, &[T]) -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        let parts = items.len();
        let print = move |printer: &mut Printer, range| print(printer, &items[range]).map_err(Into::into);
        Self { parts, print: Box::new(print), watch: Watch::default() }
    }

    pub fn whole<E: Into<mxray::Error>>(
        print: impl Fn(&mut Printer) -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        Self::of_each(vec![()], move |printer, parts| parts.iter().try_for_each(|()| print(printer)))
    }

    fn printed(&self, py: Python, style: Style, start: usize, end: usize) -> PyResult<String> {
        let (end, mut out) = (end.min(self.parts), Vec::new());
        call(py, &self.watch, || (self.print)(&mut Printer::new(&mut out, style), start.min(end)..end))?;
        Ok(String::from_utf8(out)?)
    }
}

#[pymethods]
impl Answer {
    fn json(&self, py: Python, start: usize, end: usize) -> PyResult<String> {
        self.printed(py, Style::Json, start, end)
    }

    fn text(&self, py: Python, start: usize, end: usize) -> PyResult<String> {
        self.printed(py, Style::Terminal { emphasis: false, columns: usize::MAX }, start, end)
    }
}
