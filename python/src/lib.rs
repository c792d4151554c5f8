//! `mxray._native`: the library `mxray`, as the Python package calls it. `mxray/_native.pyi` has its types.

mod answer;
mod arrays;
mod call;
mod compare;
mod program;
mod session;
mod settings;
mod wording;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;
    use std::{ffi::OsString, path::PathBuf};

    #[pymodule_export]
    use crate::{
        answer::Answer,
        arrays::Memory,
        compare::{compare, with_all_outputs},
        program::{Program, compile},
        session::{Session, gpus, inputs},
        settings::Settings,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Says how LLVM's workers are started, and where its wheel is.
    #[pyfunction]
    fn set_up(interpreter: PathBuf, arguments: Vec<OsString>, llvm: Option<PathBuf>) {
        mxray::set_worker(interpreter, &arguments);
        llvm.into_iter().for_each(mxray::set_packaged_llvm);
    }

    #[pyfunction]
    fn serve_if_worker() {
        mxray::serve_if_worker();
    }

    #[pyfunction]
    fn stop_workers() {
        mxray::stop_workers();
    }

    /// The `mxray` command, which gives its exit status.
    #[pyfunction]
    fn command(arguments: Vec<OsString>) -> u8 {
        mxray::command::main(arguments)
    }
}
