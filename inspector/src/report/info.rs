//! What a file is. Nothing here costs more for a larger program of ours.

use super::{Printer, fit, json};
use crate::{
    Inspector, Result,
    attach::{Comparison, Fit},
    document::Table,
    query::FileInfo,
    text,
};
use mxray_format::{
    Content, SectionKind,
    migraphx::CacheName,
    model::{Dialect, Dim, TensorType, Variable},
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};

/// A file that could be read.
#[non_exhaustive]
pub struct Subject<'a> {
    /// Where it is.
    pub file: &'a FileInfo,
    /// What it holds.
    pub content: Content,
    /// Its program or, of an ONNX model, just its source graph.
    pub inspector: &'a Inspector,
    /// What it has to do with a model, if that was asked.
    pub comparison: Option<&'a Comparison>,
    /// The EPContext node whose program it is.
    pub partition: Option<&'a str>,
}

/// A file's line in a [`list`].
pub struct Listed {
    cells: Vec<String>,
    cache_name: Option<CacheName>,
    json: Value,
}

/// Counts and facts that are not in [`mxray_format::model::Facts`].
struct Summary {
    /// `recorded`, `inferred`, `stripped` or `none`; empty for a model.
    symbols: &'static str,
    kernels: usize,
    /// For a model, its operators with their counts, the most used first.
    operators: Vec<(String, usize)>,
}

/// Everything about one file. For an ONNX model, `inspector` holds just its source graph.
pub fn info(printer: &mut Printer, file: &FileInfo, inspector: &Inspector) -> Result<()> {
    describe(printer, &Subject::new(file, Content::File(file.kind), inspector))
}

/// The same as [`info`], with all that a subject can say.
pub fn describe(printer: &mut Printer, subject: &Subject) -> Result<()> {
    let &Subject { file, content, inspector, comparison, partition } = subject;
    let summary = Summary::of(content, inspector)?;
    if printer.is_json() {
        return printer.json(info_json(subject, &summary));
    }
    let (program, about) = (inspector.program(), inspector.program().facts());
    let mut facts = Table::plain();
    facts.field("kind", content.describe(file.version));
    facts.fields("partition", partition);
    facts.field("size", text::bytes(file.bytes) + &largest_parts(inspector));
    facts.fields("weights", about.without_weights.map(|lack| format!("absent: {}", text::bytes(lack.bytes))));
    facts.fields(
        "named for",
        CacheName::of(&file.path).map(|name| {
            format!("MIGraphX {}, graph {:x}, shapes {:x}", named_for(&name), name.graph, name.shapes)
        }),
    );
    let llvm = if about.llvm.is_empty() { String::new() } else { format!(", with LLVM {}", about.llvm) };
    facts.field("producer", format_args!("{}{llvm}", about.producer));
    facts.field("targets", about.targets.join(", "));
    facts.field(
        "options",
        text::some_of(about.options.iter().map(|(name, value)| format!("{name}={value}")), usize::MAX),
    );
    facts.field("model", format!("{}  {}", about.model_name, about.model_hash).trim());
    facts.fields("fit", comparison.map(|it| format!("{}: {}", it.fit.name(), it.reason)));
    let first_line = |value: &str| text::shorten(value.lines().next().unwrap_or_default(), 80).into_owned();
    facts.fields(
        "metadata",
        about.model_metadata.iter().map(|(key, value)| format!("{key}: {}", first_line(value))),
    );
    facts.fields("inputs", interface(&about.inputs));
    facts.fields("outputs", interface(&about.outputs));
    let given: HashSet<_> = about.inputs.iter().flat_map(|(_, shape)| shape.dims()).collect();
    let (free, measured) = about
        .variables
        .iter()
        .partition(|it| it.least == it.greatest || given.contains(&Dim::variable(&it.name)));
    let ranges = |list: Vec<&Variable>| {
        text::some_of(list.iter().map(|it| format!("{}={}", it.name, it.spell_range())), 12)
    };
    facts.field("free", ranges(free));
    facts.field("from data", ranges(measured));
    if program.node_count() > 0 {
        facts.field("nodes", program.node_count());
    }
    facts.field(
        "operators",
        text::some_of(summary.operators.iter().map(|(op, count)| format!("{count} {op}")), usize::MAX),
    );
    facts.fields("unsupported", file.unsupported.iter().map(|line| line.trim()));
    if !summary.symbols.is_empty() {
        let counts = [
            (program.instruction_count() as usize, "instruction"),
            (program.dispatch_count() as usize, "dispatch"),
            (summary.kernels, "distinct kernel"),
        ];
        facts.field("program", text::some_of(counts.map(|(count, noun)| text::counted(count, noun)), 3));
        facts.fields("scratch", Some(about.scratch_bytes).filter(|&bytes| bytes > 0).map(text::bytes));
        facts.field("symbols", summary.symbols);
    }
    if program.rewrite_count() > 0 {
        facts.field("history", text::counted(program.rewrite_count() as usize, "rewrite"));
        facts.field("passes", about.passes.join(", "));
    }
    facts.field("build id", &about.build_id);
    printer.compose(|document| document.section(file.path.display(), facts))
}

