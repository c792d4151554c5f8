//! How a run compares with its reference: the causes, and the error along the model.

use super::{Printer, Style};
use crate::{
    Inspector, Result,
    document::{Document, Link, Table},
    text::{counted, number, sparkline},
};
use mxray_runtime::run::{ComparedTensor, Comparison, Difference};
use serde_json::{Value, json};

/// The plot's greatest width and height. Each row is a factor of ten.
const COLUMNS: usize = 96;
const DECADES: i32 = 6;
const MARGIN: usize = 9;

/// The `top` causes, a plot and the outputs. As JSON, every tensor in the order of the run.
pub fn comparison(
    printer: &mut Printer,
    inspector: &Inspector,
    comparison: &Comparison,
    top: usize,
) -> Result<()> {
    let width = match printer.style() {
        Style::Json => {
            return comparison.tensors.iter().try_for_each(|it| printer.json(as_json(inspector, it)?));
        }
        Style::Terminal { columns, .. } => columns,
        Style::Piped => 80,
    };
    printer.document(&document(inspector, comparison, top, width)?)
}

pub(crate) fn document(
    inspector: &Inspector,
    comparison: &Comparison,
    top: usize,
    width: usize,
) -> Result<Document> {
    let (mut document, ranked) = (Document::default(), comparison.ranked());
    let causes = ranked.iter().filter(|it| it.is_cause()).count();
    match ranked.first().filter(|_| causes > 0) {
        Some(&worst) => {
            let is_first =
                comparison.tensors.iter().find(|it| it.is_cause()).is_some_and(|it| std::ptr::eq(it, worst));
            let (name, node) = inspector.maker(worst.tensor)?;
            document.heading(format_args!(
                "{name} {}",
                if is_first { "is the first to diverge" } else { "diverges most" }
            ));
            document.about(node.map(Link::Node));
            document.table(2, details(inspector, worst)?);
        }
        None if comparison.passes() => passed(&mut document, comparison),
        None => document
            .heading("An output has strayed, though no node is past its tolerance: small errors add up"),
    }
    let mut table = Table::new(&[">", ">local", ">accumulated", "operator", "~node", ""]);
    let shown = &ranked[..if causes > 0 { causes } else { ranked.len().min(5) }.min(top)];
    for (rank, tensor) in (1..).zip(shown) {
        let (name, node) = inspector.maker(tensor.tensor)?;
        let operator =
            node.map(|node| inspector.program().get(node)).transpose()?.unwrap_or_default().op_type;
        let (local, accumulated) = (tensor.local_error().unwrap_or(0.0), tensor.accumulated.error);
        table.row([
            rank.to_string(),
            error(local),
            error(accumulated),
            operator,
            name,
            remarks(tensor).join(", "),
        ]);
        table.about(node.map(Link::Node), heat(local));
    }
    match causes {
        0 => document.section("The largest local errors, all within their tolerance", table),
        _ if causes > shown.len() => {
            document.section(format_args!("Causes: the largest {} of {causes}", shown.len()), table)
        }
        _ => document.section("Causes", table),
    }
    plot(&mut document, comparison, &ranked[..causes.min(9)], width);
    document.section("Outputs", outputs(inspector, comparison, top)?);
    if !comparison.passes() {
        document.heading(summary(comparison));
    }
    Ok(document)
}

pub(super) fn passed(document: &mut Document, comparison: &Comparison) {
    document.heading(summary(comparison));
    if comparison.tensors.iter().any(|it| it.is_output && it.has_strayed()) {
        document.line("Each node agrees when it is given the reference's activations: the model itself amplifies rounding.");
    }
}

fn summary(comparison: &Comparison) -> String {
    let count = |holds: fn(&ComparedTensor) -> bool| comparison.tensors.iter().filter(|it| holds(it)).count();
    let (all, agreeing) = (comparison.tensors.len(), count(|it| !it.is_cause() && !it.has_strayed()));
    let clauses = [
        (count(|it| it.is_recomputed), "never stored, and computed again"),
        (comparison.compared - all, "ignored"),
        (comparison.skipped, "more in the reference, constant or without a partner"),
    ];
    let clauses =
        clauses.iter().filter(|clause| clause.0 > 0).map(|(count, words)| format!("; {count} {words}"));
    format!("{agreeing} of {} agree with the reference{}", counted(all, "tensor"), String::from_iter(clauses))
}

