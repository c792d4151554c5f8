//! The subcommands. Each is a module with an `Options` struct and a `run`.

mod debug;
pub mod inspect;
mod run;

use crate::failure::Result;

/// What to do. A command's help is the comment on its `Options`.
#[derive(clap::Subcommand)]
pub enum Command {
    #[command(name = inspect::NAME)]
    Inspect(inspect::Options),
    Run(run::Options),
    Debug(debug::Options),
}

impl Command {
    pub fn run(self) -> Result {
        match self {
            Self::Inspect(options) => inspect::run(options),
            Self::Run(options) => run::run(options),
            Self::Debug(options) => debug::run(options),
        }
    }
}
