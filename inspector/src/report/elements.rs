//! A tensor's elements as text, and the part of them that `[0, 2:5]` picks.

use crate::{
    Error, Result,
    query::Statistics,
    text::{self, safe},
};
use mxray_format::model::{Array, Element, TensorType};
use mxray_runtime::arrays::{coordinates, packed, widened};
use std::io::Write;

/// A summary lists up to this many elements, where it would otherwise give their statistics.
const LISTED_IN_SUMMARY: u64 = 8;

/// One line: `y f32[2] = [1, 2]`, or `y f32[2,9]: min 0, max 1, …`.
pub(crate) fn summary(name: &str, array: &Array) -> Result<String> {
    let (name, mut shape) = (safe(name), TensorType::new(array.shape.element(), array.shape.extents()));
    if let Some(spelling) = array.shape.spelling() {
        shape = shape.spelled(safe(spelling));
    }
    Ok(match Statistics::of_array(array) {
        Some(statistics) if shape.elements() > LISTED_IN_SUMMARY => format!("{name} {shape}: {statistics}"),
        _ if shape.extents().is_empty() => format!("{name} {shape} = {}", spelled(array)?.concat()),
        _ => format!("{name} {shape} = [{}]", spelled(array)?.join(", ")),
    })
}

/// The summary, and then every row if there are at most `limit` elements, else how they are spread.
pub(crate) fn print(name: &str, array: &Array, limit: u64, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{}", summary(name, array)?)?;
    match (array.shape.elements(), array.shape.extents().split_last()) {
        (count, _) if count <= LISTED_IN_SUMMARY => Ok(()),
        (count, Some((&length, leading))) if count <= limit => rows(array, leading, length, out),
        _ => spread(array, out),
    }
}

fn rows(array: &Array, leading: &[u64], length: u64, out: &mut dyn Write) -> Result<()> {
    let elements = spelled(array)?;
    let width = elements.iter().map(String::len).max().unwrap_or(0);
    let label =
        |row| if leading.is_empty() { String::new() } else { format!("  {:?}", coordinates(leading, row)) };
    let label_width = label(elements.len() as u64 / length - 1).len();
    for (row, elements) in (0..).zip(elements.chunks(length as usize)) {
        let cells: String = elements.iter().map(|element| format!("  {element:>width$}")).collect();
        writeln!(out, "{:label_width$}{cells}", label(row))?;
    }
    Ok(())
}

fn spread(array: &Array, out: &mut dyn Write) -> Result<()> {
    let Some(Statistics { range, histogram, nans, infinities, .. }) = Statistics::of_array(array) else {
        return Ok(());
    };
    if let Some((least, greatest)) = range.filter(|(least, greatest)| least < greatest) {
        writeln!(
            out,
            "  {} |{}| {}",
            text::number(least),
            text::sparkline(&histogram),
            text::number(greatest)
        )?;
    }
    if nans + infinities > 0 {
        let Array { shape, data, .. } = packed(array)?;
        let is_finite = |bytes| shape.element().read(bytes).is_some_and(f64::is_finite);
        if let Some(first) = data.chunks(shape.element().bytes() as usize).position(|bytes| !is_finite(bytes))
        {
            writeln!(
                out,
                "  the first that is not finite is at {:?}",
                coordinates(shape.extents(), first as u64)
            )?;
        }
    }
    Ok(())
}

/// Each element in the fewest digits that tell it from every other of its type, or of `f32`.
fn spelled(array: &Array) -> Result<Vec<String>> {
    let array = &widened(array);
    let element = array.shape.element();
    let spell = |bytes: &[u8]| {
        let nearest = element.read(bytes).unwrap_or(f64::NAN);
        let text = match (element, bytes.try_into()) {
            (Element::BOOL, _) => (nearest != 0.0).to_string(),
            (Element::I64, Ok(bytes)) => i64::from_le_bytes(bytes).to_string(),
            (Element::U64, Ok(bytes)) => u64::from_le_bytes(bytes).to_string(),
            (Element::F16 | Element::BF16 | Element::F32, _) => format!("{:?}", nearest as f32),
            _ => format!("{nearest:?}"),
        };
        text.trim_end_matches(".0").to_owned()
    };
    Ok(packed(array)?.data.chunks(element.bytes() as usize).map(spell).collect())
}

