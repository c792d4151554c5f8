//! `mxray trace`.

use crate::{
    failure::Result,
    opening::Input,
    output::{self, Format},
};
use mxray_inspector::report;

const AFTER_HELP: &str = "\
Examples:
  mxray trace model.mxray --node /encoder/layer.0/attention/Softmax
  mxray trace model.mxray --node 'Pow#41'
  mxray trace model.mxray --instruction 13
  mxray trace model.mxray --pc add_exp+0x5c
  mxray trace cached.mxr --pc @13+0x5c

The exit status is 1 if nothing matches.";

/// Tell what happened to a node, or why an instruction or an address is there
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, group = clap::ArgGroup::new("question").required(true))]
pub struct Options {
    /// A node's name, its OpType#id, a tensor's name, or a glob of * and ?
    #[arg(long, value_name = "NAME", group = "question", allow_hyphen_values = true)]
    node: Option<String>,
    /// An instruction's index, its MIGraphX label, or the name of a tensor that it holds
    #[arg(long, value_name = "N", group = "question")]
    instruction: Option<String>,
    /// KERNEL+0xOFFSET, in all that kernel's dispatches, or @N+0xOFFSET, in that one
    #[arg(long, value_name = "ADDRESS", group = "question")]
    pc: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    input: Input,
}

pub fn run(options: Options) -> Result {
    options.input.note_other_targets();
    options.input.read(|opened| {
        let inspector = &opened.inspector;

        options.format.print(|printer| match (&options.node, &options.instruction, &options.pc) {
            (Some(name), ..) => inspector
                .find_nodes(name)?
                .into_iter()
                .try_for_each(|id| report::story(printer, inspector, id)),
            (_, Some(label), _) => {
                report::instruction(printer, inspector, inspector.find_instruction(label)?)
            }
            (_, _, pc) => report::address(
                printer,
                inspector,
                &inspector.find_address(pc.as_deref().unwrap_or_default())?,
            ),
        })?;
        output::symbol_caveat([inspector])
    })
}
