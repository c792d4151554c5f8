//! The subcommands. Each is a module with an `Options` struct and a `run`.

mod compare;
mod compile;
mod completions;
mod cut;
mod debug;
mod diff;
mod dump;
mod extract;
pub mod info;
pub mod inspect;
mod man;
mod migrate;
mod profile;
mod run;
mod size;
mod strip;
mod trace;
mod verify;

use crate::command::failure::Result;

/// What to do. A command's help is the comment on its `Options`.
#[derive(clap::Subcommand)]
pub enum Command {
    #[command(name = inspect::NAME)]
    Inspect(inspect::Options),
    Dump(dump::Options),
    Info(info::Options),
    Trace(trace::Options),
    Extract(extract::Options),
    Size(size::Options),
    Diff(diff::Options),
    Profile(profile::Options),
    Compile(compile::Options),
    Run(run::Options),
    Debug(debug::Options),
    Compare(compare::Options),
    Cut(cut::Options),
    Verify(verify::Options),
    Migrate(migrate::Options),
    Strip(strip::Options),
    Completions(completions::Options),
    Man(man::Options),
}

impl Command {
    /// `definition` gives the whole command line, for the commands that describe it.
    pub fn run(self, definition: fn() -> clap::Command) -> Result {
        match self {
            Self::Inspect(options) => inspect::run(options),
            Self::Dump(options) => dump::run(options),
            Self::Info(options) => info::run(options),
            Self::Trace(options) => trace::run(options),
            Self::Extract(options) => extract::run(options),
            Self::Size(options) => size::run(options),
            Self::Diff(options) => diff::run(options),
            Self::Profile(options) => profile::run(options),
            Self::Compile(options) => compile::run(options),
            Self::Run(options) => run::run(options),
            Self::Debug(options) => debug::run(options),
            Self::Compare(options) => compare::run(options),
            Self::Cut(options) => cut::run(options),
            Self::Verify(options) => verify::run(options),
            Self::Migrate(options) => migrate::run(options),
            Self::Strip(options) => strip::run(options),
            Self::Completions(options) => completions::run(options, definition()),
            Self::Man(options) => man::run(options, definition()),
        }
    }
}
