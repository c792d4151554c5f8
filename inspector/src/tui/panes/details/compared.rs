//! How a node's or an instruction's tensors compare with their references.

use super::passage::{labelled, room};
use crate::{
    Inspector, Result,
    query::ErrorKind,
    report::comparison,
    tui::{
        list::{CAUSE, Row, Tone, cell, histogram_rows, path, wrapped},
        place::Place,
    },
};
use mxray_runtime::run::ComparedTensor;

/// A narrower title has only the name.
const ROOM_FOR_REMARKS: usize = 70;

/// How compared tensors are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Showing {
    /// The error that orders them.
    pub kind: ErrorKind,
    /// The rows of a histogram's bars.
    pub height: usize,
}

/// The rows of each compared tensor at a place in the final program, the worst first. `width` is the terminal's.
pub fn tensors_at(
    inspector: &Inspector,
    place: Place,
    showing: Showing,
    width: usize,
) -> Result<Vec<Vec<Row>>> {
    let Some(compared) = inspector.compared() else { return Ok(Vec::new()) };
    let holdings = match place {
        Place::Node(node) => compared.of_node(node),
        Place::Instruction(id) => compared.of_instruction(id),
        _ => None,
    };
    let tensors = holdings.into_iter().flat_map(|holdings| compared.worst_first(holdings, showing.kind));
    tensors.map(|tensor| tensor_rows(inspector, tensor, room(width), showing.height)).collect()
}

fn tensor_rows(
    inspector: &Inspector,
    tensor: &ComparedTensor,
    room: usize,
    height: usize,
) -> Result<Vec<Row>> {
    let mut rows = Vec::from_iter(labelled("compared", [title(inspector, tensor)?]));
    let mut aside = Vec::new();
    for line in comparison::details(inspector, tensor)?.lines(0, None, None) {
        let [key, value] = &line.cells[..] else { continue };
        let field = labelled(key.trim(), wrapped(Row::new([cell(value, Tone::Plain)]), room));
        match key.trim() {
            "values" => {}
            // The title has the gist of these, and a low pane needs their rows for the histograms.
            "tensor" | "reference" => aside.extend(field),
            _ => rows.extend(field),
        }
    }
    rows.extend(labelled("values", histogram_rows(&tensor.histograms, room, height)).chain(aside));
    let note = tensor.is_reference_recomputed.then(|| Row::note("the reference's was computed again"));
    rows.extend(labelled("", note));
    Ok(rows)
}

fn title(inspector: &Inspector, tensor: &ComparedTensor) -> Result<Row> {
    let name = inspector.program().get(tensor.tensor)?.name;
    let cause = tensor.is_cause().then(|| cell(format!("{CAUSE} cause"), Tone::Bad));
    let recomputed = tensor.is_recomputed.then(|| cell("computed again", Tone::Faint));
    let remarks = [cell(tensor.shape.to_string(), Tone::Faint)].into_iter().chain(recomputed);
    let remarks = remarks.map(|remark| remark.needs(ROOM_FOR_REMARKS));
    let cells = cause.into_iter().chain([path(&name, Tone::Strong)]).chain(remarks);
    Ok(Row::new(cells).at(inspector.maker(tensor.tensor)?.1.map(Place::Node)).named(name))
}
