//! Where a file's bytes go.

use super::{
    Printer, json,
    ranking::{largest, remainder, scope_rows},
};
use crate::{
    Inspector, Result,
    document::{Document, Link, Table},
    parallel::side_by_side,
    query::{Cause, ScopeTree, Size, Symbol, Waste},
    text::{self, bytes, percent},
};
use mxray_format::{
    Setting,
    model::{Dialect, EntityId, InstructionId, Variable},
};
use serde_json::{Value, json};

/// The columns that the scratch arena's use is drawn in.
const CHART_WIDTH: usize = 72;

/// A file's bytes by section, scope and node, its wasteful constants, and its use of scratch.
/// As text, each list has at most `top` rows.
pub fn size(printer: &mut Printer, inspector: &Inspector, size: &Size, top: usize) -> Result<()> {
    printer.report(|| document(inspector, size, top), || size_json(inspector, size))
}

/// What is told beside the size itself.
struct Survey {
    tree: ScopeTree,
    waste: Vec<Waste>,
    scratch: Vec<(InstructionId, u64)>,
}

fn survey(inspector: &Inspector, size: &Size) -> Result<Survey> {
    let ((tree, waste), scratch) = side_by_side(
        || Ok((inspector.scope_tree()?, inspector.waste(size)?)),
        || inspector.scratch_over_run(),
    )?;
    Ok(Survey { tree, waste, scratch })
}

pub fn document(inspector: &Inspector, size: &Size, top: usize) -> Result<Document> {
    let (mut document, Survey { tree, waste, scratch }) = (Document::default(), survey(inspector, size)?);
    let share = |part: u64| [bytes(part), percent(part, size.total)];

    let mut sections = Table::new(&[">size", ">share", "kind", "~sections"]);
    let mut kinds: Vec<_> = size.sections.iter().map(|part| part.kind).collect();
    kinds.sort();
    kinds.dedup();
    let of_kind = |kind| size.sections.iter().filter(move |part| part.kind == kind);
    let amounts: Vec<u64> = kinds.iter().map(|&kind| of_kind(kind).map(|part| part.bytes).sum()).collect();
    for at in largest(&amounts, usize::MAX) {
        let names: Vec<_> =
            of_kind(kinds[at]).map(|part| &*part.name).filter(|&name| name != kinds[at].name()).collect();
        sections.row(share(amounts[at]).into_iter().chain([kinds[at].name().into(), names.join(", ")]));
        sections.about(None, amounts[at]);
    }
    document.section(format_args!("{} ({} bytes) by section", bytes(size.total), size.total), sections);

    let by_node = size.by_node();
    let split = |weights: u64, code: u64| share(weights + code).into_iter().chain([weights, code].map(bytes));
    let (mut scopes, [weights, code]) = (
        Table::new(&[">size", ">share", ">weights", ">code", "scope"]),
        [&size.weights, &size.code].map(|part| tree.sums(part)),
    );
    scope_rows(&mut scopes, &tree, &tree.sums(&by_node), top, |scope| {
        split(weights[scope], code[scope]).collect()
    });
    document.section("By scope", scopes);

    let (mut nodes, shown) =
        (Table::new(&[">size", ">share", ">weights", ">code", "node"]), largest(&by_node, top));
    for &node in &shown {
        nodes.row(
            split(size.weights[node], size.code[node]).chain([inspector.node_title(EntityId::at(node))?]),
        );
        nodes.about(Link::Node(EntityId::at(node)), by_node[node]);
    }
    if !nodes.is_empty() {
        let more = remainder(&by_node, &shown).map(|(count, sum)| (sum, text::counted(count, "more node")));
        for (amount, what) in more.into_iter().chain([(size.other, "tables, and what names no node".into())])
        {
            nodes.row(share(amount).into_iter().chain([String::new(), String::new(), format!("({what})")]));
        }
        document.section("By node", nodes);
    } else {
        let mut constants = Table::new(&[">size", ">share", "constant", "shape"]);
        for &(id, stored) in size.constants.iter().take(top) {
            let row = inspector.row(id)?;
            constants.row(share(stored).into_iter().chain([row.label.clone(), row.shapes()]));
            constants.about(Link::Instruction(id), stored);
        }
        document.section("Largest constants", constants);
    }
    wasteful(&mut document, inspector, &waste, top)?;
    scratch_chart(&mut document, inspector, &scratch)?;
    Ok(document)
}