/// To two digits.
pub(crate) fn error(error: f64) -> String {
    if error == 0.0 { "0".into() } else { format!("{error:.1e}") }
}

/// An error as an amount that grows with its logarithm, from that of `f32`'s last place.
pub(crate) fn heat(error: f64) -> u64 {
    ((error.min(1.0).log10() + 7.0) * 100.0) as u64
}

/// What explains the local error, or the accumulated one where there is none.
fn telling(tensor: &ComparedTensor) -> &Difference {
    tensor
        .local
        .as_ref()
        .filter(|local| Some(local.error) >= tensor.local_error())
        .unwrap_or(&tensor.accumulated)
}

fn remarks(tensor: &ComparedTensor) -> Vec<String> {
    let Difference { overflows, nans, underflows, saturated, .. } = *telling(tensor);
    let counts =
        [(overflows, "overflow"), (nans, "NaN"), (underflows, "underflow to 0"), (saturated, "saturate")];
    let counts =
        counts.into_iter().filter(|count| count.0 > 0).map(|(count, words)| format!("{count} {words}"));
    let shape = (tensor.shape.extents() != tensor.reference_shape.extents()).then(|| "another shape".into());
    let kernel = tensor
        .kernel
        .filter(|kernel| kernel.1 > tensor.tolerance)
        .map(|(id, _)| format!("kernel @{id} is wrong"));
    kernel.into_iter().chain(shape).chain(counts).collect()
}

/// All that is known of one tensor.
pub(crate) fn details(inspector: &Inspector, tensor: &ComparedTensor) -> Result<Table> {
    let (mut table, name) = (Table::plain(), inspector.program().get(tensor.tensor)?.name);
    let row = inspector.row(inspector.outermost(inspector.source(tensor.value)?.instruction)?)?;
    let how = if tensor.is_recomputed { "never stored, and computed again from" } else { "stored by" };
    table.field("tensor", format_args!("{name} {}, {how} {} {}", tensor.shape, row.label, row.title()));
    if (&name, &tensor.shape) != (&tensor.reference, &tensor.reference_shape) {
        table.field("reference", format_args!("{} {}", tensor.reference, tensor.reference_shape));
    }
    let local = tensor.local_error().map_or("not known".into(), error);
    let (accumulated, tolerance) = (error(tensor.accumulated.error), error(tensor.tolerance));
    table.field("error", format_args!("local {local}, accumulated {accumulated}, tolerance {tolerance}"));
    if let Some((kernel, off)) = tensor.kernel.filter(|kernel| kernel.1 > tensor.tolerance) {
        table.field(
            "kernel",
            format_args!("what @{kernel} stores is {} from what its own body gives", error(off)),
        );
    }
    if let Some(worst) = &telling(tensor).worst {
        let [found, expected] = [worst.found, worst.expected].map(number);
        table
            .field("worst", format_args!("{found} at {:?}, where the reference has {expected}", worst.index));
    }
    table.field(
        "elements",
        remarks(tensor)
            .into_iter()
            .filter(|it| it.starts_with(char::is_numeric))
            .collect::<Vec<_>>()
            .join(", "),
    );
    let (histograms, [least, greatest]) =
        (&tensor.histograms, <[f64; 2]>::from(tensor.histograms.range).map(number));
    if least != greatest {
        let [expected, found] = [&histograms.expected, &histograms.found].map(|bins| sparkline(bins));
        table.field("values", format_args!("reference |{expected}|  this |{found}|  {least} to {greatest}"));
    }
    Ok(table)
}

