//! An instruction in one row.

use super::{
    row::{Row, cell, path},
    selection::Place,
    theme::Tone,
};
use crate::{Inspector, Result, query::NamedRow, text};
use mxray_format::model::{Class, TensorType};

/// No row has room for more nodes or operands than this, and an instruction may have any number.
const MOST: usize = Inspector::BRIEF;

/// An instruction of a graph. It leads with its nodes' scope, since kernel names repeat.
pub fn instruction_row(inspector: &Inspector, row: &NamedRow) -> Result<Row> {
    let does_work = matches!(row.class, Class::Kernel | Class::Control);
    let (lead_tone, tone) = if does_work { (Tone::Plain, Tone::Strong) } else { (Tone::Faint, Tone::Faint) };
    let mut cells = vec![cell(short_label(row), Tone::Faint).left(label_width(inspector))];
    let Summary { lead, nodes } = Summary::of(inspector, row)?;
    if inspector.program().entity_count() == 0 {
        cells.push(path(format!("{} {lead}", row.title()).trim_end(), lead_tone).share(1));
    } else {
        cells.push(path(lead, lead_tone).share(6));
        let is_kernel = row.kernel.is_some() || !row.instruction.submodules.is_empty();
        let what = match (nodes.is_empty(), is_kernel) {
            (true, _) => path(row.title(), tone),
            (false, true) => cell(nodes, tone),
            (false, false) => cell(format!("{} ← {nodes}", row.title()), tone),
        };
        cells.push(what.share(5));
    }
    cells.push(cell(dims(row), Tone::Faint).left(18).needs(66));
    let name = row.kernel.as_deref().or(tensor_name(row)).unwrap_or(&row.label);
    Ok(Row::new(cells).at(Place::Instruction(row.id)).named(name))
}

/// A line of a kernel's body.
pub fn line_row(inspector: &Inspector, row: &NamedRow, tone: Tone) -> Result<Row> {
    let operands = row.instruction.inputs.iter().take(MOST).map(|value| format!("@{}", value.instruction));
    let words: Vec<String> =
        [row.title().to_owned()].into_iter().chain(operands).chain(scalar(inspector, row)?).collect();
    let name = tensor_name(row).unwrap_or_default();
    let cells = [
        cell(&row.label, Tone::Faint).left(label_width(inspector)),
        cell(words.join(" "), tone).share(4),
        path(name, Tone::Faint).share(5),
        cell(dims(row), Tone::Faint).left(18).needs(66),
    ];
    Ok(Row::new(cells).at(Place::Instruction(row.id)).named(name))
}

pub fn label_width(inspector: &Inspector) -> usize {
    format!("@{}", inspector.program().instruction_count()).len()
}

/// MIGraphX's labels also hold a module's or a parameter's name, which has a place of its own here.
fn short_label(row: &NamedRow) -> &str {
    row.label.rfind('@').map_or("", |at| &row.label[at..])
}

/// The name of the tensor that it makes, unless that is just a label.
fn tensor_name(row: &NamedRow) -> Option<&str> {
    let name = row.instruction.results.first()?.name.as_str();
    let is_label = name == row.label && row.class != Class::Parameter;
    (!name.is_empty() && !is_label).then_some(name)
}

/// The value of a constant that has just one.
fn scalar(inspector: &Inspector, row: &NamedRow) -> Result<Option<String>> {
    if row.shape().is_none_or(|shape| shape.bytes() != shape.element().bytes()) {
        return Ok(None);
    }
    Ok(inspector.data_of(row.id)?.and_then(|array| array.shape.element().read(&array.data)).map(text::number))
}

/// The results' types and dimensions. Strides are left to the details.
fn dims(row: &NamedRow) -> String {
    let Some(shape) = row.shape().filter(|shape| shape.spelling().is_none()) else { return row.shapes() };
    let (first, results) = (TensorType::new(shape.element(), shape.extents()), &row.instruction.results);
    match results.len() {
        1 => first.to_string(),
        count if results.iter().all(|result| result.shape == *shape) => format!("{first}×{count}"),
        count => format!("{first} +{}", count - 1),
    }
}

/// What an instruction is there for, in the model's words.
pub struct Summary {
    /// Its nodes' scope or, if they have none, their names; for data, its tensor.
    pub lead: String,
    /// The operators of the nodes whose work it does: `MatMul×3 Add×3`.
    pub nodes: String,
}

impl Summary {
    pub fn of(inspector: &Inspector, row: &NamedRow) -> Result<Self> {
        let does_work = matches!(row.class, Class::Kernel | Class::Control);
        if let Some(tensor) = tensor_name(row).filter(|_| !does_work || row.symbols.is_empty()) {
            return Ok(Self { lead: tensor.into(), nodes: String::new() });
        }
        let mut bearers = inspector.cost_bearers(&row.instruction)?;
        if bearers.is_empty() {
            bearers.extend(row.symbols.iter().map(|symbol| symbol.entity));
        }
        let (mut names, mut operators) = (Vec::new(), Vec::<(String, usize)>::new());
        for id in bearers {
            let node = inspector.entity(id)?;
            let name = node.symbol(id).into_owned();
            let operator = if node.op_type.is_empty() { operator_in(&name) } else { &node.op_type };
            match operators.iter_mut().find(|(known, _)| known == operator) {
                Some((_, count)) => *count += 1,
                None => operators.push((operator.to_owned(), 1)),
            }
            names.push(name);
        }
        let counted = |(operator, count)| if count == 1 { operator } else { format!("{operator}×{count}") };
        let mark = row.symbols.iter().any(|symbol| symbol.inferred).then(|| "(inferred)".to_owned());
        let mut nodes: Vec<String> =
            mark.into_iter().chain(operators.into_iter().filter(|_| does_work).map(counted)).collect();
        nodes.extend((row.instruction.origins.len() >= MOST).then(|| "…".into()));
        Ok(Self { lead: main_scope(&names).unwrap_or_else(|| names.join(" ")), nodes: nodes.join(" ") })
    }
}

/// Exporters end a node's name with its operator and a count: `/attention/MatMul_1`.
fn operator_in(name: &str) -> &str {
    let last_part = name.rsplit('/').next().unwrap_or(name);
    last_part
        .rsplit_once('_')
        .filter(|(_, count)| count.parse::<u32>().is_ok())
        .map_or(last_part, |(operator, _)| operator)
}

/// The innermost scope that holds all the names or, failing that, most of them: `layer.0/attention +1`.
fn main_scope(names: &[String]) -> Option<String> {
    let middle = names.get(names.len().checked_sub(1)? / 2)?;
    let outside = |scope: &str| names.iter().filter(|name| !name.starts_with(scope)).count();
    let scopes = middle.rmatch_indices('/').filter(|&(at, _)| at > 0).map(|(at, _)| &middle[..=at]);
    let scopes: Vec<(&str, usize)> = scopes.take(MOST).map(|scope| (scope, outside(scope))).collect();
    let (scope, others) = [0, names.len() / 4, names.len() / 2]
        .into_iter()
        .find_map(|allowed| scopes.iter().find(|(_, others)| *others <= allowed))?;
    let scope = scope.trim_matches('/');
    Some(if *others == 0 { scope.to_owned() } else { format!("{scope} +{others}") })
}
