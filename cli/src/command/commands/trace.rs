//! `mxray trace`.

use crate::command::{
    failure::{Failure, Result},
    opening::Input,
    output::{self, Format},
    progress,
};
use mxray::{
    Category, View,
    query::{Address, Log},
    report,
};
use std::{
    io,
    num::ParseIntError,
    path::{Path, PathBuf},
};

const AFTER_HELP: &str = "\
Examples:
  mxray trace model.mxray --node /encoder/layer.0/attention/Softmax
  mxray trace model.mxray --node 'Pow#41'
  mxray trace model.mxray --instruction 13
  mxray trace model.mxray --pc add_exp+0x5c
  mxray trace cached.mxr --pc @13+0x5c
  mxray trace cached.mxr --pc 0x7fd4f100d660 --load-base 0x7fd4f100c000 --kernel add_kernel
  mxray trace cached.mxr --scratch 8256
  journalctl -u serve | mxray trace cached.mxr --log -

The exit status is 1 if nothing matches, or if a log has no evidence or is of another program.";

const NOT_PC: [&str; 4] = ["node", "instruction", "scratch", "log"];

/// Tell what happened to a node, why an instruction or an address is there, or what a log points at
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, group = clap::ArgGroup::new("question").required(true))]
pub struct Options {
    /// A node's name, its OpType#id, a tensor's name, or a glob of * and ?
    #[arg(long, value_name = "NAME", group = "question", allow_hyphen_values = true)]
    node: Option<String>,
    /// An instruction's index, its MIGraphX label, or the name of a tensor that it holds
    #[arg(long, value_name = "N", group = "question")]
    instruction: Option<String>,
    /// KERNEL+0xOFFSET, in all that kernel's dispatches, @N+0xOFFSET, in that one, or 0xADDRESS with --load-base
    #[arg(long, value_name = "ADDRESS", group = "question")]
    pc: Option<String>,
    /// Where the code object of an absolute --pc was loaded
    #[arg(long, alias = "base", value_name = "ADDRESS", value_parser = number, conflicts_with_all = NOT_PC)]
    load_base: Option<u64>,
    /// The kernel, or the dispatch @N, of that code object [default: all that have code there]
    #[arg(long, value_name = "KERNEL", requires = "load_base", conflicts_with_all = NOT_PC)]
    kernel: Option<String>,
    /// A byte of the scratch arena: which values live there, and when
    #[arg(long, value_name = "OFFSET", group = "question", value_parser = number)]
    scratch: Option<u64>,
    /// The output of a run that crashed, hung or made a NaN, or - for standard input
    #[arg(long, value_name = "LOG", group = "question")]
    log: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

pub fn run(options: Options) -> Result {
    options.input.note_other_targets();
    let log = options.log.as_deref().map(read_log).transpose()?;
    options.input.read(|view| {
        let (inspector, format) = (view.inspector(), options.format);
        if let Some(log) = &log {
            let (inspector, diagnosis) = view.diagnose(log)?;
            format.print(|printer| report::diagnosis(printer, &inspector, &diagnosis))?;
        } else if let Some(name) = &options.node {
            let ids = inspector.find_nodes(name)?;
            format
                .print(|printer| ids.into_iter().try_for_each(|id| report::story(printer, inspector, id)))?;
        } else if let Some(label) = &options.instruction {
            format.print(|printer| {
                report::instruction(printer, inspector, inspector.find_instruction(label)?)
            })?;
        } else if let Some(offset) = options.scratch {
            format.print(|printer| report::scratch(printer, inspector, offset))?;
        } else {
            let addresses = addresses(&options, view)?;
            format.print(|printer| {
                addresses.iter().try_for_each(|at| report::address(printer, inspector, at))
            })?;
        }
        output::symbol_caveat([inspector])
    })
}

fn number(text: &str) -> Result<u64, ParseIntError> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    }
}

fn read_log(path: &Path) -> Result<Log> {
    let log = match path == Path::new("-") {
        true => Log::from_reader(io::stdin().lock()),
        false => progress::during("reading the log", |_| Log::read(path)),
    }?;
    log.notes().iter().for_each(output::notice);
    Ok(log)
}

fn addresses(options: &Options, view: &View) -> Result<Vec<Address>> {
    let pc = options.pc.as_deref().unwrap_or_default();
    let usage = |message| Err(Failure::new(Category::Usage, message));
    match (number(pc.trim()), options.load_base) {
        (Err(_), None) => Ok(vec![view.inspector().find_address(pc)?]),
        (Err(_), Some(_)) => {
            usage("with --load-base, --pc takes an absolute address, such as 0x7fd4f100d660")
        }
        (Ok(_), None) => usage("an absolute address needs --load-base; without one, give KERNEL+0xOFFSET"),
        (Ok(pc), Some(base)) => Ok(view.loaded_at(pc, base, options.kernel.as_deref())?),
    }
}