/// Each column has the greatest accumulated error of some tensors. The ranks of `causes` stand below theirs.
fn plot(document: &mut Document, comparison: &Comparison, causes: &[&ComparedTensor], width: usize) {
    const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let each = comparison.tensors.len().div_ceil(width.saturating_sub(MARGIN + 1).clamp(8, COLUMNS)).max(1);
    let columns = Vec::from_iter(comparison.tensors.chunks(each));
    let greatest = |tensors: &&[ComparedTensor]| {
        tensors.iter().map(|it| it.accumulated.error.log10()).fold(f64::MIN, f64::max)
    };
    let heights = Vec::from_iter(columns.iter().map(greatest));
    let decades = || heights.iter().filter(|it| **it > f64::MIN).map(|height| height.ceil() as i32 - 1);
    let Some((lowest, top)) = decades().min().zip(decades().max()).filter(|_| columns.len() > 2) else {
        return;
    };
    document.heading(format_args!("Accumulated error along the run, {} a column", counted(each, "tensor")));
    for decade in (lowest.max(top + 1 - DECADES)..=top).rev() {
        let eighths =
            |height: &f64| EIGHTHS[((height - f64::from(decade)).clamp(0.0, 1.0) * 8.0).ceil() as usize];
        let bars = String::from_iter(heights.iter().map(eighths));
        document.line(format_args!("{:>MARGIN$}{}", format!("1e{decade} ┤"), bars.trim_end()));
    }
    let rank = |tensors: &&[ComparedTensor]| {
        let rank =
            causes.iter().position(|&cause| tensors.as_ptr_range().contains(&std::ptr::from_ref(cause)));
        rank.and_then(|rank| char::from_digit(rank as u32 + 1, 10)).unwrap_or('─')
    };
    document.line(format_args!("{:>MARGIN$}{}", "└", String::from_iter(columns.iter().map(rank))));
}

fn outputs(inspector: &Inspector, comparison: &Comparison, top: usize) -> Result<Table> {
    let mut outputs = Vec::from_iter(comparison.tensors.iter().filter(|it| it.is_output));
    outputs.sort_by(|a, b| b.accumulated.error.total_cmp(&a.accumulated.error));
    let (mut table, shown) = (Table::new(&[">accumulated", "", "~output"]), top.min(5));
    for output in outputs.iter().take(shown) {
        let verdict = format!(
            "{} {}",
            if output.has_strayed() { "past" } else { "within" },
            error(output.accumulated_tolerance)
        );
        table.row([error(output.accumulated.error), verdict, inspector.program().get(output.tensor)?.name]);
        table.about(inspector.maker(output.tensor)?.1.map(Link::Node), heat(output.accumulated.error));
    }
    if outputs.len() > shown {
        table.row(["", "", &format!("({} more, none further off)", outputs.len() - shown)]);
    }
    Ok(table)
}

fn as_json(inspector: &Inspector, tensor: &ComparedTensor) -> Result<Value> {
    let (program, (name, node)) = (inspector.program(), inspector.maker(tensor.tensor)?);
    let Difference { overflows, nans, underflows, saturated, worst, .. } = telling(tensor);
    let worst =
        worst.as_ref().map(|it| json!({ "index": it.index, "found": it.found, "expected": it.expected }));
    let histograms = &tensor.histograms;
    Ok(json!({
        "kind": "tensor",
        "tensor": program.get(tensor.tensor)?.name,
        "symbols": Vec::from_iter(node.map(|_| name)),
        "error": tensor.accumulated.error,
        "local_error": tensor.local_error(),
        "tolerance": tensor.tolerance,
        "cause": tensor.is_cause(),
        "fails": tensor.fails(),
        "output": tensor.is_output,
        "op_type": node.map(|node| program.get(node)).transpose()?.map(|node| node.op_type),
        "shape": tensor.shape.to_string(),
        "reference": tensor.reference,
        "reference_shape": tensor.reference_shape.to_string(),
        "recomputed": tensor.is_recomputed,
        "reference_recomputed": tensor.is_reference_recomputed,
        "index": inspector.outermost(tensor.value.instruction)?.0,
        "kernel_error": tensor.kernel.map(|kernel| kernel.1),
        "overflows": overflows,
        "underflows": underflows,
        "saturated": saturated,
        "nans": nans,
        "worst": worst,
        "histograms": {
            "min": histograms.range.0,
            "max": histograms.range.1,
            "reference": histograms.expected,
            "candidate": histograms.found,
        },
    }))
}