fn wasteful(document: &mut Document, inspector: &Inspector, waste: &[Waste], top: usize) -> Result<()> {
    let mut table = Table::new(&[">saving", "constant", "shape", "why", "~nodes"]);
    for waste in waste.iter().take(top) {
        let row = inspector.row(waste.constant)?;
        let why = match waste.cause {
            Cause::Duplicate(first) => format!("a duplicate of {}", inspector.row_in_brief(first)?.label),
            Cause::RepeatedRow(times) => format!("one row repeated {times} times"),
        };
        table.row([bytes(waste.bytes), row.label.clone(), row.shapes(), why, Symbol::summary(&row.symbols)]);
        table.about(Link::Instruction(row.id), waste.bytes);
    }
    let saving = bytes(waste.iter().map(|waste| waste.bytes).sum());
    document
        .section(format_args!("{} could be {saving} smaller", text::counted(waste.len(), "constant")), table);
    Ok(())
}

fn scratch_chart(
    document: &mut Document,
    inspector: &Inspector,
    steps: &[(InstructionId, u64)],
) -> Result<()> {
    let Some(&(id, peak)) = steps.iter().rev().max_by_key(|step| step.1).filter(|step| step.1 > 0) else {
        return Ok(());
    };
    let row = inspector.row(id)?;
    let columns = steps.chunks(steps.len().div_ceil(CHART_WIDTH));
    let heights: Vec<u64> = columns.filter_map(|steps| steps.iter().map(|step| step.1).max()).collect();
    let mut facts = Table::plain();
    let (about, has_submodules) = (inspector.program().facts(), inspector.program().module_count() > 1);
    let extent =
        if about.dialect == Dialect::Migraphx && has_submodules { " in all modules together" } else { "" };
    facts.field("arena", bytes(about.scratch_bytes) + extent);
    let open = || about.variables.iter().filter(|it| it.least < it.greatest);
    if open().next().is_some() {
        let names = text::some_of(open().map(|it| &it.name), 4);
        facts.field(
            "beside it",
            format_args!(
                "what depends on {names}; {} shows one shape",
                inspector.wording().name(Setting::Dim)
            ),
        );
    }
    if open().any(|it| it.greatest >= Variable::LIMIT) {
        document.section("Scratch memory", facts);
        return Ok(());
    }
    let bound = if open().next().is_some() { "at most " } else { "" };
    facts.field("peak", format_args!("{bound}{} in use at {}", bytes(peak), row.heading()));
    facts.field("", Symbol::summary(&row.symbols));
    facts.field(
        "in use",
        format_args!("▕{}▏ over {}", text::sparkline(&heights), text::counted(steps.len(), "step")),
    );
    document.section("Scratch memory", facts);
    Ok(())
}

fn size_json(inspector: &Inspector, size: &Size) -> Result<Value> {
    let Survey { tree, waste, scratch } = survey(inspector, size)?;
    let split =
        |weights: u64, code: u64| json!({ "bytes": weights + code, "weights": weights, "code": code });
    let sections = size.sections.iter();
    let sections =
        sections.map(|part| json!({ "name": part.name, "kind": part.kind.name(), "bytes": part.bytes }));
    let (weights, code) = (tree.sums(&size.weights), tree.sums(&size.code));
    let scopes = (0..tree.scopes.len()).filter(|&at| weights[at] + code[at] > 0);
    let scopes =
        scopes.map(|at| json::merged(json!({ "path": tree.path(at) }), split(weights[at], code[at])));
    let node = |at: usize| {
        Ok(json::merged(json::node(inspector, EntityId::at(at))?, split(size.weights[at], size.code[at])))
    };
    let flagged = |waste: &Waste| {
        let (cause, first, times) = match waste.cause {
            Cause::Duplicate(first) => ("duplicate", Some(first.0), None),
            Cause::RepeatedRow(times) => ("repeated_row", None, Some(times)),
        };
        let more = json!({ "bytes": waste.bytes, "cause": cause, "duplicate_of": first, "repeats": times });
        Ok(json::instruction(&inspector.row(waste.constant)?, more))
    };
    let sized = |list: &[(InstructionId, u64)]| -> Value {
        list.iter().map(|(id, bytes)| json!({ "index": id.0, "bytes": bytes })).collect()
    };
    Ok(json!({
        "bytes": size.total,
        "sections": sections.collect::<Value>(),
        "nodes": largest(&size.by_node(), usize::MAX).into_iter().map(node).collect::<Result<Value>>()?,
        "other_bytes": size.other,
        "scopes": scopes.collect::<Value>(),
        "constants": sized(&size.constants),
        "waste": waste.iter().map(flagged).collect::<Result<Value>>()?,
        "scratch_bytes": inspector.program().facts().scratch_bytes,
        "scratch": sized(&scratch),
    }))
}
