//! An instruction in one row.

use super::{
    row::{Row, cell, path},
    theme::Tone,
};
use crate::{
    Inspector, Result,
    query::{Edit, Gist, NamedRow},
    text,
    tui::place::Place,
};
use mxray_format::model::{Class, Dim, TensorType};

/// No row has room for more nodes or operands than this, and an instruction may have any number.
const MOST: usize = Inspector::BRIEF;

const SHAPE_WIDTH: usize = 18;

/// An instruction of a graph. It leads with its nodes' scope, since kernel names repeat.
pub fn instruction_row(inspector: &Inspector, row: &NamedRow) -> Result<Row> {
    let does_work = matches!(row.class, Class::Kernel | Class::Control);
    let (lead_tone, tone) = if does_work { (Tone::Plain, Tone::Strong) } else { (Tone::Faint, Tone::Faint) };
    let mut cells = vec![cell(short_label(row), Tone::Faint).left(label_width(inspector))];
    let Gist { lead, nodes } = inspector.gist(row)?;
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
    cells.push(cell(dims(row), Tone::Faint).left(SHAPE_WIDTH).needs(66));
    let name = row.kernel.as_deref().or(row.tensor_name()).unwrap_or(&row.label);
    Ok(Row::new(cells).at(Place::Instruction(row.id)).named(name))
}

/// A line of a kernel's body.
pub fn line_row(inspector: &Inspector, row: &NamedRow, tone: Tone) -> Result<Row> {
    let operands = row.instruction.inputs.iter().take(MOST).map(|value| format!("@{}", value.instruction));
    let words: Vec<String> =
        [row.title().to_owned()].into_iter().chain(operands).chain(scalar(inspector, row)?).collect();
    let name = row.tensor_name().unwrap_or_default();
    let cells = [
        cell(&row.label, Tone::Faint).left(label_width(inspector)),
        cell(words.join(" "), tone).share(4),
        path(name, Tone::Faint).share(5),
        cell(dims(row), Tone::Faint).left(SHAPE_WIDTH).needs(66),
    ];
    Ok(Row::new(cells).at(Place::Instruction(row.id)).named(name))
}

pub fn label_width(inspector: &Inspector) -> usize {
    format!("@{}", inspector.program().instruction_count()).len()
}

pub fn change_mark(change: Option<Edit>) -> (&'static str, Tone) {
    match change {
        Some(Edit::Made) => ("+", Tone::Good),
        Some(Edit::Altered) => ("~", Tone::Warning),
        Some(Edit::Retired) => ("-", Tone::Gone),
        None => ("", Tone::Plain),
    }
}

/// MIGraphX's labels also hold a module's or a parameter's name, which has a place of its own here.
fn short_label(row: &NamedRow) -> &str {
    row.label.rfind('@').map_or("", |at| &row.label[at..])
}

/// The value of a constant that has just one.
fn scalar(inspector: &Inspector, row: &NamedRow) -> Result<Option<String>> {
    if row.shape().is_none_or(|shape| shape.bytes() != shape.element().bytes())
        || inspector.is_absent(&row.instruction)?
    {
        return Ok(None);
    }
    Ok(inspector.data_of(row.id)?.and_then(|array| array.shape.element().read(&array.data)).map(text::number))
}

/// The results' types and dimensions. Strides are left to the details.
fn dims(row: &NamedRow) -> String {
    let Some(shape) = row.shape().filter(|shape| shape.spelling().is_none()) else { return row.shapes() };
    let spelled = |dim: fn(Dim) -> Dim| {
        TensorType::with_dims(shape.element(), shape.dims().map(dim).zip(shape.extents().to_vec()))
            .to_string()
    };
    let first = Some(spelled(|dim| dim))
        .filter(|whole| text::width(whole) <= SHAPE_WIDTH)
        .unwrap_or_else(|| spelled(initials));
    let results = &row.instruction.results;
    match results.len() {
        1 => first,
        count if results.iter().all(|result| result.shape == *shape) => format!("{first}×{count}"),
        count => format!("{first} +{}", count - 1),
    }
}

/// With `sl` for `sequence_length`. The details have the whole names.
fn initials(dim: Dim) -> Dim {
    if let Some(name) = dim.name() {
        let words = name.split(|letter: char| !letter.is_alphabetic());
        return Dim::variable(&words.filter_map(|word| word.chars().next()).collect::<String>());
    }
    let combined = dim.operands().and_then(|(arithmetic, operands)| {
        operands.iter().cloned().map(initials).reduce(|left, right| left.combine(arithmetic, right))
    });
    combined.unwrap_or(dim)
}

#[cfg(test)]
mod tests {
    use super::*;
    use mxray_format::model::Attribute;

    #[test]
    fn variables_are_shortened_to_their_initials() {
        let dim = Dim::of(&Attribute::Text("(past_sequence_length+NonZero_0.count)*64".into())).unwrap();
        assert_eq!(initials(dim).to_string(), "(psl+Nc)*64");
    }
}
