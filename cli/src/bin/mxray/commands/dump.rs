//! `mxray dump`.

use crate::{
    failure::{Failure, Result},
    library::context,
    opening::{Input, Shown},
    output::{self, Format},
};
use mxray::OpenOptions;
use mxray_format::{
    Category, Content, FileKind,
    model::{EntityId, InstructionId},
    text,
};
use mxray_inspector::{Inspector, report};
use std::collections::BTreeSet;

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
    let dump = |opened: &Shown| {
        let inspector = &match &options.after {
            Some(pass) => opened.inspector.after_pass_named(pass)?,
            None => opened.inspector.clone(),
        };

        if options.nodes {
            nodes(&options, inspector)
        } else if options.map {
            map(&options, inspector)
        } else if options.isa {
            isa(&options, inspector)
        } else if options.dot {
            dot(&options, inspector)
        } else if options.migraphx {
            let ids = options.instructions(inspector)?;
            output::print(|out| Ok(report::migraphx(out, inspector, ids.into_iter())?))
        } else if options.symbols || options.format.json {
            symbols(&options, inspector)
        } else {
            program_text(&options, opened, inspector)
        }?;
        output::symbol_caveat([inspector])
    };
    dump(&options.open()?).map_err(|failure| options.input.blame(failure))
}

fn program_text(options: &Options, opened: &Shown, inspector: &Inspector) -> Result {
    let file = opened.file.holds_program().then(|| opened.file.path.to_string_lossy().into_owned());
    let complete = opened.file.kind == FileKind::Text;
    let settings = text::Options { numbered: options.numbered, file, complete, ..text::Options::default() };
    output::print(|out| Ok(text::Printer::new(inspector.program(), settings).print(out).map(drop)?))
}

fn symbols(options: &Options, inspector: &Inspector) -> Result {
    inspector.explain_no_nodes().into_iter().for_each(output::notice);
    let ids = options.instructions(inspector)?;
    options.format.print(|printer| report::symbols(printer, inspector, ids.into_iter()))
}

fn nodes(options: &Options, inspector: &Inspector) -> Result {
    inspector.explain_no_nodes().into_iter().for_each(output::notice);
    let mut ids = options.named_nodes(inspector)?;
    for query in &options.instruction {
        let row = inspector.row(inspector.find_instruction(query)?)?;
        ids.extend(row.symbols.iter().map(|symbol| symbol.entity));
    }
    let chosen = inspector.node_ids().filter(|id| !options.is_filtered() || ids.contains(id));
    options.format.print(|printer| report::nodes(printer, inspector, chosen))
}

fn map(options: &Options, inspector: &Inspector) -> Result {
    inspector.explain_no_nodes().into_iter().for_each(output::notice);
    let named =
        options.instruction.iter().map(|query| inspector.outermost(inspector.find_instruction(query)?));
    let (nodes, instructions) =
        (options.named_nodes(inspector)?, named.collect::<mxray_inspector::Result<_>>()?);
    let only = options.is_filtered().then_some((&nodes, &instructions));
    options.format.print(|printer| report::map(printer, inspector, only))
}

fn isa(options: &Options, inspector: &Inspector) -> Result {
    options.input.note_other_targets();
    let outermost = options.instructions(inspector)?.into_iter().map(|id| inspector.outermost(id));
    let (mut dispatches, mut no_code) = (Vec::new(), BTreeSet::new());
    for id in outermost.collect::<mxray_inspector::Result<BTreeSet<_>>>()? {
        let Some(launch) = inspector.program().get(id)?.launch else { continue };
        no_code.extend(inspector.explain_no_code(launch.kernel())?);
        dispatches.push(id);
    }
    no_code.into_iter().for_each(|reason| output::notice(format_args!("no machine code: {reason}")));
    if dispatches.is_empty() && options.is_filtered() {
        return Err(Failure::new(
            Category::NoMatch,
            "no dispatch works for that; `mxray trace` tells what became of it",
        ));
    } else if dispatches.is_empty() {
        output::notice("the program holds no machine code");
    }
    let failures = options.format.print(|printer| report::isa(printer, inspector, dispatches.into_iter()))?;
    let mut worst = None;
    for (dispatch, error) in failures {
        output::error(format_args!("{dispatch}: {error}"));
        worst = worst.max(Some(Failure::from(error).status));
    }
    worst.map_or(Ok(()), |status| Err(Failure::silent(status)))
}

fn dot(options: &Options, inspector: &Inspector) -> Result {
    let centre = options.is_filtered().then(|| options.instructions(inspector)).transpose()?;
    let around = centre.as_deref().map(|centre| (centre, options.depth.unwrap_or(2)));
    options.format.print(|printer| report::dot(printer, inspector, around))
}

impl Options {
    /// A text that is only to be printed is not compiled, which could fuse it in another way.
    fn open(&self) -> Result<Shown> {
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
        Ok(Shown { file: opened.file().clone(), inspector: opened.inspector(), opened })
    }

    fn is_filtered(&self) -> bool {
        !self.node.is_empty() || !self.instruction.is_empty()
    }

    fn named_nodes(&self, inspector: &Inspector) -> Result<BTreeSet<EntityId>> {
        let found = self.node.iter().map(|query| inspector.find_nodes(query));
        Ok(found.collect::<mxray_inspector::Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The instructions that were asked for, with the bodies of those named directly; else all.
    fn instructions(&self, inspector: &Inspector) -> Result<Vec<InstructionId>> {
        if !self.is_filtered() {
            return Ok(inspector.instruction_ids().collect());
        }
        let mut ids = BTreeSet::new();
        for node in self.named_nodes(inspector)? {
            ids.extend(inspector.node(node)?.instructions);
        }
        for query in &self.instruction {
            let id = inspector.find_instruction(query)?;
            ids.insert(id);
            ids.extend(inspector.body_of(&inspector.program().get(id)?)?);
        }
        Ok(ids.into_iter().collect())
    }
}