/// A line for each of several files.
pub fn list(printer: &mut Printer, files: impl IntoIterator<Item = Listed>) -> Result<()> {
    let files: Vec<_> = files.into_iter().collect();
    let has_names = files.iter().any(|file| file.cache_name.is_some());
    let mut table = Table::new(match has_names {
        true => &[
            "file",
            "kind",
            ">version",
            "producer",
            "target",
            ">size",
            "symbols",
            "status",
            "named for",
            "inputs",
        ],
        false => &["file", "kind", ">version", "producer", "target", ">size", "symbols", "status", "inputs"],
    });
    for Listed { mut cells, cache_name, json } in files {
        if has_names {
            cells.insert(cells.len() - 1, cache_name.as_ref().map_or("-".into(), named_for));
        }
        if printer.is_json() { printer.json(json)? } else { table.row(cells) }
    }
    printer.compose(|document| document.table(0, table))
}

impl<'a> Subject<'a> {
    /// A file, and what it holds.
    pub fn new(file: &'a FileInfo, content: Content, inspector: &'a Inspector) -> Self {
        Self { file, content, inspector, comparison: None, partition: None }
    }

    fn status(&self) -> &'static str {
        match self.comparison.map(|comparison| comparison.fit) {
            Some(fit @ (Fit::Stale | Fit::Foreign)) => fit.name(),
            None | Some(Fit::Fits) if self.file.notices.is_empty() => "ok",
            _ => "doubtful",
        }
    }
}

impl Listed {
    /// A file that could be read.
    pub fn sound(file: &FileInfo, inspector: &Inspector) -> Result<Self> {
        Self::of(&Subject::new(file, Content::File(file.kind), inspector))
    }

    /// The same as [`sound`](Self::sound), with all that a subject can say.
    pub fn of(subject: &Subject) -> Result<Self> {
        let &Subject { file, content, inspector, comparison, .. } = subject;
        let (summary, about) = (Summary::of(content, inspector)?, inspector.program().facts());
        let last = match comparison.filter(|comparison| comparison.fit != Fit::Fits) {
            Some(comparison) => comparison.reason.clone(),
            None => text::some_of(about.inputs.iter().map(|(name, shape)| format!("{name} {shape}")), 4),
        };
        let cells = Self::cells(
            file,
            content,
            [&about.producer, &about.targets.join(","), summary.symbols, subject.status(), &last],
        );
        Ok(Self { cells, cache_name: CacheName::of(&file.path), json: info_json(subject, &summary) })
    }

    /// A file that could not, with a word for its state, such as `damaged`, and the reason.
    pub fn faulty(file: &FileInfo, status: &str, reason: &str) -> Self {
        Self::faulty_as(file, Content::File(file.kind), status, reason)
    }

    /// The same as [`faulty`](Self::faulty), for a file that may hold what its `kind` has no word for.
    pub fn faulty_as(file: &FileInfo, content: Content, status: &str, reason: &str) -> Self {
        let cells =
            Self::cells(file, content, ["", "", "", status, reason.lines().next().unwrap_or_default()]);
        Self {
            cells,
            cache_name: CacheName::of(&file.path),
            json: json::merged(file_json(file, content), json!({ "status": status, "error": reason })),
        }
    }

    fn cells(
        file: &FileInfo,
        content: Content,
        [producer, targets, symbols, status, last]: [&str; 5],
    ) -> Vec<String> {
        let (path, size) = (file.path.display().to_string(), text::bytes(file.bytes));
        let version = file.version.map(|version| version.to_string()).unwrap_or_default();
        let cells = [&path, content.name(), &version, producer, targets, &size, symbols, status];
        let cells = cells.into_iter().map(|cell| if cell.is_empty() { "-" } else { cell });
        cells.chain([last]).map(str::to_owned).collect()
    }
}

