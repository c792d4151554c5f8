//! A constant's elements as text, exact to the bit.

use crate::model::Element;
use half::{bf16, f16};

/// The bits of each element that the data has room for.
pub fn split(element: Element, data: &[u8]) -> impl Iterator<Item = u64> {
    let (width, mask) = (element.bits() as usize, mask(element));
    data.chunks_exact(element.bytes() as usize).flat_map(move |bytes| {
        let all = bytes.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
        (0..8).step_by(width).map(move |shift| all >> shift & mask)
    })
}

/// Puts an element's bits after the `earlier` ones that the data holds.
pub fn append(element: Element, earlier: usize, bits: u64, data: &mut Vec<u8>) {
    match (earlier * element.bits() as usize % 8, data.last_mut()) {
        (shift @ 1.., Some(shared)) => *shared |= (bits as u8) << shift,
        _ => data.extend(&bits.to_le_bytes()[..element.bytes() as usize]),
    }
}

fn mask(element: Element) -> u64 {
    u64::MAX >> (64 - element.bits())
}

/// The shortest decimal that gives these bits back, or else the bits, as for a NaN with a payload.
pub fn print(element: Element, bits: u64) -> String {
    let unused = 64 - element.bits();
    let value = element.read(&bits.to_le_bytes()).unwrap_or_default();
    let is_exact = |text: &String| parse(element, text) == Some(bits);
    let rounded =
        |digits: usize| format!("{value:.digits$e}").parse::<f64>().map(|near| format!("{near:?}")).ok();
    let decimal = match element {
        _ if element.is_signed() => return ((bits << unused).cast_signed() >> unused).to_string(),
        _ if !element.is_float() => return bits.to_string(),
        _ if value.is_nan() => Some("nan".to_owned()).filter(is_exact),
        _ if element == Element::F64 || element.is_narrow() => Some(format!("{value:?}")),
        Element::F32 => Some(format!("{:?}", value as f32)),
        _ => (0..6).filter_map(rounded).find(is_exact),
    };
    decimal.unwrap_or_else(|| format!("{bits:#x}"))
}

/// The element's bits, if the word is a value of this type.
pub fn parse(element: Element, word: &str) -> Option<u64> {
    let (width, mask) = (element.bits(), mask(element));
    if let Some(digits) = word.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= mask);
    }
    match element {
        Element::OTHER => None,
        // These have so few values that a word must be one of them: nothing is rounded.
        _ if element.is_narrow() && element.is_float() => {
            let wanted = word.parse::<f64>().ok()?;
            let is_wanted =
                |value: f64| value.to_bits() == wanted.to_bits() || value.is_nan() && wanted.is_nan();
            (0..=mask).find(|&bits| element.read(&[bits as u8]).is_some_and(is_wanted))
        }
        Element::BOOL if matches!(word, "true" | "false") => Some(u64::from(word == "true")),
        Element::F16 => Some(f16::from_f64_const(word.parse().ok()?).to_bits().into()),
        Element::BF16 => Some(bf16::from_f64_const(word.parse().ok()?).to_bits().into()),
        Element::F32 => Some(word.parse::<f32>().ok()?.to_bits().into()),
        Element::F64 => Some(word.parse::<f64>().ok()?.to_bits()),
        _ if element.is_signed() => {
            let number = word.parse::<i64>().ok()?;
            matches!(number >> (width - 1), 0 | -1).then_some(number.cast_unsigned() & mask)
        }
        _ => word.parse().ok().filter(|&number| number <= mask),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixteen_bit_elements_come_back_to_the_bit() {
        for element in [Element::F16, Element::BF16, Element::I16, Element::U16] {
            for bits in (0..=u16::MAX).step_by(7).chain([0x8000, 0x7c00, 0x7e00, 0x7f80, 0x7fc0]) {
                assert_eq!(parse(element, &print(element, bits.into())), Some(bits.into()), "{element}");
            }
        }
    }
}
