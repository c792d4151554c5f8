//! `mxray dump`.

use crate::command::{
    failure::{Failure, Result},
    library::context,
    opening::Input,
    output::{self, Format},
};
use mxray::{Content, FileKind, OpenOptions, Selection, View, report};
use mxray_format::text;

const AFTER_HELP: &str = "\
Piped, --symbols, --nodes and --map print tab-separated columns and no header:
  module, index, op, kernel, symbols
  id, name, op_type, fate, instructions
  node, op_type, index, kernel, op, fate

Examples:
  mxray dump model.mxray
  mxray dump model.mxray --after import
  mxray dump model.mxray --symbols | grep Softmax
  mxray dump model.mxray --map | cut -f1-4
  mxray dump model.mxray --isa --node '*/layer.0/*/Softmax'
  mxray dump model.mxray --dot --node /fc/Gemm | dot -Tsvg > near.svg";

/// Print a program: as text, or its symbols, nodes, machine code or graph
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// Each instruction with the nodes whose work it does
    #[arg(long, group = "view")]
    symbols: bool,
    /// Each source node with its fate and its instructions
    #[arg(long, group = "view")]
    nodes: bool,
    /// Node, operator, instruction and kernel on a line, for each pair of node and instruction
    #[arg(long, group = "view")]
    map: bool,
    /// Each dispatch's machine code, with the nodes of each machine instruction
    #[arg(long, group = "view")]
    isa: bool,
    /// A graph for Graphviz
    #[arg(long, group = "view", conflicts_with = "json")]
    dot: bool,
    /// A MIGraphX program in MIGraphX's own words, to compare with its logs
    #[arg(long, group = "view", conflicts_with = "json")]
    migraphx: bool,
    #[command(flatten)]
    format: Format,
    /// Only what concerns this node: a name, OpType#id, tensor name or glob
    #[arg(long, value_name = "NAME", requires = "view")]
    node: Vec<String>,
    /// Only what concerns this instruction: an index or a label
    #[arg(long, value_name = "N", requires = "view")]
    instruction: Vec<String>,
    /// With --dot and --node or --instruction, how many edges away to draw [default: 2]
    #[arg(long, value_name = "N", requires = "dot")]
    depth: Option<usize>,
    /// The program as it stood after this pass; `info` lists the passes
    #[arg(long, value_name = "PASS", conflicts_with_all = ["nodes", "map", "isa"])]
    after: Option<String>,
    /// Number the values instead of naming them
    #[arg(long, conflicts_with_all = ["view", "json"])]
    numbered: bool,
    #[command(flatten)]
    input: Input,
}

pub fn run(options: Options) -> Result {
    let dump = |view: View| {
        let view = &options.after.iter().try_fold(view, |view, pass| view.after_pass(pass))?;
        let (inspector, format, selection) = (view.inspector(), options.format, &options.selection());
        if options.nodes {
            let ids = view.nodes(selection)?;
            format.print(|printer| report::nodes(printer, inspector, ids.into_iter()))
        } else if options.map {
            map(format, view, selection)
        } else if options.isa {
            options.input.note_other_targets();
            isa(format, view, selection)
        } else if options.dot {
            let centre = (!selection.is_all()).then(|| view.instructions(selection)).transpose()?;
            let around = centre.as_deref().map(|centre| (centre, options.depth.unwrap_or(2)));
            format.print(|printer| report::dot(printer, inspector, around))
        } else if options.migraphx {
            let ids = view.instructions(selection)?;
            output::print(|out| Ok(report::migraphx(out, inspector, ids.into_iter())?))
        } else if options.symbols || format.json {
            view.note_no_nodes();
            let ids = view.instructions(selection)?;
            format.print(|printer| report::symbols(printer, inspector, ids.into_iter()))
        } else {
            program_text(view, options.numbered)
        }?;
        output::symbol_caveat([inspector])
    };
    dump(options.open()?).map_err(|failure| options.input.blame(failure))
}

fn program_text(view: &View, numbered: bool) -> Result {
    let opened = view.opened().file();
    let file = opened.holds_program().then(|| opened.path.to_string_lossy().into_owned());
    let settings =
        text::Options { numbered, file, complete: opened.kind == FileKind::Text, ..text::Options::default() };
    output::print(|out| Ok(text::Printer::new(view.inspector().program(), settings).print(out).map(drop)?))
}

fn map(format: Format, view: &View, selection: &Selection) -> Result {
    view.note_no_nodes();
    let inspector = view.inspector();
    let named =
        selection.instructions.iter().map(|query| inspector.outermost(inspector.find_instruction(query)?));
    let (nodes, instructions) =
        (view.named_nodes(selection)?, named.collect::<mxray_inspector::Result<_>>()?);
    let only = (!selection.is_all()).then_some((&nodes, &instructions));
    format.print(|printer| report::map(printer, inspector, only))
}

fn isa(format: Format, view: &View, selection: &Selection) -> Result {
    let dispatches = view.dispatches(selection)?;
    let failures = format.print(|printer| report::isa(printer, view.inspector(), dispatches.into_iter()))?;
    let mut worst = None;
    for (dispatch, error) in failures {
        output::error(format_args!("{dispatch}: {error}"));
        worst = worst.max(Some(Failure::from(error).status));
    }
    worst.map_or(Ok(()), |status| Err(Failure::silent(status)))
}

impl Options {
    /// A text that is only to be printed is not compiled, which could fuse it in another way.
    fn open(&self) -> Result<View> {
        let (Input { file, flags }, mut source) = (&self.input, context().identify(&self.input.file)?);
        let has_view = self.symbols
            || self.nodes
            || self.map
            || self.isa
            || self.dot
            || self.migraphx
            || self.format.json;
        let asks_more = has_view
            || self.after.is_some()
            || flags.onnx.is_some()
            || flags.weights.is_some()
            || flags.compile.changes_the_program();
        if !matches!(source.content(), Content::File(FileKind::Text) | Content::MigraphxDump) || asks_more {
            return flags.open_source(source);
        }
        let opened =
            context().read(&mut source, &OpenOptions::default()).map_err(|error| error.about(file))?;
        Ok(context().view(opened, &[])?)
    }

    fn selection(&self) -> Selection {
        Selection { nodes: self.node.clone(), instructions: self.instruction.clone() }
    }
}
