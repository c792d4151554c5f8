//! A factor that is decoded from narrower codes, as `(code − zero) × scale`. Where the zero point and the scale are the
//! same along the depth, the matrix cores can multiply the codes themselves, and the sums are corrected afterwards.

use super::product::{Entry, Product};
use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::{Register, Type};
use crate::codegen::machine::{Index, Source};
use crate::codegen::positions::{in_memory, in_operand};
use crate::eval::{self, integer_range};
use crate::ir::{Binary, DType, Op};
use crate::kernel::Body;

/// With a longer depth, a sum of products of two `i8` may not fit an `i32`.
const MAX_SCALED_DEPTH: u64 = (1 << 17) - 1;
/// Stands for the depth in a position.
const DEEP: Source = Source::Variable(0);

#[derive(Clone)]
pub struct Codes {
    /// The lines from the factor down to its codes.
    path: Vec<usize>,
    /// The steps of the path that subtract the zero point and multiply by the scale.
    centring: Option<usize>,
    scaling: Option<usize>,
    dtype: DType,
    is_of_image: bool,
}

impl Codes {
    pub fn of(body: &Body, product: &Product, side: usize) -> Option<Self> {
        let (factor, is_of_image) = (product.factors[side], side == 1 && !product.is_dot(body));
        let mut position = if is_of_image {
            Index::atom(DEEP, body[factor].shape.elements())
        } else {
            let [batch, across] = [(1, product.batches), (2, product.extents[side])]
                .map(|(number, extent)| Index::atom(Source::Variable(number), extent));
            product.in_matrix(body, Entry { side, batch, across, deep: Index::atom(DEEP, product.depth) })
        };
        let (mut path, mut centring, mut scaling, mut line) = (vec![factor], None, None, factor);
        while body[line].shape.dtype.bits() > 8 {
            let (inputs, step) = (&body[line].inputs, Some(path.len() - 1));
            let is_level = || !varies_with_depth(body, line, inputs[1], &position);
            match (&body[line].op, body[line].shape.dtype) {
                (Op::View(_), _) => {}
                (Op::Convert { to }, _)
                    if is_exact(body[inputs[0]].shape.dtype, *to, body[factor].shape.dtype) => {}
                (Op::Binary(Binary::Sub), DType::I32) if centring.is_none() && is_level() => centring = step,
                (Op::Binary(Binary::Mul), DType::F32) if scaling.is_none() && is_level() => scaling = step,
                _ => return None,
            }
            (position, line) = (in_operand(body, line, inputs[0], &position)?, inputs[0]);
            path.push(line);
        }
        let codes = Self { path, centring, scaling, dtype: body[line].shape.dtype, is_of_image };
        let is_short = !body[factor].shape.dtype.is_float() || product.depth.most() <= MAX_SCALED_DEPTH;
        (line != factor && is_short && (!is_of_image || codes.can_pad(body))).then_some(codes)
    }

    /// What the matrix cores take them as.
    pub fn operand_type(&self) -> DType {
        if self.dtype.element().is_float() { self.dtype } else { DType::I8 }
    }

    pub fn has_zero_point(&self) -> bool {
        self.centring.is_some() || self.shift() != 0
    }

    /// What is taken from a code and its zero point alike, so that they are signed.
    fn shift(&self) -> i64 {
        if self.dtype == DType::U8 { 128 } else { 0 }
    }

    /// Whether the zero point is a code, as padding needs.
    fn can_pad(&self, body: &Body) -> bool {
        let Some(step) = self.centring else { return true };
        let mut zero = body.operand(self.path[step], 1);
        while zero.op.is_view() || zero.op == (Op::Convert { to: DType::I32 }) {
            zero = &body[zero.inputs[0]];
        }
        let (least, greatest) = integer_range(self.dtype);
        let number = zero.op.as_constant().and_then(eval::splat).map(|number| number.as_f64());
        zero.shape.dtype == self.dtype
            || number.is_some_and(|it| (least as f64..=greatest as f64).contains(&it))
    }

    /// The line at a step of the path, and the position there of the factor's element.
    fn at_step(&self, elements: &Elements, step: usize, position: &Index) -> (usize, Index) {
        let down = |position: Index, pair: &[usize]| elements.in_operand(pair[0], pair[1], &position);
        (self.path[step], self.path[..=step].windows(2).fold(position.clone(), down))
    }

    pub fn load_ahead(&self, elements: &Elements, position: &Index) {
        let (line, position) = self.at_step(elements, self.path.len() - 1, position);
        elements.load_ahead(line, &position);
    }

    /// An entry of the factor as the matrix cores take it.
    pub fn operand<'f>(&self, elements: &Elements<'f>, product: &Product, entry: &Entry) -> Register<'f> {
        let padding = || self.zero_point(elements, product, entry).resize(Type::int(8), true);
        product.read(elements, entry, padding, |position, is_padding| {
            let (line, position) = self.at_step(elements, self.path.len() - 1, position);
            let code = elements.get_or_zero(line, &position, None);
            let code = if self.shift() == 0 { code } else { code ^ -self.shift() };
            is_padding.map_or(code, |is_padding| code.unless(is_padding, padding()))
        })
    }

    /// What to take from each operand of a row or a column, as an `i32`.
    pub fn zero_point<'f>(&self, elements: &Elements<'f>, product: &Product, entry: &Entry) -> Register<'f> {
        let given = self.centring.map(|step| self.other_operand(elements, product, step, entry).1);
        given.unwrap_or(elements.machine.function.integer(Type::int(32), 0)) - self.shift()
    }

    /// Applies the scale of a row or a column to its sums.
    pub fn scaled<'f>(
        &self,
        elements: &Elements<'f>,
        product: &Product,
        entry: &Entry,
        sums: Register<'f>,
    ) -> Register<'f> {
        let scale = self.scaling.map(|step| self.other_operand(elements, product, step, entry));
        scale.map_or(sums, |(line, scale)| elements.for_line(line, || sums * scale))
    }

    fn other_operand<'f>(
        &self,
        elements: &Elements<'f>,
        product: &Product,
        step: usize,
        entry: &Entry,
    ) -> (usize, Register<'f>) {
        let first = Entry { deep: 0.into(), ..entry.clone() };
        let position = if self.is_of_image { 0.into() } else { product.in_matrix(elements.body, first) };
        let (line, position) = self.at_step(elements, step, &position);
        let operand = elements.body[line].inputs[1];
        let value = || elements.get_or_zero(operand, &elements.in_operand(line, operand, &position), None);
        (line, elements.for_line(line, value))
    }
}

/// Whether a conversion on the way to a factor of this type keeps the value of a code, less its zero point.
fn is_exact(from: DType, to: DType, factor: DType) -> bool {
    match (from, to) {
        (DType::I32, DType::F32) => factor == DType::F32,
        (DType::F8E8M0 | DType::Bool, _) => false,
        (_, DType::I32) => from.bits() <= 8 && !from.element().is_float(),
        _ => from.bits() <= 8 && to.is_float() && to != DType::F64,
    }
}

/// Whether the element that a line takes from an operand may differ with the depth.
fn varies_with_depth(body: &Body, line: usize, operand: usize, position: &Index) -> bool {
    in_operand(body, line, operand, position).is_none_or(|position| {
        let inputs = &body[operand].inputs;
        match body[operand].op {
            _ if !position.mentions(&DEEP) => false,
            Op::Constant(_) => false,
            Op::Parameter => in_memory(&body[operand].shape, &position).mentions(&DEEP),
            _ => {
                inputs.is_empty() || inputs.iter().any(|&it| varies_with_depth(body, operand, it, &position))
            }
        }
    })
}
