//! The activation functions that an attribute can name.

use super::activation::{elu, softplus};
use crate::onnx::lower::{Result, Val, unsupported};

type Formula = fn(Val<'_>, f64, f64) -> Val<'_>;

/// Each function's name, the defaults of as many of α and β as it takes, and its formula.
const FUNCTIONS: &[(&str, &[f32], Formula)] = &[
    ("Relu", &[], |x, _, _| x.max(0)),
    ("Tanh", &[], |x, _, _| x.tanh()),
    ("Sigmoid", &[], |x, _, _| x.sigmoid()),
    ("Softsign", &[], |x, _, _| x / (x.abs() + 1)),
    ("Softplus", &[], |x, _, _| softplus(x)),
    ("LeakyRelu", &[0.01], |x, alpha, _| x.when(x.ge(0), x * alpha)),
    ("ThresholdedRelu", &[1.0], |x, alpha, _| x.when(x.gt(alpha), 0)),
    ("Elu", &[1.0], |x, alpha, _| elu(x, alpha)),
    ("Affine", &[1.0, 0.0], |x, alpha, beta| x * alpha + beta),
    ("ScaledTanh", &[1.0, 1.0], |x, alpha, beta| (x * beta).tanh() * alpha),
    ("Selu", &[1.673_263_2, 1.050_701], |x, alpha, gamma| elu(x, alpha) * gamma),
    ("ParametricSoftplus", &[1.0, 1.0], |x, alpha, beta| softplus(x * beta) * alpha),
    ("Clip", &[f32::MIN, f32::MAX], |x, least, greatest| x.clamp(least, greatest)),
    ("HardSwish", &[], |x, _, _| x * (x * (1.0 / 6.0) + 0.5).clamp(0, 1)),
    ("HardSigmoid", &[0.2, 0.5], |x, alpha, beta| (x * alpha + beta).clamp(0, 1)),
];

#[derive(Clone, Copy)]
pub struct Activation {
    formula: Formula,
    alpha: f64,
    beta: f64,
}

impl Activation {
    /// `given` is asked for α (0) and β (1), if the function takes them.
    pub fn named(name: &str, mut given: impl FnMut(usize) -> Option<f64>) -> Result<Self> {
        let found = FUNCTIONS.iter().find(|function| function.0.eq_ignore_ascii_case(name));
        let &(_, defaults, formula) =
            found.ok_or_else(|| unsupported!("the activation {name:?} is not supported"))?;
        let [alpha, beta] =
            [0, 1].map(|at| defaults.get(at).map_or(0.0, |&default| given(at).unwrap_or(default.into())));
        Ok(Self { formula, alpha, beta })
    }

    pub fn apply(self, x: Val<'_>) -> Val<'_> {
        (self.formula)(x, self.alpha, self.beta)
    }
}
