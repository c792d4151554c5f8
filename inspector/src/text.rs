//! Names and numbers, made fit for a terminal.

use std::{
    borrow::Cow,
    fmt::{Display, Write},
};
use unicode_width::UnicodeWidthChar;

/// Whether a terminal would obey a character rather than draw it.
pub(crate) fn is_hazard(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || reorders_text || matches!(c, '\u{2028}' | '\u{2029}')
}

/// The text with its control characters spelled out: `\t`, `\n`, `\r`, `\x1b`, `\u{202e}`.
/// Applying it twice changes nothing more.
pub fn safe(text: &str) -> Cow<'_, str> {
    escape(text, is_hazard)
}

/// A name as a field of a table for scripts: [`safe`], with `\\` for a backslash and `\x2c` for a
/// comma, so that lists split at commas and the name can be recovered.
pub(crate) fn field(name: &str) -> Cow<'_, str> {
    escape(name, |c| matches!(c, '\\' | ',') || is_hazard(c))
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    // Nearly every name is plain ASCII, which a test without branches finds many bytes at a time.
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'\\') & (byte != b',');
    if text.bytes().fold(true, |plain, byte| plain & is_plain(byte)) || !text.contains(&needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            _ if !needs_escape(c) => escaped.push(c),
            '\t' | '\n' | '\r' | '\\' => escaped.extend(c.escape_default()),
            _ if c.is_ascii() => _ = write!(escaped, "\\x{:02x}", u32::from(c)),
            _ => escaped.extend(c.escape_unicode()),
        }
    }
    escaped.into()
}

/// The terminal columns that [`safe`] text takes.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { unicode_width::UnicodeWidthStr::width(text) }
}

/// The text, [`safe`] and at most `columns` wide. What does not fit is cut from the middle, since
/// the names in a model differ at their ends.
pub fn shorten(text: &str, columns: usize) -> Cow<'_, str> {
    let text = safe(text);
    if width(&text) <= columns {
        return text;
    }
    let Some(mut room) = columns.checked_sub(1) else { return "".into() };
    loop {
        let head = bytes_within(text.chars(), room / 3);
        let tail = bytes_within(text[head..].chars().rev(), room - width(&text[..head]).min(room));
        let short = format!("{}…{}", &text[..head], &text[text.len() - tail..]);
        // An emoji sequence can be wider than the sum of its characters.
        if width(&short) <= columns || room == 0 {
            return short.into();
        }
        room -= 1;
    }
}

/// The text, [shortened](shorten) or padded to exactly `columns`.
pub fn fit(text: &str, columns: usize) -> String {
    let short = shorten(text, columns);
    format!("{short}{}", " ".repeat(columns.saturating_sub(width(&short))))
}

/// The length in bytes of as many characters as fit in `columns`.
fn bytes_within(chars: impl Iterator<Item = char>, columns: usize) -> usize {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= columns
    };
    chars.take_while(fits).map(char::len_utf8).sum()
}

/// Several names, with the scope that neighbours share written once: `/layer.0/attention/{Add, Softmax}`.
pub fn abbreviate(names: &[impl AsRef<str>]) -> String {
    fn outer_scope(name: &str) -> Option<&str> {
        Some(name.trim_start_matches('/').split_once('/')?.0)
    }
    let runs = names.chunk_by(|a, b| outer_scope(a.as_ref()) == outer_scope(b.as_ref()));
    runs.map(under_one_scope).collect::<Vec<_>>().join(", ")
}

fn under_one_scope(names: &[impl AsRef<str>]) -> String {
    let Some((first, others)) = names.split_first() else { return String::new() };
    let first = first.as_ref();
    let shared_by = |name: &str| first.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
    let Some(shared) = others.iter().map(|name| shared_by(name.as_ref())).min() else {
        return first.to_owned();
    };
    let slash = first.as_bytes()[..shared].iter().rposition(|&byte| byte == b'/').filter(|&at| at > 0);
    let scope = &first[..slash.map_or(0, |at| at + 1)];
    let rests = names.iter().map(|name| &name.as_ref()[scope.len()..]).collect::<Vec<_>>().join(", ");
    if scope.is_empty() { rests } else { format!("{scope}{{{rests}}}") }
}

