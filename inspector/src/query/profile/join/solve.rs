//! The values of the variables that give launches their grids.

use mxray_format::model::{Dim, Sizes, Variable};
use std::{collections::BTreeSet, ops::RangeInclusive};

/// The ranges that one search looks at. What it has not ruled out by then counts as possible.
const STEPS: usize = 4096;

/// The narrowest range of each variable that holds all solutions; `None` if there is none.
///
/// It halves ranges, and drops those in which some formula cannot have its value. Each step is taken from `budget`.
pub(crate) fn solve(whole: &Sizes, equations: &[(&Dim, u64)], budget: &mut usize) -> Option<Vec<Variable>> {
    let names: BTreeSet<_> = equations.iter().flat_map(|(formula, _)| formula.variables()).collect();
    let start: Vec<_> = names.iter().map(|name| whole.get(name)).collect::<Option<_>>()?;
    let (mut pending, mut hull, mut sizes) =
        (vec![start], None::<Vec<RangeInclusive<u64>>>, Sizes::default());
    let least_left = budget.saturating_sub(STEPS);
    while let Some(ranges) = pending.pop() {
        let holds = |(outer, inner): (&RangeInclusive<u64>, &RangeInclusive<u64>)| {
            outer.contains(inner.start()) && outer.contains(inner.end())
        };
        if hull.as_ref().is_some_and(|hull| hull.iter().zip(&ranges).all(holds)) {
            continue;
        }
        names.iter().zip(&ranges).for_each(|(name, range)| sizes.set(name, range.clone()));
        let may_hold = |&(formula, value): &(&Dim, u64)| {
            sizes.range(formula).is_none_or(|range| range.contains(&value.into()))
        };
        if !equations.iter().all(may_hold) {
            continue;
        }
        // By their ratios, since the variables are factors.
        let spread =
            |&at: &usize| (u128::from(*ranges[at].end()) << 32) / (u128::from(*ranges[at].start()) + 1);
        let open = (0..ranges.len()).filter(|&at| ranges[at].start() < ranges[at].end());
        match open.max_by_key(spread).filter(|_| *budget > least_left) {
            Some(at) => {
                *budget -= 1;
                let (least, greatest) = ranges[at].clone().into_inner();
                let middle =
                    ((u128::from(least) * u128::from(greatest)).isqrt() as u64).clamp(least, greatest - 1);
                for half in [middle + 1..=greatest, least..=middle] {
                    pending.push(ranges.clone());
                    pending.last_mut()?[at] = half;
                }
            }
            None => {
                let joined = |(a, b): (&RangeInclusive<u64>, &RangeInclusive<u64>)| {
                    *a.start().min(b.start())..=*a.end().max(b.end())
                };
                hull = Some(hull.as_ref().unwrap_or(&ranges).iter().zip(&ranges).map(joined).collect());
            }
        }
    }
    Some(
        names
            .into_iter()
            .zip(hull?)
            .map(|(name, range)| Variable::new(name, *range.start(), *range.end()))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn solved(equations: &[(&str, u64)], mut budget: usize) -> Option<String> {
        let whole = Sizes::new(&["b", "n"].map(|name| Variable::new(name, 1, Variable::LIMIT)));
        let formula = |text: &str| Dim::of(&mxray_format::model::Attribute::Text(text.into())).unwrap();
        let formulas: Vec<_> = equations.iter().map(|&(text, value)| (formula(text), value)).collect();
        let found = solve(
            &whole,
            &Vec::from_iter(formulas.iter().map(|(formula, value)| (formula, *value))),
            &mut budget,
        )?;
        Some(found.iter().map(|it| format!("{}={}", it.name, it.spell_range())).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn grids_decide_as_much_as_they_can() {
        assert_eq!(solved(&[("b*n", 3 * 77), ("b*n*n", 3 * 77 * 77)], STEPS).unwrap(), "b=3 n=77");
        assert_eq!(solved(&[("(n+63)/64*64", 128)], STEPS).unwrap(), "n=65..128");
        assert_eq!(solved(&[("b*n", 6), ("(n+1)/2", 1)], STEPS).unwrap(), "b=3..6 n=1..2");
        assert_eq!(solved(&[("b*n", 7), ("n*2", 4)], STEPS), None);
        assert_eq!(solved(&[("n*2", 4)], 0).unwrap(), "n=1..");
    }
}
