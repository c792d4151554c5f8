//! The parts of a command's line.

use crate::{Error, Result};

pub(super) fn first_word(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim_start()))
}

/// A name without the quotes that a user may have put around it.
pub(super) fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

pub(super) fn number(text: &str) -> Result<u64> {
    text.parse().map_err(|_| Error::Malformed(format!("`{text}` is not a number")))
}
