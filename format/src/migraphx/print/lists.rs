//! Lists whose items may be lists.

/// Lists nested deeper are kept as text, which bounds both the stack and the time.
pub const DEEPEST: u32 = 16;

/// The positions of the commas that no bracket encloses.
pub fn outer_commas(text: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0usize;
    text.bytes().enumerate().filter_map(move |(at, byte)| {
        match byte {
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (byte == b',' && depth == 0).then_some(at)
    })
}

/// The pieces between the commas at these positions; none for an empty text.
pub fn split_at(text: &str, commas: impl Iterator<Item = usize>) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = commas.chain((!text.is_empty()).then_some(text.len()));
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// The items of `a, {b, c}`.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    split_at(text, outer_commas(text)).map(str::trim)
}

/// What stands between a first and a last character.
pub fn inside(text: &str, [open, close]: [char; 2]) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// What the bracket that starts `text` encloses, and what follows its partner.
pub fn enclosed(text: &str, [open, close]: [char; 2]) -> Option<(&str, &str)> {
    let (rest, mut depth) = (text.strip_prefix(open)?, 1usize);
    let (end, _) = rest.match_indices([open, close]).find(|(_, mark)| {
        depth = if mark.starts_with(open) { depth + 1 } else { depth - 1 };
        depth == 0
    })?;
    Some((&rest[..end], &rest[end + 1..]))
}
