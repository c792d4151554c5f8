//! Pairs the constants of two builds, and compares their values.

use super::{
    Category, Changes, Pairing,
    build::{Build, Key, about},
    kernels::Pairs,
};
use crate::{
    Result,
    query::{InstructionRow, Statistics},
    text,
};
use mxray_format::{Array, Class, InstructionId};
use std::collections::{HashMap, HashSet};

struct Constant<'a> {
    row: InstructionRow,
    names: Vec<&'a Key>,
    /// The first paired kernel that reads it, and which of that kernel's constants it is.
    reader: Option<(usize, usize)>,
    hash: u128,
}

impl Constant<'_> {
    fn named(&self) -> Option<&[&Key]> {
        Some(&*self.names).filter(|names| !names.is_empty())
    }
}

pub(super) fn compare(a: &Build, b: &Build, pairs: &Pairs, changes: &mut Changes) -> Result<()> {
    let (in_a, in_b) = (constants(a, pairs, 0)?, constants(b, pairs, 1)?);
    let mut pairing = Pairing::new(in_a.len(), in_b.len());
    pairing.by(&in_a, &in_b, |constant| Some((constant.reader?, constant.hash)));
    pairing.by(&in_a, &in_b, |constant| Some((constant.named()?, constant.hash)));
    pairing.by(&in_a, &in_b, |constant| Some((constant.named()?, constant.row.shapes())));
    pairing.by(&in_a, &in_b, |constant| constant.reader);
    pairing.by(&in_a, &in_b, |constant| Some(constant.hash));
    pairing.by(&in_a, &in_b, Constant::named);

    for [before, after] in pairing.all() {
        let both = [before.map(|at| &in_a[at]), after.map(|at| &in_b[at])];
        let rows = both.map(|constant| constant.map(|constant| &constant.row));
        changes.about = about(rows);
        let shapes = rows.map(|row| row.map(InstructionRow::shapes).unwrap_or_default());
        match both {
            [Some(before), Some(after)] if before.hash == after.hash => {}
            [Some(before), Some(after)] if shapes[0] == shapes[1] => {
                let data = a.inspector.constant(before.row.id)?.zip(b.inspector.constant(after.row.id)?);
                if let Some((before, after)) = data {
                    let [before, after] = contrast(&before, &after);
                    changes.push(Category::Weights, "values", vec![before], vec![after]);
                }
            }
            _ => changes.compare(Category::Weights, "constant", shapes),
        }
    }
    Ok(())
}

fn constants<'a>(build: &'a Build, pairs: &Pairs, side: usize) -> Result<Vec<Constant<'a>>> {
    let (inspector, program) = (build.inspector, build.program());
    let mut readers = HashMap::<InstructionId, _>::new();
    for (pair, ids) in pairs.iter().enumerate() {
        let mut position = 0;
        for id in [inspector.inputs(ids[side])?, inspector.body(&program.instruction(ids[side])?)?].concat() {
            if inspector.class(&program.instruction(id)?) == Class::Constant {
                readers.entry(id).or_insert((pair, position));
                position += 1;
            }
        }
    }
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for id in inspector.instruction_ids() {
        let Some(blob) = program.instruction(id)?.data else { continue };
        let (row, hash) = (inspector.instruction(id)?, program.blob_hash(blob)?);
        let names = build.keys_of(&row);
        // A small constant is repeated in each body that uses it, and counts only if it has a name.
        let inlined = inspector.outermost(id)? != id;
        if !inlined || !names.is_empty() && seen.insert((names.clone(), hash)) {
            found.push(Constant { names, reader: readers.get(&id).copied(), hash, row });
        }
    }
    Ok(found)
}

/// Two arrays of one shape, each in a line.
fn contrast(a: &Array, b: &Array) -> [String; 2] {
    let value = |array: &Array| array.shape.dtype.read(&array.data).map(text::number);
    if let (1, Some(before), Some(after)) = (a.shape.bytes() / a.shape.dtype.size(), value(a), value(b))
        && before != after
    {
        return [before, after];
    }
    let summary = |array: &Array| match Statistics::of(array) {
        Some(statistics) => format!("{}: {statistics}", array.shape),
        None => array.shape.to_string(),
    };
    [summary(a), format!("{}; {}", summary(b), distance(a, b))]
}

/// How far apart two arrays of one shape are.
fn distance(a: &Array, b: &Array) -> String {
    let dtype = a.shape.dtype;
    let size = dtype.size() as usize;
    let (mut differing, mut farthest) = (0usize, Some(0f64));
    for (x, y) in a.data.chunks_exact(size).zip(b.data.chunks_exact(size)).filter(|(x, y)| x != y) {
        differing += 1;
        let apart =
            dtype.read(x).zip(dtype.read(y)).map(|(x, y)| (x - y).abs()).filter(|apart| !apart.is_nan());
        farthest = farthest.zip(apart).map(|(farthest, apart)| farthest.max(apart));
    }
    let by = farthest.map(|farthest| format!(", by up to {}", text::number(farthest))).unwrap_or_default();
    format!("{differing} of {} differ{by}", a.data.len() / size)
}
