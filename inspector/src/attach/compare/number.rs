//! Numbers that a compiler has computed in its own way, and how far that may have taken them.

use mxray_format::model::{Builder, Element};

/// The narrowest floats of a program, in which any of its constants may have been computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Precision {
    has_halves: bool,
    has_brains: bool,
}

/// A value, and how far from it a right result may lie.
#[derive(Clone, Copy, Debug, Default)]
pub struct Approx {
    pub value: f32,
    pub slack: f32,
}

impl Approx {
    #[inline]
    pub fn exactly(value: f32) -> Self {
        Self { value, slack: 0.0 }
    }

    /// The same as [`admits`](Self::admits) for ordinary numbers, and without branches.
    #[inline]
    pub fn is_near(self, found: f32) -> bool {
        (found - self.value).abs() <= self.slack
    }

    pub fn admits(self, found: f32) -> bool {
        self.is_near(found)
            || found == self.value
            || !self.slack.is_finite() && !self.value.is_nan()
            || found.is_nan() && self.value.is_nan()
    }

    /// Without rounding.
    #[inline]
    pub fn times(self, other: Self) -> Self {
        let slack = self.value.abs() * other.slack + (other.value.abs() + other.slack) * self.slack;
        Self { value: self.value * other.value, slack }
    }

    /// Without rounding.
    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self { value: self.value + other.value, slack: self.slack + other.slack }
    }

    pub fn negated(self) -> Self {
        Self { value: -self.value, ..self }
    }

    /// A function of it that is steepest towards zero, and has a pole there.
    pub fn near_pole(self, function: impl Fn(f32) -> f32) -> Self {
        let (value, nearest) = (function(self.value), self.value - self.slack.copysign(self.value));
        let is_clear = self.slack < self.value.abs();
        Self { value, slack: if is_clear { (function(nearest) - value).abs() } else { f32::INFINITY } }
    }
}

impl Precision {
    pub fn of(program: &Builder) -> Self {
        let results = || program.instructions().iter().flat_map(|instruction| &instruction.results);
        let has = |element| results().any(|result| result.shape.element() == element);
        Self { has_halves: has(Element::F16), has_brains: has(Element::BF16) }
    }

    /// The distance from 1 to the next number. Some releases of MIGraphX round towards zero, which may take all of it.
    #[inline]
    pub fn step(self) -> f32 {
        match self {
            Self { has_brains: true, .. } => half::bf16::EPSILON.to_f32_const(),
            Self { has_halves: true, .. } => half::f16::EPSILON.to_f32_const(),
            _ => f32::EPSILON,
        }
    }

    /// Whether values of this type can have stayed as they are.
    pub fn keeps(self, element: Element) -> bool {
        match element {
            Element::F16 => !self.has_brains,
            Element::BF16 => !self.has_halves,
            Element::F32 | Element::F64 => !self.has_halves && !self.has_brains,
            _ => true,
        }
    }

    /// After `times` roundings. What overflows may have become anything.
    #[inline]
    pub fn rounded(self, Approx { value, slack }: Approx, times: f32) -> Approx {
        let (least, greatest) = match self.has_halves {
            true => (half::f16::MIN_POSITIVE_SUBNORMAL.to_f32_const(), half::f16::MAX.to_f32_const()),
            false => (f32::MIN_POSITIVE, f32::MAX),
        };
        let reach = value.abs() + slack;
        let slack =
            if reach > greatest { f32::INFINITY } else { slack + times * (reach * self.step() + least) };
        Approx { value, slack }
    }

    /// The result of one operation. Ours is rounded too, and may have been reached in another order.
    #[inline]
    pub fn computed(self, result: Approx) -> Approx {
        self.rounded(result, 3.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use half::f16;

    #[test]
    fn slack_covers_a_batch_norm_in_halves_and_little_more() {
        let (precision, mut random) =
            (Precision { has_halves: true, has_brains: false }, fastrand::Rng::with_seed(1));
        for _ in 0..10_000 {
            let [weight, scale, variance] = [(); 3].map(|()| 10f32.powf(-7.0 * random.f32()));
            let [w, s, v, e] = [weight, scale, variance, 1e-5].map(f16::from_f32);
            let found = (w * (s * f16::from_f32((v + e).to_f32().sqrt().recip()))).to_f32();

            let [w, s, v, e] =
                [weight, scale, variance, 1e-5].map(|it| precision.rounded(Approx::exactly(it), 1.0));
            let factor = precision.computed(precision.computed(v.plus(e)).near_pole(|it| it.sqrt().recip()));
            let expected = precision.computed(precision.computed(w.times(factor)).times(s));
            assert!(expected.admits(found), "{found} for {expected:?}");
            assert!(weight.min(scale).min(variance) < 1e-2 || !expected.admits(found * 1.02));
        }
    }
}
