//! Computes one line of a kernel's body from the operands that it had in a run.

#[cfg(test)]
mod tests;

use crate::eval::bulk::{compute, converted, rounded};
use crate::ir::{Array, Checks, DType, IrError, Layout, Op, Shape, Variables, check_limits, infer};
use crate::{Error, Result};
use mxray_format::model::{self, Attribute, Dim, Element, Instruction, Sizes};

const MAX_RESULT_BYTES: u64 = 1 << 30;

/// The result of a pure primitive, without LLVM.
///
/// `declared` has the type that the program gives each operand, and `sizes` the one value of each variable.
///
/// A float operand may come as an array of any float type, and its values are used unrounded. A line that
/// computes rounds to its own type, and gives `f16` and `bf16` as `f32`. One that only moves elements keeps
/// the type that they came in, or widens them if they came in several. Operands and the result may have
/// strides, and the result may share an operand's bytes.
///
/// # Errors
///
/// [`Error::Invalid`] if the line and its operands do not fit each other, and [`Error::Unsupported`] if the
/// result is over 1 GiB, counted as if it were packed.
pub fn evaluate(
    line: &Instruction,
    operands: &[model::Array],
    declared: &[Element],
    sizes: &Sizes,
) -> Result<model::Array> {
    let result = checked(line, operands, declared, sizes).and_then(|line| line.result());
    result.map(|array| array.stored()).map_err(|error| match error {
        IrError::TooLarge(why) => Error::Unsupported(format!("{}: {why}", line.op)),
        other => Error::Invalid(format!("{}: {other}", line.op)),
    })
}

/// A line whose operands fit it.
struct Line {
    op: Op,
    operands: Vec<Array>,
    declared: Vec<DType>,
    result: Layout,
}

fn checked(
    line: &Instruction,
    operands: &[model::Array],
    declared: &[Element],
    sizes: &Sizes,
) -> Result<Line, IrError> {
    if operands.len() != declared.len() {
        return Err(IrError::Invalid(format!(
            "{} operand(s) have {} type(s)",
            operands.len(),
            declared.len()
        )));
    }
    let attributes = line.attributes.iter().map(|(name, value)| {
        // A variable may have a type's name.
        (name.clone(), if name == "to" { value.clone() } else { settled(value, sizes) })
    });
    let op = Op::from_spelling(&line.op, &attributes.collect(), &Variables::default())
        .map_err(IrError::Invalid)?;
    let operands = operands.iter().zip(declared).map(|(array, &declared)| operand(array, declared));
    let (operands, shapes): (Vec<_>, Vec<_>) = operands.collect::<Result<_, _>>()?;
    let inferred = infer(&op, &shapes.iter().collect::<Vec<_>>(), &mut Checks::default())?;
    let stated = match &line.results[..] {
        [stated] => Layout::of(&sizes.settle_shape(&stated.shape)),
        _ => None,
    };
    let result = stated
        .map(|stated| stated.packed())
        .filter(|stated| Shape::from(stated) == inferred)
        .ok_or_else(|| IrError::Invalid(format!("its result is {inferred}, which is not what it states")))?;
    Ok(Line { op, operands, declared: shapes.iter().map(|shape| shape.dtype).collect(), result })
}

/// An attribute with numbers for its counts.
fn settled(attribute: &Attribute, sizes: &Sizes) -> Attribute {
    match attribute {
        Attribute::List(items) => Attribute::List(items.iter().map(|item| settled(item, sizes)).collect()),
        Attribute::Text(_) => {
            Dim::of(attribute).and_then(|dim| sizes.value(&dim)).map_or(attribute.clone(), Attribute::Int)
        }
        _ => attribute.clone(),
    }
}

/// An operand, and its shape as the program has it.
fn operand(given: &model::Array, declared: Element) -> Result<(Array, Shape), IrError> {
    let misfit = || IrError::Invalid(format!("{} is no operand of type {declared}", given.shape));
    let (array, dtype) = Array::of(given).zip(DType::of(declared)).ok_or_else(misfit)?;
    if array.shape.dtype != dtype && !(array.shape.dtype.is_float() && dtype.is_float()) {
        return Err(misfit());
    }
    let shape = Shape { dtype, ..Shape::from(&array.shape.packed()) };
    check_limits(&shape)?;
    infer(&Op::Constant(array.clone()), &[], &mut Checks::default())?;
    Ok((array, shape))
}

impl Line {
    fn result(&self) -> Result<Array, IrError> {
        let dtype = self.result.dtype;
        let is_half = matches!(dtype, DType::F16 | DType::BF16);
        let single = if is_half { DType::F32 } else { dtype };
        if self.only_moves() {
            let common = self.common_float();
            let stored = common.unwrap_or(dtype);
            self.check_size(stored)?;
            return Ok(self.computed(common, stored));
        }
        self.check_size(single)?;
        let unrounded = match self.op {
            Op::Convert { .. } => converted(&self.operands[0], single),
            Op::Bitcast { .. } => self.computed(Some(self.declared[0]), dtype),
            _ => {
                let is_double = self.common_float() == Some(DType::F64) || self.declared[0] == DType::F64;
                let working = if is_double { DType::F64 } else { DType::F32 };
                self.computed(Some(working), if dtype.is_float() { working } else { dtype })
            }
        };
        Ok(if is_half { rounded(&unrounded, dtype) } else { converted(&unrounded, dtype) })
    }

    fn only_moves(&self) -> bool {
        let computes =
            self.op.is_pointwise() || self.op.is_contraction() || matches!(self.op, Op::Reduce { .. });
        !computes || self.op == Op::Select
    }

    /// The narrowest type that holds all float operands, if there are any.
    fn common_float(&self) -> Option<DType> {
        let floats = self.operands.iter().map(|array| array.shape.dtype).filter(|dtype| dtype.is_float());
        floats.reduce(|a, b| match (a, b) {
            _ if a == b => a,
            (DType::F64, _) | (_, DType::F64) => DType::F64,
            _ => DType::F32,
        })
    }

    fn check_size(&self, dtype: DType) -> Result<(), IrError> {
        if Layout::new(dtype, &self.result.dims[..]).bytes() > MAX_RESULT_BYTES {
            let result = &self.result;
            return Err(IrError::TooLarge(format!("its result {result} takes more than 1 GiB to compute")));
        }
        Ok(())
    }

    /// The result as `dtype`, from float operands that are all made `floats`.
    fn computed(&self, floats: Option<DType>, dtype: DType) -> Array {
        let alike = |array: &Array| {
            converted(array, floats.filter(|_| array.shape.dtype.is_float()).unwrap_or(array.shape.dtype))
        };
        let operands: Vec<_> = self.operands.iter().map(alike).collect();
        compute(&self.op, &operands.iter().collect::<Vec<_>>(), &Layout::new(dtype, &self.result.dims[..]))
    }
}