impl Summary {
    fn of(content: Content, inspector: &Inspector) -> Result<Self> {
        let program = inspector.program();
        let mut summary =
            Self { symbols: "", kernels: program.kernel_count() as usize, operators: Vec::new() };
        if program.instruction_count() == 0 && !content.holds_program() {
            let mut counts = BTreeMap::<String, usize>::new();
            for id in inspector.node_ids() {
                *counts.entry(program.get(id)?.op_type).or_default() += 1;
            }
            summary.operators.extend(counts);
            summary.operators.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            return Ok(summary);
        }
        summary.symbols = inspector.symbol_state()?;
        if program.facts().dialect == Dialect::Migraphx {
            // Equal kernels have code objects that differ in a stamp.
            let firsts = inspector.first_with_same_code()?;
            summary.kernels = firsts.iter().enumerate().filter(|(at, first)| first.index() == *at).count();
        }
        Ok(summary)
    }
}

fn named_for(name: &CacheName) -> String {
    format!("{} on {}", name.version, name.gpu.as_deref().unwrap_or("an unknown GPU"))
}

/// ` (weights 90.3 MB, code 412 kB)`, where the section table says.
fn largest_parts(inspector: &Inspector) -> String {
    let Some(layout) = inspector.program().layout() else { return String::new() };
    let [weights, code] = [SectionKind::Weights, SectionKind::Code].map(|kind| {
        text::bytes(
            layout.sections.iter().filter(|section| section.kind == kind).map(|section| section.size).sum(),
        )
    });
    format!(" (weights {weights}, code {code})")
}

fn interface(tensors: &[(String, TensorType)]) -> impl Iterator<Item = String> {
    let widths = tensors.iter().map(|(name, _)| text::width(&text::safe(name)));
    let widest = widths.max().unwrap_or(0);
    tensors.iter().map(move |(name, shape)| format!("{}  {shape}", text::fit(name, widest)))
}

pub(super) fn file_json(file: &FileInfo, content: Content) -> Value {
    let cache_name = CacheName::of(&file.path).map(|name| {
        let [graph, shapes] = [name.graph, name.shapes].map(|hash| format!("{hash:x}"));
        json!({ "version": name.version, "gpu": name.gpu, "graph": graph, "shapes": shapes })
    });
    json!({
        "path": file.path.to_string_lossy(),
        "kind": content.name(),
        "version": file.version,
        "bytes": file.bytes,
        "cache_name": cache_name,
    })
}

fn info_json(subject: &Subject, summary: &Summary) -> Value {
    let &Subject { file, content, inspector, comparison, partition } = subject;
    let (program, about) = (inspector.program(), inspector.program().facts());
    let tensors = |tensors: &[(String, TensorType)]| -> Value {
        tensors.iter().map(|(name, shape)| json!({ "name": name, "shape": shape.to_string() })).collect()
    };
    let own = json!({
        "status": subject.status(),
        "error": null,
        "notices": file.notices,
        "producer": json::known(&about.producer),
        "llvm": json::known(&about.llvm),
        "targets": about.targets,
        "options": about.options.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect::<Value>(),
        "model": json::known(&about.model_name),
        "model_hash": json::known(&about.model_hash),
        "metadata": json::pairs(&about.model_metadata),
        "inputs": tensors(&about.inputs),
        "outputs": tensors(&about.outputs),
        "nodes": program.node_count(),
        "operators": summary.operators.iter().cloned().collect::<Value>(),
        "unsupported": file.unsupported,
        "instructions": program.instruction_count(),
        "dispatches": program.dispatch_count(),
        "kernels": summary.kernels,
        "scratch_bytes": about.scratch_bytes,
        "symbols": json::known(summary.symbols),
        "rewrites": program.rewrite_count(),
        "passes": about.passes,
        "build_id": json::known(&about.build_id),
        "absent_bytes": about.without_weights.map_or(0, |lack| lack.bytes),
        "partition": partition,
        "dims": json::variables(&about.variables),
    });
    json::merged(json::merged(file_json(file, content), own), fit::json(comparison))
}
