//! Goes through a program's literals for the forms that the model's weights can have.

use super::expected::Expected;
use super::view::View;
use crate::Result;
use crate::attach::is_final;
use mxray_format::{
    model::{Builder, Element, InstructionId},
    scan,
};
use std::collections::{HashMap, HashSet};

/// A literal is not taken for a row of more weights than this, nor cut along a longer axis.
const MAX_PARTS: usize = 256;
const MAX_CUT: usize = 1 << 17;
/// The most forms that are tried in one place. Only very many weights that start alike come to that.
const MAX_TRIED: usize = 4096;

#[derive(Default)]
pub struct Found {
    /// For each form that was found, the literals that hold it.
    pub forms: HashMap<usize, Vec<InstructionId>>,
    /// The literals that hold something else, as a whole or in a part.
    pub strangers: Vec<Stranger>,
    pub has_values: bool,
    /// Whether it has matrices of bytes, among which constants change in ways that we do not follow.
    pub is_quantised: bool,
    pub gave_up: bool,
}

pub struct Stranger {
    pub id: InstructionId,
    /// The places in it that a weight would fit, and that none was found in.
    pub vacant: Vec<Place>,
    rank: usize,
}

/// A part of a literal, along one axis.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    axis: usize,
    start: usize,
    length: usize,
}

/// `None` for the whole.
pub type Place = Option<Part>;

pub fn view_at(literal: &View, place: Place) -> View {
    place.map_or_else(|| literal.clone(), |part| literal.part(part.axis, part.start, part.length))
}

/// A literal as it is stored. `None` for any other instruction, and for one without values to compare.
pub fn literal(program: &Builder, id: InstructionId) -> Result<Option<View>> {
    let instruction = &program[id];
    let (Some(blob), Some(result)) = (instruction.data, instruction.results.first()) else { return Ok(None) };
    let element = result.shape.element();
    if !is_final(instruction)
        || program[blob].absence().is_some()
        || !(element.is_float() || is_byte(element))
    {
        return Ok(None);
    }
    Ok(View::new(&result.shape, program[blob].bytes()?).filter(|view| view.count() > 1))
}

pub fn is_byte(element: Element) -> bool {
    matches!(element, Element::I8 | Element::U8)
}

impl Found {
    pub fn in_program(program: &Builder, expected: &Expected) -> Result<Self> {
        let mut found = Self::default();
        for id in (0..program.instructions().len()).map(InstructionId::at) {
            let Some(stored) = literal(program, id)? else { continue };
            let view = stored.without_repeats();
            found.has_values = true;
            found.is_quantised |= is_byte(view.element) && view.axes.len() > 1;
            let vacant = found.look_through(id, &view, expected);
            // The weight itself may repeat.
            let is_known =
                view.count() < stored.count() && found.look_through(id, &stored, expected).is_empty();
            found.strangers.extend((!is_known && !vacant.is_empty()).then_some(Stranger {
                id,
                vacant,
                rank: view.axes.len(),
            }));
            scan(&stored.data, |_| {});
        }
        Ok(found)
    }

    /// Whether any of the strangers is more than a row.
    pub fn has_matrices(&self) -> bool {
        self.strangers.iter().any(|stranger| stranger.rank > 1)
    }

    /// Gives the places that stay vacant.
    fn look_through(&mut self, id: InstructionId, view: &View, expected: &Expected) -> Vec<Place> {
        if self.look_at(id, view, expected) {
            return Vec::new();
        }
        let (taken, mut vacant): (Vec<_>, Vec<_>) = parts(view, expected)
            .into_iter()
            .partition(|&part| self.look_at(id, &view_at(view, Some(part)), expected));
        let Some(&Part { axis, .. }) = taken.first() else {
            return std::iter::once(None).chain(vacant.into_iter().map(Some)).collect();
        };
        let mut is_taken = vec![false; view.axes[axis].extent];
        taken
            .iter()
            .filter(|part| part.axis == axis)
            .for_each(|part| is_taken[part.start..][..part.length].fill(true));
        vacant.retain(|part| part.axis == axis && !is_taken[part.start..][..part.length].contains(&true));
        vacant.into_iter().map(Some).collect()
    }

    /// Notes each form that a view is, and says whether there is any.
    fn look_at(&mut self, id: InstructionId, view: &View, expected: &Expected) -> bool {
        let (first, mut layouts, mut held) = (view.at(0), HashMap::new(), HashSet::new());
        for (tried, at) in expected.starting_with(first, view.count()).enumerate() {
            let form = &expected.forms[at];
            if tried == MAX_TRIED {
                self.gave_up = true;
                break;
            } else if held.contains(&form.weights) || !form.at(0).admits(first) {
                continue;
            }
            let layouts = layouts.entry(&form.extents).or_insert_with(|| view.layouts(&form.extents));
            if layouts.iter().any(|layout| form.is(&layout.view)) {
                self.forms.entry(at).or_default().push(id);
                held.insert(&form.weights);
            }
        }
        !held.is_empty()
    }
}

/// The parts that a literal would have if it were several weights in a row.
fn parts(view: &View, expected: &Expected) -> Vec<Part> {
    let mut parts = Vec::new();
    for (axis, extent) in view.extents().into_iter().enumerate().filter(|&(_, extent)| extent <= MAX_CUT) {
        let mut others = view.extents();
        others.remove(axis);
        let fitting = |&length: &usize| length < extent && length * MAX_PARTS >= extent;
        let lengths: Vec<_> = expected.lengths_beside(others).filter(fitting).collect();
        let mut can_fill = vec![false; if lengths.is_empty() { 0 } else { extent + 1 }];
        for end in 0..can_fill.len() {
            can_fill[end] = end == 0 || lengths.iter().any(|&length| length <= end && can_fill[end - length]);
        }
        for start in (0..can_fill.len()).filter(|&start| can_fill[start]) {
            let leaves_room =
                |&&length: &&usize| (extent - start).checked_sub(length).is_some_and(|rest| can_fill[rest]);
            parts.extend(lengths.iter().filter(leaves_room).map(|&length| Part { axis, start, length }));
        }
    }
    parts
}
