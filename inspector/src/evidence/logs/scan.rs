//! The pieces that tools' lines are made of.

use crate::evidence::records::Kernel;
use memchr::memmem;

/// What stands before and after the first `marker`. Faster than `str::split_once` on short lines.
pub fn around<'a>(text: &'a str, marker: &str) -> Option<(&'a str, &'a str)> {
    let at = memmem::find(text.as_bytes(), marker.as_bytes())?;
    Some((&text[..at], &text[at + marker.len()..]))
}

pub fn after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    around(text, marker).map(|(_, rest)| rest)
}

/// The number that a text starts with, and the rest.
fn leading(text: &str, radix: u32) -> Option<(u64, &str)> {
    let (mut number, mut length) = (0u64, 0);
    for digit in text.bytes().map_while(|byte| char::from(byte).to_digit(radix)) {
        number = number.checked_mul(radix.into())?.checked_add(digit.into())?;
        length += 1;
    }
    (length > 0).then(|| (number, &text[length..]))
}

pub fn decimal(text: &str) -> Option<u64> {
    Some(leading(text.trim_ascii_start(), 10)?.0)
}

/// The `0x…` that a text starts with, and the rest.
pub fn split_address(text: &str) -> Option<(u64, &str)> {
    leading(text.strip_prefix("0x")?, 16)
}

pub fn address(text: &str) -> Option<u64> {
    if text.starts_with("(nil)") { Some(0) } else { Some(split_address(text)?.0) }
}

/// `0xLOW-0xHIGH]`
pub fn range(text: &str) -> Option<(u64, u64)> {
    let (start, rest) = split_address(text)?;
    let (end, rest) = split_address(rest.strip_prefix('-')?)?;
    (start <= end && rest.starts_with(']')).then_some((start, end))
}

/// The product of the `x, y, z` that a text starts with, and the rest.
pub fn volume(mut text: &str) -> Option<(u64, &str)> {
    let mut product = 1u64;
    for _ in 0..3 {
        let (extent, rest) = leading(text.trim_start_matches([',', ' ']), 10)?;
        (product, text) = (product.checked_mul(extent)?, rest);
    }
    Some((product, text))
}

/// The length of the code object in a URI such as `memory://7#offset=0x10&size=4632`.
pub fn code_bytes(text: &str) -> Option<u64> {
    decimal(after(text, "&size=")?)
}

/// A function's name without its parameters.
pub fn bare(name: &str) -> &str {
    name.split('(').next().unwrap_or(name).trim()
}

/// Debuggers add parameters even to a name that is not mangled.
pub fn kernel(name: &str) -> Kernel {
    let symbol = Some(bare(name)).filter(|bare| *bare != name.trim()).map(String::from);
    Kernel { symbol, ..Kernel::named(name.trim()) }
}