/// The part of an array that NumPy's `array[subscripts]` is, without copying it.
pub(crate) fn slice(array: &Array, subscripts: &str) -> Result<Array> {
    if array.shape.element().bits() < 8 {
        // A part may start within a byte.
        let Array { shape, data, .. } = slice(&widened(array), subscripts)?;
        let spelling = TensorType::new(array.shape.element(), shape.extents()).to_string();
        return Ok(Array::new(shape.spelled(spelling), data));
    }
    let (element, dims) = (array.shape.element(), array.shape.extents());
    let mut subscripts: Vec<_> = subscripts.split_terminator(',').map(str::trim).collect();
    if let Some(at) = subscripts.iter().position(|&subscript| subscript == "...") {
        subscripts.splice(at..=at, vec![":"; (dims.len() + 1).saturating_sub(subscripts.len())]);
    }
    if subscripts.len() > dims.len() {
        return Err(Error::Malformed(format!("{} has fewer axes than {}", array.shape, subscripts.len())));
    }
    subscripts.resize(dims.len(), ":");

    let (mut extents, mut strides, mut first) = (Vec::new(), Vec::new(), 0);
    for ((subscript, &dim), stride) in subscripts.into_iter().zip(dims).zip(array.shape.effective_strides()) {
        let Some((start, kept)) = pick(subscript, dim) else {
            return Err(Error::Malformed(format!(
                "`{subscript}` is not an index or a range like 2:5 of an axis of {dim} in {}",
                array.shape
            )));
        };
        first += start * stride * element.bytes();
        if let Some((count, step)) = kept {
            extents.push(count);
            strides.push(stride.saturating_mul(step));
        }
    }
    let shape = TensorType::new(element, extents).with_strides(strides);
    let first = if shape.elements() == 0 { 0 } else { first as usize };
    let data = array.data.slice(first..first + shape.bytes() as usize);
    Ok(Array::new(shape, data))
}

/// Where a subscript starts on an axis and, if it is a range, its count and its step.
fn pick(subscript: &str, dim: u64) -> Option<(u64, Option<(u64, u64)>)> {
    let position = |text: &str| {
        let index = i128::from(text.parse::<i64>().ok()?);
        Some(if index < 0 { index + i128::from(dim) } else { index })
    };
    let bound = |text: &str, default| match text {
        "" => Some(default),
        _ => Some(position(text)?.clamp(0, dim.into()) as u64),
    };
    let (start, end, step) = match subscript.split(':').map(str::trim).collect::<Vec<_>>()[..] {
        [index] => return Some((u64::try_from(position(index)?).ok().filter(|&index| index < dim)?, None)),
        [start, end] | [start, end, ""] => (start, end, 1),
        [start, end, step] => (start, end, step.parse().ok().filter(|&step| step > 0)?),
        _ => return None,
    };
    let (start, end) = (bound(start, 0)?, bound(end, dim)?);
    Some((start, Some((end.saturating_sub(start).div_ceil(step), step))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The summary of a part of `numpy.arange(24).reshape(2, 3, 4)`.
    fn part(subscripts: &str) -> Result<String> {
        let data: Vec<u8> = (0..24i64).flat_map(i64::to_le_bytes).collect();
        summary("t", &slice(&Array::new(TensorType::new(Element::I64, [2, 3, 4]), data), subscripts)?)
    }

    #[test]
    fn subscripts_mean_what_they_do_in_numpy() {
        for (subscripts, expected) in [
            ("1, 2, 3", "t i64[] = 23"),
            ("-1, 0", "t i64[4] = [12, 13, 14, 15]"),
            ("..., -1", "t i64[2,3] = [3, 7, 11, 15, 19, 23]"),
            (":, 1, 1::2", "t i64[2,2] = [5, 7, 17, 19]"),
            ("1, -2:99, :1", "t i64[2,1] = [16, 20]"),
            ("2:, 3:", "t i64[0,0,4] = []"),
            (":, ::2", "t i64[2,2,4]: min 0, max 23, mean 11.5, 0 NaN, 0 infinite"),
        ] {
            assert_eq!(part(subscripts).unwrap(), expected);
        }
        for wrong in ["2", "-3", "0,0,0,0", "::0", "a", "1:2:3:4", "...,..."] {
            assert!(matches!(part(wrong), Err(Error::Malformed(_))), "{wrong}");
        }
    }
}
