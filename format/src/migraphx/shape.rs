//! MIGraphX's shapes, and its way of writing them.

use super::value::Value;
use crate::model::{Element, TensorType};

const TYPES: [(&str, Element); 17] = [
    ("bool_type", Element::BOOL),
    ("half_type", Element::F16),
    ("bf16_type", Element::BF16),
    ("float_type", Element::F32),
    ("double_type", Element::F64),
    ("uint8_type", Element::U8),
    ("int8_type", Element::I8),
    ("uint16_type", Element::U16),
    ("int16_type", Element::I16),
    ("uint32_type", Element::U32),
    ("int32_type", Element::I32),
    ("fp8e4m3fn_type", Element::F8E4M3FN),
    ("fp8e4m3fnuz_type", Element::F8E4M3FNUZ),
    ("fp8e5m2_type", Element::F8E5M2),
    ("fp8e5m2fnuz_type", Element::F8E5M2FNUZ),
    ("uint64_type", Element::U64),
    ("int64_type", Element::I64),
];

/// A shape as MIGraphX prints it: `float_type, {2, 3}, {3, 1}`.
pub fn spell_shape(shape: &TensorType) -> String {
    let name = TYPES.iter().find(|row| row.1 == shape.element).map_or("unknown_type", |row| row.0);
    shape.spelling.clone().unwrap_or_else(|| spell_static(name, &shape.extents, &shape.effective_strides()))
}

fn spell_static(name: &str, lens: &[u64], strides: &[u64]) -> String {
    let list = |numbers: &[u64]| braces(numbers.iter().map(u64::to_string));
    format!("{name}, {}, {}", list(lens), list(strides))
}

/// A list as MIGraphX prints it: `{1, 2}`.
pub fn braces(items: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", items.into_iter().collect::<Vec<_>>().join(", "))
}

/// Whether a map, wherever it stands, is a shape.
pub fn is_shape(value: &Value) -> bool {
    ["type", "lens", "strides"].iter().all(|key| value.get(key).is_some())
}

/// Whether a map, wherever it stands, is a dynamic dimension.
pub fn is_dimension(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    (has("optimals") || has("opt")) && (has("range") || (has("min") && has("max") && !has("type")))
}

/// Decodes a shape. Where it needs a spelling, its dimensions still give the bytes that it takes:
/// a dynamic shape has its largest extents, and a tuple is a row of bytes.
pub fn shape(value: &Value) -> Option<TensorType> {
    let name = value.get("type")?.text()?;
    let element = element_named(&name);
    let list = |key| value.get(key).map_or(Some(&[][..]), Value::items);
    let spelled = |dims: Vec<u64>, spelling| {
        Some(TensorType { spelling: Some(spelling), ..TensorType::new(element, dims) })
    };

    let parts = list("sub_shapes")?.iter().map(shape).collect::<Option<Vec<_>>>()?;
    if name == "tuple_type" || !parts.is_empty() {
        return Some(TensorType { element, ..tuple(&parts) });
    }

    let dynamic = list("dynamic_dimensions")?;
    if !dynamic.is_empty() {
        let largest = |dimension| range(dimension).map_or(0, |(_, max)| max);
        let dims = braces(dynamic.iter().map(dimension).collect::<Option<Vec<_>>>()?);
        let spelling = match list("dyn_strides")? {
            [] => format!("dynamic, {name}, {dims}"),
            strides => format!("{name}, {dims}, {}", braces(strides.iter().map(expression))),
        };
        return spelled(dynamic.iter().map(largest).collect(), spelling);
    }

    fixed(&name, value.get("lens")?.list(Value::integer)?, value.get("strides")?.list(Value::integer)?)
}

pub fn element_named(name: &str) -> Element {
    TYPES.iter().find(|row| row.0 == name).map_or(Element::OTHER, |row| row.1)
}

pub fn tuple(parts: &[TensorType]) -> TensorType {
    let bytes = parts.iter().map(TensorType::bytes).fold(0, u64::saturating_add);
    let parts: Vec<_> = parts.iter().map(spell_shape).collect();
    TensorType::new(Element::OTHER, [bytes]).spelled(format!("[{}]", parts.join(", ")))
}

/// A shape of the type with this name; `None` unless each axis has a stride.
pub fn fixed(name: &str, dims: Vec<u64>, strides: Vec<u64>) -> Option<TensorType> {
    let element = element_named(name);
    if dims.len() != strides.len() {
        return None;
    }
    if dims.is_empty() {
        return Some(TensorType::new(element, [0]).spelled(spell_static(name, &[], &[])));
    }
    let mut shape = TensorType::new(element, dims);
    shape.spelling = (element == Element::OTHER).then(|| spell_static(name, &shape.extents, &strides));
    if strides != shape.effective_strides() {
        shape.strides = strides;
    }
    Some(shape)
}

fn range(dimension: &Value) -> Option<(u64, u64)> {
    let bounds = dimension.get("range").unwrap_or(dimension);
    let bounds = dimension.get("sym").filter(|symbol| symbol.get("max").is_some()).unwrap_or(bounds);
    Some((bounds.get("min")?.integer()?, bounds.get("max")?.integer()?))
}

/// A dynamic dimension as the MIGraphX that wrote it prints it.
pub fn dimension(value: &Value) -> Option<String> {
    if let Some(symbolic @ Value::Map(_)) = value.get("sym") {
        return Some(expression(symbolic));
    }
    let (min, max) = range(value)?;
    if value.get("range").is_some() {
        return Some(if min == max { min.to_string() } else { format!("[{min}..{max}]") });
    }
    let number = |value: &Value| value.integer::<u64>().map(|number| number.to_string());
    let optimal = match value.get("opt") {
        Some(single) => number(single)?,
        None => braces(value.get("optimals")?.list(number)?),
    };
    Some(format!("[ {min}, {max}, {optimal} ]"))
}

/// A symbolic extent, such as `2*n + 1`. A kind of expression that is not known prints as `?`.
fn expression(value: &Value) -> String {
    known_expression(value).unwrap_or_else(|| "?".into())
}

fn known_expression(value: &Value) -> Option<String> {
    let number = |value: &Value, key| value.get(key)?.integer::<i64>();
    let operand = |value: &Value| match value.get("type").and_then(Value::text).as_deref() {
        Some("int" | "sym") => expression(value),
        _ => format!("({})", expression(value)),
    };
    let scaled = |coefficient, product: String| match coefficient {
        1 => product,
        -1 => format!("-{product}"),
        _ => format!("{coefficient}*{product}"),
    };
    Some(match value.get("type")?.text()?.as_str() {
        "int" => number(value, "value")?.to_string(),
        "sym" => value.get("name")?.text()?,
        "add" => {
            let term = |term: &Value| Some(scaled(number(term, "coeff")?, expression(term.get("expr")?)));
            let mut terms = value.get("terms")?.list(term)?;
            terms
                .extend(number(value, "constant").filter(|&constant| constant != 0).map(|it| it.to_string()));
            terms.join(" + ").replace("+ -", "- ")
        }
        "mul" => {
            let factor = |factor: &Value| match (operand(factor.get("expr")?), number(factor, "exp")?) {
                (base, 1) => Some(base),
                (base, exponent) => Some(format!("{base}^{exponent}")),
            };
            scaled(number(value, "coeff")?, value.get("factors")?.list(factor)?.join("*"))
        }
        "tdiv" => format!("{}/{}", operand(value.get("num")?), operand(value.get("den")?)),
        _ => return None,
    })
}
