//! Keeps the manual's table of operators in step with the code. `BLESS=1` rewrites it.

use crate::onnx::ops::{FAMILIES, LATEST, Row, rows_of};
use std::collections::BTreeSet;

const HEADER: &str = "| family | operators, each from this opset on |\n|---|---|\n";

fn table() -> String {
    let describe = |op_type: &str| {
        let rows = rows_of(op_type);
        let (first, last) = (rows[0].opsets.start(), rows[rows.len() - 1].opsets.end());
        if *last == LATEST { format!("{op_type} {first}") } else { format!("{op_type} {first} to {last}") }
    };
    let line = |(title, rows): &(&str, &[Row])| {
        let names: BTreeSet<_> = rows.iter().map(|row| row.op_type).collect();
        format!("| {title} | {} |\n", names.into_iter().map(describe).collect::<Vec<_>>().join(", "))
    };
    FAMILIES.iter().map(line).collect()
}

#[test]
fn the_rows_of_an_operator_follow_one_another() {
    for row in FAMILIES.iter().flat_map(|family| family.1) {
        let joined =
            rows_of(row.op_type).windows(2).all(|pair| pair[0].opsets.end() + 1 == *pair[1].opsets.start());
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
