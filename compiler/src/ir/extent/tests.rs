use super::*;
use mxray_format::model::{Arithmetic as Sign, Dim, Sizes};

fn variables(ranges: [(u64, u64); 3]) -> (Variables, [Extent; 3]) {
    let mut variables = Variables::default();
    let extents =
        [0, 1, 2].map(|at| variables.declare(Variable::new(["a", "b", "c"][at], ranges[at].0, ranges[at].1)));
    (variables, extents)
}

#[test]
fn the_arithmetic_of_models_cancels() {
    let (_, [a, b, c]) = variables([(1, 8), (1, 512), (0, 4096)]);
    let strided = |extent: Extent| (extent + 2 - 3 + 2).max(0) / 2;
    for (extent, expected) in [
        ((a * (b + c) * 192).exact_div(a * (c + b) * 64).unwrap(), "3"),
        (b + c - c, "b"),
        (b.min(512), "b"),
        ((b + c).min(i64::MAX), "b+c"),
        (strided(strided(b)), "(b+3)/4"),
        (b.saturating_sub(2).saturating_sub(2), "max(b,4)-4"),
        (b.broadcast(b.min(100)), "b"),
        (c.broadcast(c.min(100)), "c"),
        (b.broadcast(a).broadcast(b), "max(a,b)"),
        (b.broadcast(c).broadcast(c).broadcast(b), "max(b,c)*min(c,1)"),
        ((a * b * 6) / (b * 4), "a+a/2"),
    ] {
        assert_eq!(extent.to_string(), expected);
    }
    assert!(b.is_at_most(a * b) && b.is_at_most(b.div_ceil(32) * 32) && (c / 2 * 2).is_at_most(c));
    assert_eq!(
        [b.equals(c), b.equals(b + 1), b.at_most(b + c)].map(Demand::verdict),
        [None, Some(false), Some(true)]
    );
}

/// A formula as it is written, which a file's counts evaluate on their own, and as it is simplified.
fn formula(next: &mut impl FnMut(u64) -> u64, leaves: &[Extent; 3], depth: u32) -> (Dim, Extent) {
    if depth == 0 || next(5) == 0 {
        let leaf = leaves.get(next(5) as usize).copied().unwrap_or_else(|| next(7).into());
        return (leaf.stored(), leaf);
    }
    let ((left, a), (right, b)) = (formula(next, leaves, depth - 1), formula(next, leaves, depth - 1));
    let signs = [
        Sign::Add,
        Sign::Subtract,
        Sign::Multiply,
        Sign::Least,
        Sign::Greatest,
        Sign::Divide,
        Sign::Remainder,
    ];
    let filled = |dim: Dim| dim.combine(Sign::Greatest, 0);
    match signs.get(next(8) as usize).copied() {
        Some(sign @ (Sign::Divide | Sign::Remainder)) => (
            filled(left).combine(sign, right.combine(Sign::Greatest, 1)),
            Arithmetic::combine(a.max(0), sign, b),
        ),
        Some(sign) => (left.combine(sign, right), Arithmetic::combine(a, sign, b)),
        None => (left.combine(Sign::Divide, 3), a / 3),
    }
}

#[test]
fn simplifying_changes_no_value_and_bounds_hold() {
    let mut state = 1u64;
    let mut next = |count: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % count
    };
    let (known, leaves) = variables([(0, 4), (1, 3), (2, 7)]);
    for _ in 0..1500 {
        let (written, extent) = formula(&mut next, &leaves, 4);
        let (other, stored) = (formula(&mut next, &leaves, 2).1.max(0), extent.stored());
        let (range, again) =
            (extent.least().into()..=extent.greatest().into(), known.extent(&stored).unwrap().stored());
        let [length, other, both] =
            [extent.max(0), other, extent.max(0).broadcast(other)].map(Extent::stored);
        for (a, b, c) in (0..=4).flat_map(|a| (1..=3).flat_map(move |b| (2..=7).map(move |c| (a, b, c)))) {
            let sizes =
                Sizes::new(&[Variable::new("a", a, a), Variable::new("b", b, b), Variable::new("c", c, c)]);
            let value = |dim: &Dim| sizes.value(dim).unwrap();
            assert_eq!(
                [value(&stored), value(&again)],
                [value(&written); 2],
                "{written} is not {stored} at {sizes:?}"
            );
            assert!(range.contains(&value(&written)), "{stored} leaves {range:?} at {sizes:?}");
            match (value(&length), value(&other)) {
                (1, y) => assert_eq!(value(&both), y, "{length} and {other}"),
                (x, y) if x == y || y == 1 => assert_eq!(value(&both), x, "{length} and {other}"),
                _ => {}
            }
        }
    }
}
