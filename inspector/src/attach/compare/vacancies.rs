//! What the literals that were not explained have to do with the constants that were not found.

use super::expected::{Expected, Kind, Use};
use super::kinship::Sample;
use super::number::Precision;
use super::search::{Found, is_byte, literal, view_at};
use super::view::View;
use crate::Result;
use mxray_format::{model::Builder, scan};
use std::collections::{BTreeMap, HashMap};

/// The most pairs of a matrix and a place whose kinship is looked into.
const MAX_PAIRS: usize = 1 << 20;
/// The places that are looked at to choose among forms.
const PROBES: usize = 32;

/// What the program has where a constant could be, from weak to strong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vacancy {
    #[default]
    None,
    /// Other values.
    Other,
    /// Values of which it is not known whether they are its own, scaled.
    Unexamined,
    /// Its values in bytes, as far as a sample shows.
    Quantised,
    /// Its values, times factors that are not the model's.
    Scaled,
    /// One of its forms, but for so many values.
    AllBut(usize),
}

/// For each of these uses.
pub fn vacancies(
    program: &Builder,
    expected: &Expected,
    found: &Found,
    uses: &[&Use],
    precision: Precision,
) -> Result<Vec<Vacancy>> {
    let mut classes = HashMap::<usize, BTreeMap<(&[usize], bool), Class>>::new();
    for (at, used) in uses.iter().enumerate() {
        let form = &expected.forms[used.forms.start];
        let class = classes
            .entry(form.count())
            .or_default()
            .entry((&form.extents, used.element.is_float()))
            .or_default();
        match used.kind == Kind::Matrix && form.extents.len() > 1 {
            true => class.matrices.push((at, Sample::of_form(form))),
            false => class.others.push(at),
        }
    }
    let (mut vacancies, mut pairs) = (vec![Vacancy::None; uses.len()], 0);
    for stranger in &found.strangers {
        let Some(whole) = literal(program, stranger.id)?.map(|view| view.without_repeats()) else { continue };
        for view in stranger.vacant.iter().map(|&place| view_at(&whole, place)) {
            for (&(extents, is_float), class) in classes.get_mut(&view.count()).into_iter().flatten() {
                let is_part = view.count() < whole.count();
                if is_part && view.axes.len() != extents.len() || !is_float && !is_byte(view.element) {
                    continue;
                }
                for layout in view.layouts(extents).into_iter().filter(|layout| !layout.splits) {
                    class.has_floats |= view.element.is_float() && view.axes.len() == extents.len();
                    class.has_room = true;
                    pairs += class.matrices.len();
                    class.is_unexamined |= pairs > MAX_PAIRS;
                    if class.matrices.is_empty() || class.is_unexamined {
                        continue;
                    }
                    let sample = Sample::of_view(&layout.view, extents, precision);
                    for (at, own) in &class.matrices {
                        if if is_float { own.scales_to(&sample) } else { own.shifts_to(&sample) } {
                            vacancies[*at] = kinship(expected, uses[*at], &layout.view, vacancies[*at]);
                        }
                    }
                }
            }
        }
        scan(&whole.data, |_| {});
    }
    for class in classes.values().flat_map(BTreeMap::values).filter(|class| class.has_room) {
        let least = if class.is_unexamined { Vacancy::Unexamined } else { Vacancy::Other };
        class.matrices.iter().for_each(|&(at, _)| vacancies[at] = vacancies[at].max(least));
        class.others.iter().filter(|_| class.has_floats).for_each(|&at| vacancies[at] = Vacancy::Other);
    }
    Ok(vacancies)
}

/// The uses of one shape, and what the program has of that shape.
#[derive(Default)]
struct Class {
    matrices: Vec<(usize, Sample)>,
    others: Vec<usize>,
    has_room: bool,
    has_floats: bool,
    is_unexamined: bool,
}

/// How near a view comes to a matrix that it is akin to, unless one was `known` to come as near.
fn kinship(expected: &Expected, used: &Use, view: &View, known: Vacancy) -> Vacancy {
    if let Vacancy::AllBut(_) = known {
        return known;
    }
    let forms = expected.forms[used.forms.clone()].iter().map(|form| (form.hits(view, PROBES), form));
    match forms.max_by_key(|&(hits, _)| hits) {
        _ if is_byte(view.element) && used.element.is_float() => known.max(Vacancy::Quantised),
        Some((hits, form)) if 2 * hits > PROBES => Vacancy::AllBut(form.misses(view, usize::MAX)),
        _ => Vacancy::Scaled,
    }
}
