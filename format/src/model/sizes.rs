//! What is known of a program's variables, and so of its counts.

use super::code::{Instruction, Launch};
use super::dim::{Arithmetic, Dim, Form, Variable};
use super::source::Tensor;
use super::tensor::TensorType;
use std::{collections::HashMap, ops::RangeInclusive};

/// The values that each variable may still have: its whole range at first, and one in a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sizes(HashMap<String, RangeInclusive<u64>>);

impl Sizes {
    /// Each variable anywhere in its range.
    pub fn new<'a>(variables: impl IntoIterator<Item = &'a Variable>) -> Self {
        Self(variables.into_iter().map(|it| (it.name.clone(), it.least..=it.greatest)).collect())
    }

    /// Gives a variable another range.
    pub fn set(&mut self, name: &str, range: RangeInclusive<u64>) {
        match self.0.get_mut(name) {
            Some(known) => *known = range,
            None => _ = self.0.insert(name.into(), range),
        }
    }

    /// A variable's range.
    pub fn get(&self, name: &str) -> Option<RangeInclusive<u64>> {
        self.0.get(name).cloned()
    }

    /// Bounds on a count, each step taken on its own. `None` if a variable is unknown or it divides by 0.
    pub fn range(&self, dim: &Dim) -> Option<RangeInclusive<i128>> {
        let (arithmetic, operands) = match &dim.0 {
            &Form::Fixed(number) => return Some(number.into()..=number.into()),
            Form::Variable(name) => {
                return self.0.get(&**name).map(|it| (*it.start()).into()..=(*it.end()).into());
            }
            Form::Combined(arithmetic, operands) => (*arithmetic, operands),
        };
        let mut ranges = operands.iter().map(|operand| self.range(operand));
        let first = ranges.next()??;
        ranges.try_fold(first, |left, right| combine(arithmetic, left, right?))
    }

    /// A count's value, if it can have only one.
    pub fn value(&self, dim: &Dim) -> Option<i128> {
        self.range(dim).filter(|range| range.start() == range.end()).map(|range| *range.end())
    }

    /// The end of a count's [`range`](Self::range), saturating.
    pub fn greatest(&self, dim: &Dim) -> Option<u64> {
        self.range(dim).map(|range| (*range.end()).clamp(0, u64::MAX.into()) as u64)
    }

    /// The count with numbers for all its parts that can have only one value.
    pub fn settle(&self, dim: &Dim) -> Dim {
        match (self.value(dim).map(u64::try_from), &dim.0) {
            (Some(Ok(number)), _) => number.into(),
            (_, Form::Combined(arithmetic, operands)) => {
                Dim(Form::Combined(*arithmetic, operands.iter().map(|it| self.settle(it)).collect()))
            }
            _ => dim.clone(),
        }
    }

    /// The same for each length of a shape.
    pub fn settle_shape(&self, shape: &TensorType) -> TensorType {
        if shape.is_fixed() {
            return shape.clone();
        }
        let dims = shape.dims().zip(&shape.extents).map(|(dim, &greatest)| self.settle_below(&dim, greatest));
        TensorType {
            strides: shape.strides.clone(),
            spelling: shape.spelling.clone(),
            ..TensorType::with_dims(shape.element, dims)
        }
    }

    pub(crate) fn settle_tensor(&self, tensor: Tensor) -> Tensor {
        Tensor { shape: tensor.shape.map(|shape| self.settle_shape(&shape)), ..tensor }
    }

    pub(crate) fn settle_instruction(&self, mut instruction: Instruction) -> Instruction {
        instruction.results.iter_mut().for_each(|result| result.shape = self.settle_shape(&result.shape));
        if let Some(Launch { geometry, sizings, scalars, .. }) = &mut instruction.launch {
            scalars.iter_mut().for_each(|scalar| *scalar = self.settle(scalar));
            for sizing in sizings {
                (sizing.grid, sizing.geometry.grid) = self.settle_below(&sizing.grid, sizing.geometry.grid);
                if sizing.target.is_empty() {
                    *geometry = sizing.geometry;
                }
            }
        }
        instruction
    }

    fn settle_below(&self, dim: &Dim, greatest: u64) -> (Dim, u64) {
        (self.settle(dim), self.greatest(dim).map_or(greatest, |own| own.min(greatest)))
    }
}

fn combine(
    arithmetic: Arithmetic,
    left: RangeInclusive<i128>,
    right: RangeInclusive<i128>,
) -> Option<RangeInclusive<i128>> {
    let ((a, b), (c, d)) = (left.into_inner(), right.into_inner());
    let span = |corners: [i128; 4]| Some(corners.into_iter().min()?..=corners.into_iter().max()?);
    match arithmetic {
        Arithmetic::Add => Some(a.saturating_add(c)..=b.saturating_add(d)),
        Arithmetic::Subtract => Some(a.saturating_sub(d)..=b.saturating_sub(c)),
        Arithmetic::Multiply => span([(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y))),
        Arithmetic::Divide | Arithmetic::Remainder if d < 1 => None,
        Arithmetic::Divide => span([(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.div_euclid(y.max(1)))),
        Arithmetic::Remainder if a == b && c == d => Some(a.rem_euclid(d)..=a.rem_euclid(d)),
        Arithmetic::Remainder => Some(0..=d - 1),
        Arithmetic::Least => Some(a.min(c)..=b.min(d)),
        Arithmetic::Greatest => Some(a.max(c)..=b.max(d)),
    }
}
