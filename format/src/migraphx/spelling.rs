//! Programs as MIGraphX prints them, so that they can be compared with its logs.

use super::op;
use super::shape::{braces, spell_shape};
use crate::model::{Attribute, Attributes, Element, Instruction, Output, Role, TensorType};
use crate::{Program, Result};

/// MIGraphX prints the elements of literals up to this size.
const SHOWN_ELEMENTS: u64 = 10;
pub const POOLING_MODES: [&str; 3] = ["average", "max", "lpnorm"];

/// An instruction's line, as the MIGraphX that wrote the program prints it.
pub fn spell_instruction(program: &Program, instruction: &Instruction) -> Result<String> {
    let part = |before: &str, items: Vec<String>, between: &str, after: &str| match items.is_empty() {
        true => String::new(),
        false => format!("{before}{}{after}", items.join(between)),
    };
    let label =
        |instruction: &Instruction| instruction.results.iter().map(|it| &*it.name).collect::<String>();
    let inputs =
        instruction.inputs.iter().map(|&input| Ok(program.reader().result_name(input)?.name.to_owned()));
    let modules = instruction.submodules.iter().map(|&id| Ok(program.get(id)?.name));
    let is_known = |result: &&Output| result.shape != TensorType::default();
    let shapes = instruction.results.iter().filter(is_known).filter(|_| instruction.op != op::RETURN);
    let target = op::attribute(&instruction.attributes, op::TARGET_ID);
    // Only what MIGraphX recorded has no role.
    let symbols = instruction.origins.iter().filter(|origin| origin.role == Role::Unknown);
    let mut symbols = symbols.map(|origin| program.symbol(origin.entity)).collect::<Result<Vec<_>>>()?;
    symbols.sort();
    Ok([
        format!("{} = {}", label(instruction), operator(program, instruction)?),
        part("(", inputs.collect::<Result<_>>()?, ",", ")"),
        part(", [", modules.collect::<Result<_>>()?, ", ", "]"),
        part(" -> ", shapes.map(|result| spell_shape(&result.shape)).collect(), "", ""),
        part(", target_id=", Vec::from_iter(target.map(spell_value)), "", ""),
        part(" # ", symbols, ", ", ""),
    ]
    .concat())
}

/// An instruction's operator with its fields, such as `transpose[permutation={1, 0}]`.
fn operator(program: &Program, instruction: &Instruction) -> Result<String> {
    let name = instruction.op.as_str();
    let result = instruction.results.first().cloned().unwrap_or_default();
    let mut shown = instruction.attributes.clone();
    shown.retain(|(key, _)| key != op::TARGET_ID);
    Ok(match (name, op::parameter_name(instruction), result.scratch) {
        (_, Some(parameter), _) => format!("{name}:{parameter}"),
        (op::LITERAL | op::COMMENT, ..) if let Some(printed) = op::attribute(&shown, op::PRINTED_VALUES) => {
            format!("{name}{}", spell_value(printed))
        }
        (op::LITERAL, ..) => match instruction.data {
            Some(blob)
                if result.shape.elements() <= SHOWN_ELEMENTS && program.blob(blob)?.absence().is_none() =>
            {
                format!("{name}{}", elements(&result.shape, &program.blob(blob)?.bytes()?))
            }
            _ => format!("{name}{{ ... }}"),
        },
        (op::LOAD, _, Some(offset)) if op::attribute(&shown, "end").is_none() => {
            let end = offset.saturating_add(result.shape.bytes());
            shown.push(("end".into(), Attribute::Int(end.into())));
            format!("{name}[{}]", fields(&shown))
        }
        (op::CODE_OBJECT, ..) => {
            shown.retain(|(key, value)| !(key == "output_arg" && *value == Attribute::Int(-1)));
            format!("{name}[{},]", fields(&shown))
        }
        _ if shown.is_empty() => name.into(),
        _ if op::bare_name(name) == "pooling" => format!("{name}[{}]", fields(&with_named_mode(shown))),
        _ => format!("{name}[{}]", fields(&shown)),
    })
}

fn with_named_mode(mut attributes: Attributes) -> Attributes {
    for (_, value) in attributes.iter_mut().filter(|(key, _)| key == "mode") {
        if let Attribute::Int(mode @ 0..3) = *value {
            *value = Attribute::Text(POOLING_MODES[mode as usize].into());
        }
    }
    attributes
}

fn fields(attributes: &Attributes) -> String {
    attributes
        .iter()
        .map(
            |(key, value)| {
                if key.is_empty() { spell_value(value) } else { format!("{key}={}", spell_value(value)) }
            },
        )
        .collect::<Vec<_>>()
        .join(",")
}

pub fn spell_value(value: &Attribute) -> String {
    match value {
        Attribute::Null => "nullopt".into(),
        Attribute::Bool(truth) => u8::from(*truth).to_string(),
        Attribute::Int(number) => number.to_string(),
        Attribute::Float(number) => six_digits(*number),
        Attribute::Text(text) => text.clone(),
        Attribute::Bytes(bytes) => braces(bytes.iter().map(u8::to_string)),
        Attribute::List(items) => braces(items.iter().map(spell_value)),
        Attribute::Map(entries) => format!("[{}]", fields(entries)),
    }
}

/// A small literal's elements, row by row.
fn elements(shape: &TensorType, data: &[u8]) -> String {
    let strides = shape.effective_strides();
    let element = |mut index: u64| {
        let mut position = 0u64;
        for (&extent, &stride) in shape.extents.iter().zip(&strides).rev() {
            position = position.checked_add((index % extent).checked_mul(stride)?)?;
            index /= extent;
        }
        let bytes = data.get(usize::try_from(position.checked_mul(shape.element.bytes())?).ok()?..)?;
        Some(match (shape.element, bytes.first_chunk()) {
            (Element::I64, Some(&bytes)) => i64::from_le_bytes(bytes).to_string(),
            (Element::U64, Some(&bytes)) => u64::from_le_bytes(bytes).to_string(),
            (element, _) if element.is_float() => six_digits(element.read(bytes)?),
            (element, _) => element.read(bytes)?.to_string(),
        })
    };
    (0..shape.elements()).map(element).collect::<Option<Vec<_>>>().map_or_else(|| "{ ... }".into(), braces)
}

/// A number as a C++ stream prints it, which is C's `%g`.
fn six_digits(number: f64) -> String {
    let scientific = format!("{number:.5e}");
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase();
    };
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    match exponent.parse::<i32>().unwrap_or(0) {
        exponent @ -4..6 => trimmed(&format!("{number:.*}", (5 - exponent) as usize)),
        exponent => format!("{}e{exponent:+03}", trimmed(mantissa)),
    }
}

#[cfg(test)]
mod tests {
    use super::six_digits;

    #[test]
    fn numbers_print_as_printf_prints_them() {
        let cases = [
            (0.0, "0"),
            (100000.0, "100000"),
            (999999.5, "1e+06"),
            (0.0001, "0.0001"),
            (1e-5, "1e-05"),
            (std::f64::consts::SQRT_2, "1.41421"),
            (f64::from(f32::MIN), "-3.40282e+38"),
            (f64::NEG_INFINITY, "-inf"),
            (f64::NAN, "nan"),
        ];
        for (number, expected) in cases {
            assert_eq!(six_digits(number), expected);
        }
    }
}
