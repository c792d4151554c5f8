//! Where outputs go.

use crate::command::{
    failure::{Failure, Result},
    output,
};
use clap::builder::{PathBufValueParser, TypedValueParser};
use mxray_format::{Category, STANDARD_OUTPUT, inputs};
use mxray_inspector::query::FileInfo;
use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

/// Where a changed copy of `FILE` goes.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Destination {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT", value_parser = file())]
    pub output: Option<PathBuf>,
    /// Replace FILE. It stays as it is until the new one is complete
    #[arg(long)]
    pub in_place: bool,
}

impl Destination {
    pub fn path<'a>(&'a self, input: &'a Path) -> Option<&'a Path> {
        self.output.as_deref().or(self.in_place.then_some(input))
    }

    /// Whether the output is `input` itself, under whatever name.
    pub fn replaces(&self, input: &Path) -> bool {
        self.path(input)
            .is_some_and(|output| output != STANDARD_OUTPUT && inputs::is_same_file(output, input))
    }

    /// Readies the output for a changed copy of `input`. Of all inputs it may be that one, if that holds a program.
    pub fn claim(&self, input: &FileInfo) -> Result {
        if self.replaces(&input.path) && input.holds_program() {
            inputs::give_up(&input.path);
        }
        self.path(&input.path).map_or(Ok(()), claim_for_binary)
    }
}

/// Parses the name of a file to write.
pub fn file() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| if path.as_os_str() == "-" { STANDARD_OUTPUT.into() } else { path })
}

/// Parses the name of a folder to write into.
pub fn folder() -> impl TypedValueParser<Value = PathBuf> {
    let problem = "a folder of files cannot go to standard output; for one named `-`, write ./-";
    PathBufValueParser::new()
        .try_map(move |path| if path.as_os_str() == "-" { Err(problem) } else { Ok(path) })
}

/// Makes sure, before the work, that a file may be written. Nothing else is then printed into it.
pub fn claim(path: &Path) -> Result {
    if path == STANDARD_OUTPUT {
        output::cede();
    }
    Ok(inputs::check_output(path)?)
}

/// The same for a file that is not text.
pub fn claim_for_binary(path: &Path) -> Result {
    if path == STANDARD_OUTPUT && io::stdout().is_terminal() {
        return Err(Failure::new(
            Category::Usage,
            "a binary file is not for a terminal; pipe it, or name a file",
        ));
    }
    claim(path)
}

/// Whether two outputs, which need not exist yet, are one file.
pub fn is_same_place(one: &Path, other: &Path) -> bool {
    let absolute = |path| std::path::absolute(path).ok();
    absolute(one) == absolute(other) || inputs::is_same_file(one, other)
}
