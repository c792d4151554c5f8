//! A log's lines as their programs wrote them, without what terminals and collectors have added.

use super::scan;
use std::borrow::Cow;

/// Calls `visit` with each line that is not empty, and its number. A carriage return ends one too.
pub fn for_each(bytes: &[u8], mut visit: impl FnMut(usize, &str)) {
    let (mut start, mut number, mut plain) = (0, 1, String::new());
    for end in memchr::memchr2_iter(b'\n', b'\r', bytes).chain([bytes.len()]) {
        let raw = &bytes[start..end];
        if !raw.is_empty() {
            let line = str::from_utf8(raw).map_or_else(|_| String::from_utf8_lossy(raw), Cow::Borrowed);
            let line = unwrapped(&line).map_or(line, Cow::Owned);
            // A log copied from a web page has no-break spaces.
            let line = if line.is_ascii() { line } else { line.replace('\u{a0}', " ").into() };
            visit(number, without_colours(&line, &mut plain).trim_ascii_end());
        }
        number += usize::from(bytes.get(end) == Some(&b'\n'));
        start = end + 1;
    }
}

/// The message in a line of Docker's own log file, or of `journalctl -o json`.
fn unwrapped(line: &str) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Wrapped {
        #[serde(alias = "MESSAGE")]
        log: String,
    }
    line.starts_with("{\"").then(|| serde_json::from_str::<Wrapped>(line).ok())?.map(|wrapped| wrapped.log)
}

fn without_colours<'a>(mut line: &'a str, plain: &'a mut String) -> &'a str {
    plain.clear();
    while let Some(at) = memchr::memchr(0x1b, line.as_bytes()) {
        plain.push_str(&line[..at]);
        line = &line[at + 1..];
        if let Some(sequence) = line.strip_prefix('[') {
            let last = sequence.bytes().position(|byte| (0x40..0x7f).contains(&byte));
            line = last.map_or("", |last| &sequence[last + 1..]);
        }
    }
    if plain.is_empty() {
        return line;
    }
    plain.push_str(line);
    plain
}

/// The name that a launcher or a collector gives the process that wrote a line, and the rest of the line.
/// Other prefixes, such as times, stay: readers look for their marks anywhere.
pub fn split_writer(line: &str) -> (&str, &str) {
    // As `AMD_LOG_LEVEL` starts its lines.
    if line.starts_with(':') {
        return ("", line);
    }
    let (service, line) = container(line).or_else(|| unit(line)).unwrap_or(("", line));
    rank(line).unwrap_or((service, line))
}

fn is_small_number(text: &str) -> bool {
    (1..=5).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `web-1  | ` of Docker Compose, or `[pod/web/server] ` of kubectl.
fn container(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once(' ')?;
    if name.starts_with("[pod/") {
        return Some((name.trim_matches(['[', ']']), rest));
    }
    let rest = rest.trim_ascii_start().strip_prefix("| ")?;
    (name.starts_with(char::is_alphabetic) && !name.contains(':')).then_some((name, rest))
}

/// `Mar 03 10:00:00 host serve[812]: ` of journald and syslog.
fn unit(line: &str) -> Option<(&str, &str)> {
    let (head, rest) = scan::around(line, "]: ")?;
    let (time_and_host, name) = head.rsplit_once(' ')?;
    let (_, pid) = name.split_once('[')?;
    let is_unit = pid.parse::<u32>().is_ok() && time_and_host.len() < 100;
    is_unit.then(|| (&line[time_and_host.len() + 1..=head.len()], rest))
}

/// `[1,0]<stderr>:` of Open MPI, `[0] ` of MPICH, `[rank0]:` of torchrun, or `0: ` of Slurm.
fn rank(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_ascii_start();
    let Some(bracketed) = line.strip_prefix('[') else {
        let (rank, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_digit).count());
        return Some((rank, rest.strip_prefix(": ")?)).filter(|_| is_small_number(rank));
    };
    let (rank, rest) = bracketed.split_once(']')?;
    if let Some(rest) = rest.strip_prefix("<stdout>:").or_else(|| rest.strip_prefix("<stderr>:")) {
        return Some((rank, rest));
    }
    let number = rank.trim_start_matches("rank").trim_start_matches("default");
    is_small_number(number).then(|| (rank, rest.trim_start_matches(':')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_is_told_from_a_time() {
        let writers = [
            ("Mar 03 10:00:00 host serve[812]: text", "serve[812]"),
            ("Mar 03 10:00:00 host mpirun[812]: [1,3]<stderr>:text", "1,3"),
            ("web-1  | text", "web-1"),
            ("[pod/web/server] text", "pod/web/server"),
            ("[rank2]:text", "rank2"),
            (" 7: text", "7"),
            ("10:00:01 text", ""),
            ("[1700000000] text", ""),
            ("[  12.500] text", ""),
        ];
        for (line, writer) in writers {
            assert_eq!(split_writer(line).0, writer, "{line}");
            assert!(split_writer(line).1.ends_with("text"), "{line}");
        }
    }

    #[test]
    fn lines_lose_their_colours_and_wrappers() {
        let mut lines = Vec::new();
        let log =
            b"a\x1b[1;32mb\x1b[0m\r\n\n\xffc\rd\x1b[\n{\"log\":\"\\u003ce\\u003e\\n\",\"stream\":\"stderr\"}";
        for_each(log, |number, line| lines.push(format!("{number} {line}")));
        assert_eq!(lines, ["1 ab", "3 \u{fffd}c", "3 d", "4 <e>"]);
    }
}
