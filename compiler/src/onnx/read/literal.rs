//! An input's value, as a user writes it: `true`, `3`, or `1,3,224,224`.

use super::proto::TensorType;
use super::types::element_type;
use crate::eval::{Scalar, array_of, integer_range};
use crate::ir::{Array, DType};

/// One number fills the input. An open length is what is left of the numbers, or 1.
pub fn parse(text: &str, declared: &TensorType) -> Result<Array, String> {
    let dtype = element_type(declared.elem_type.into()).map_err(|fault| fault.to_string())?;
    let words = text.split([',', '[', ']', ' ']).filter(|word| !word.is_empty());
    let numbers = words.map(|word| number(word, dtype).ok_or_else(|| format!("{word} is no {dtype}")));
    let numbers: Vec<_> = numbers.collect::<Result<_, _>>()?;
    let mut lengths: Vec<_> = declared.dims().iter().map(|dim| dim.extent()).collect();
    if declared.shape.is_none() && numbers.len() != 1 {
        lengths.push(None);
    }
    let fixed = lengths.iter().flatten().copied().fold(1, u64::saturating_mul);
    if let Some(open) = lengths.iter_mut().rfind(|length| length.is_none()).filter(|_| numbers.len() != 1) {
        *open = Some(numbers.len() as u64 / fixed.max(1));
    }
    let dims: Vec<_> = lengths.into_iter().map(|length| length.unwrap_or(1)).collect();
    match dims.iter().copied().fold(1, u64::saturating_mul) {
        count if count == numbers.len() as u64 || numbers.len() == 1 && count <= MAX_FILLED => {
            Ok(array_of(dtype, dims, numbers.into_iter().cycle().take(count as usize)))
        }
        count => Err(format!("it has {} values, not {count}", numbers.len())),
    }
}

const MAX_FILLED: u64 = 1 << 24;

fn number(word: &str, dtype: DType) -> Option<Scalar> {
    if dtype.element().is_float() {
        return word.parse().ok().filter(|_| !dtype.is_narrow()).map(Scalar::Float);
    }
    let truth = word.to_lowercase().parse::<bool>().ok().filter(|_| dtype == DType::Bool);
    let (whole, (least, greatest)) = (truth.map(i128::from).or(word.parse().ok())?, integer_range(dtype));
    (least..=greatest).contains(&whole).then_some(Scalar::Int(whole))
}