/// The first few items, and how many more there are.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(most).collect();
    first_of(&shown, shown.len() + items.count())
}

/// The first of `count` items, and how many more there are.
pub(crate) fn first_of(shown: &[impl Display], count: usize) -> String {
    let list = shown.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match count - shown.len() {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}

/// A size in decimal units, to three digits: `812 B`, `90.4 MB`.
pub fn bytes(count: u64) -> String {
    scaled(count, &["B", "kB", "MB", "GB", "TB", "PB", "EB"])
}

/// A time, to three digits: `812 ns`, `1.25 ms`.
pub fn duration(nanoseconds: u64) -> String {
    scaled(nanoseconds, &["ns", "µs", "ms", "s"])
}

/// An amount of arithmetic, to three digits: `2.15 GFLOP`.
pub fn flop(count: u64) -> String {
    scaled(count, &["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP"])
}

fn scaled(count: u64, units: &[&str]) -> String {
    let (mut value, mut unit) = (count as f64, 0);
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}

/// A part of a whole: `12.5%`.
pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// A count with its regular noun: `1 kernel`, `2 kernels`, `2 dispatches`.
pub fn counted(count: usize, noun: &str) -> String {
    let plural = if noun.ends_with("ch") || noun.ends_with('s') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

/// A measured value to five digits, with an exponent only where it needs one.
pub fn number(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 || !value.is_finite() {
        return value.to_string();
    }
    let rounded: f64 = format!("{value:.4e}").parse().unwrap_or(value);
    if (1e-4..1e6).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

/// One block character for each value, as tall as its part of the largest. Only 0 is blank.
pub fn sparkline(values: &[u64]) -> String {
    const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let largest = u128::from(values.iter().copied().max().unwrap_or(0).max(1));
    values.iter().map(|&value| BLOCKS[(u128::from(value) * 8).div_ceil(largest) as usize]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        let name = "a\tb\n\x1b[2J\u{9b}\u{202e}名,\\";
        assert_eq!(safe(name), r"a\tb\n\x1b[2J\u{9b}\u{202e}名,\");
        assert_eq!(safe(&safe(name)), safe(name));
        assert_eq!(field(name), r"a\tb\n\x1b[2J\u{9b}\u{202e}名\x2c\\");
    }

    #[test]
    fn shortening_keeps_the_end_and_the_width() {
        assert_eq!(shorten("/encoder/layer.3/attention/Add_1", 16), "/enco…tion/Add_1");
        for name in [
            "注意力/層.三/加算",
            "e\u{301}e\u{301}e\u{301}abc",
            "☺\u{fe0f}☺\u{fe0f}☺\u{fe0f}☺\u{fe0f}",
            "\t\t\t",
        ] {
            for columns in 0..20 {
                assert_eq!(width(&fit(name, columns)), columns, "{name} in {columns}");
            }
        }
    }

    #[test]
    fn a_shared_scope_is_written_once() {
        assert_eq!(abbreviate(&["/a/b/Add", "/a/b/Add_1", "/a/bc/Mul"]), "/a/{b/Add, b/Add_1, bc/Mul}");
        assert_eq!(abbreviate(&["/Add", "/Mul"]), "/Add, /Mul");
        assert_eq!(abbreviate(&["/名/é", "/名/è"]), "/名/{é, è}");
        assert_eq!(abbreviate(&["/a/Add", "/b/Add", "/b/Mul", "w"]), "/a/Add, /b/{Add, Mul}, w");
    }

    #[test]
    fn quantities_have_three_digits() {
        let sizes = [0, 999, 1000, 9_996, 999_600, 90_387_606, u64::MAX].map(bytes);
        assert_eq!(sizes, ["0 B", "999 B", "1.00 kB", "10.0 kB", "1.00 MB", "90.4 MB", "18.4 EB"]);
        assert_eq!(duration(1_250_000), "1.25 ms");
        let numbers = [3.0, 0.123456, -1.5e-7, 3.4e38, f64::NAN].map(number);
        assert_eq!(numbers, ["3", "0.12346", "-1.5e-7", "3.4e38", "NaN"]);
    }
}
