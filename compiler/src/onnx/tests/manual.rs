//! Keeps the manual's table of operators in step with the code. `BLESS=1` rewrites it.

use super::{Row, families};
use crate::onnx::ops::TABLE;
use std::collections::BTreeSet;

const HEADER: &str = "| family | operators, each from this opset on |\n|---|---|\n";

/// The rows of this row's operator.
fn rows_like(row: &Row) -> &'static [&'static Row] {
    TABLE.domain(row.domain).unwrap().rows_of(row.op_type)
}

fn table() -> String {
    let describe = |row: &Row| {
        let (rows, latest) = (rows_like(row), TABLE.domain(row.domain).unwrap().set.latest);
        let (op_type, first, last) =
            (row.op_type, rows[0].opsets.start(), *rows[rows.len() - 1].opsets.end());
        if last == latest { format!("{op_type} {first}") } else { format!("{op_type} {first} to {last}") }
    };
    let line = |(title, rows): &(&str, &[Row])| {
        let operators: BTreeSet<_> = rows.iter().map(describe).collect();
        format!("| {title} | {} |\n", Vec::from_iter(operators).join(", "))
    };
    families().map(line).collect()
}

#[test]
fn the_rows_of_an_operator_follow_one_another() {
    for row in families().flat_map(|family| family.1) {
        let joined =
            rows_like(row).windows(2).all(|pair| pair[0].opsets.end() + 1 == *pair[1].opsets.start());
        assert!(joined, "the opsets of {} overlap or leave a gap", row.op_type);
    }
}

#[test]
fn the_manual_lists_every_operator() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/models.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let (before, rest) = manual.split_once(HEADER).unwrap();
    let after = rest.split_inclusive('\n').skip_while(|line| line.starts_with('|'));
    let expected = format!("{before}{HEADER}{}{}", table(), after.collect::<String>());
    if std::env::var_os("BLESS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(manual == expected, "docs/models.md is out of date; run this test with BLESS=1");
}
