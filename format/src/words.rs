//! Words, and the quotes around whatever is not one.

use std::fmt::{self, Display, Write};

/// The length of the word that starts `text`. A colon is part of one only in `::` and `:@`.
pub fn word_length(text: &str) -> usize {
    let mut rest = text;
    while !rest.starts_with("//") {
        let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '/' | '-' | '+' | '@');
        let next = rest
            .strip_prefix(is_plain)
            .or_else(|| rest.strip_prefix("::"))
            .or_else(|| rest.strip_prefix(":@"));
        let Some(next) = next else { break };
        rest = next;
    }
    text.len() - rest.len()
}

pub fn is_word(text: &str) -> bool {
    !text.is_empty() && word_length(text) == text.len()
}

/// Prints text bare if the flag allows it and it is a word, else in quotes.
pub struct Word<'a>(pub &'a str, pub bool);

impl Display for Word<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.1 && is_word(self.0) { f.write_str(self.0) } else { Quoted(self.0).fmt(f) }
    }
}

/// Prints text in quotes, with nothing left in it that could steer a terminal or break a line.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_layout =
            |c| matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let needs_escape = |c: char| matches!(c, '"' | '\\') || c.is_control() || is_layout(c);
        f.write_char('"')?;
        for piece in self.0.split_inclusive(needs_escape) {
            let plain = piece.trim_end_matches(needs_escape);
            write!(f, "{plain}{}", piece[plain.len()..].escape_default())?;
        }
        f.write_char('"')
    }
}

/// Prints `~2` after the second of a name, and so on.
pub struct Namesakes(pub u32);

impl Display for Namesakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 { Ok(()) } else { write!(f, "~{}", u64::from(self.0) + 1) }
    }
}
