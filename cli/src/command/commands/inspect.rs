//! `mxray inspect`.

use super::info;
use crate::command::{
    failure::{Failure, Result, Status},
    library::context,
    opening::Input,
    output::{self, Format},
};
use mxray::Inspector;
use mxray_inspector::tui::{self, Session, Watched};
use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

/// The command that `mxray FILE` stands for.
pub const NAME: &str = "inspect";

const AFTER_HELP: &str = "\
Press ? for the keys, and q to quit. Without a terminal this prints `mxray info FILE`.

Examples:
  mxray model.mxray
  mxray inspect cached.mxr --onnx model.onnx --profile run_kernel_trace.csv
  mxray inspect before.mxray --diff after.mxray";

/// Browse a program's nodes, instructions and assembly in the terminal
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// Show a profiler's trace as heat; it takes what `mxray profile` does, and can be repeated
    #[arg(long, value_name = "TRACE")]
    profile: Vec<PathBuf>,
    /// Show what differs in another build
    #[arg(long, value_name = "OTHER")]
    diff: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
}

pub fn run(Options { profile, diff, input }: Options) -> Result {
    if let Some(reason) = why_not_interactive() {
        output::notice(format_args!(
            "{reason}, so this is `mxray info`; for the program as text, use `mxray dump`"
        ));
        return info::describe(&input.file, &input.flags, Format::default());
    }
    let files = [&input.file].into_iter().chain(&diff).filter_map(|path| Watched::new(path)).collect();
    let view = input.open()?;
    let (mut inspector, mut times) = (view.inspector().clone(), None);
    if let Some(trace) = view.trace(&profile)? {
        let (traced, analysis) = view.analyse(&trace, None)?;
        times = Some(analysis.times().clone());
        inspector = traced.with_analysis(analysis);
    }
    let other =
        diff.map(|path| input.flags.open(&path).map(|other| (title(&path), other.inspector().clone())));
    let other = other.transpose()?;
    output::symbol_caveat([&inspector].into_iter().chain(other.as_ref().map(|(_, other)| other)))?;
    let session = Session {
        title: title(&input.file),
        length: view.length(),
        profile: times,
        other,
        notices: output::notices(),
        inspector,
        files,
    };
    Ok(tui::run(session, abort)?)
}

/// The inspector on the candidate of a comparison, readied before that is run so that no change to the file is missed.
pub struct Candidate<'a> {
    path: &'a Path,
    watched: Option<Watched>,
}

impl<'a> Candidate<'a> {
    /// `None`, with a note, if there is no terminal to show it on.
    pub fn new(path: &'a Path) -> Option<Self> {
        if let Some(reason) = why_not_interactive() {
            output::notice(format_args!("{reason}, so this is the report, without the inspector"));
            return None;
        }
        Some(Self { path, watched: Watched::new(path) })
    }

    /// `inspector` has the comparison.
    pub fn show(self, inspector: Inspector) -> Result {
        // A pipe cannot be read again.
        let source = self.watched.as_ref().map(|_| context().identify(self.path)).transpose()?;
        let session = Session {
            title: title(self.path),
            length: source
                .filter(|source| source.content().holds_program())
                .map(|source| source.file().bytes),
            profile: None,
            other: None,
            notices: output::notices(),
            inspector,
            files: Vec::from_iter(self.watched),
        };
        Ok(tui::run(session, abort)?)
    }
}

fn why_not_interactive() -> Option<&'static str> {
    if !io::stdout().is_terminal() {
        Some("standard output is not a terminal")
    } else if !io::stdin().is_terminal() {
        Some("standard input is not a terminal")
    } else {
        std::env::var_os("TERM").filter(|term| term == "dumb").map(|_| "TERM is `dumb`")
    }
}

fn title(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Ends the process from a thread that cannot return.
fn abort(error: Option<mxray_inspector::Error>) -> ! {
    output::exit(error.map_or(Failure::silent(Status::Other), Failure::from))
}
