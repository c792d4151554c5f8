//! Pairs the constants of two builds, and compares their values.

use super::{
    Category, Changes, Pairing,
    build::{Build, Key, about},
    kernels::Pairs,
};
use crate::{
    Result,
    query::{Statistics, instruction::spelled},
    text,
};
use mxray_format::{Array, InstructionId, Shape};
use std::collections::{HashMap, HashSet};

struct Constant {
    id: InstructionId,
    shape: Shape,
    names: Vec<Key>,
    /// The first paired kernel that reads it, and which of that kernel's constants it is.
    reader: Option<(usize, usize)>,
    hash: u128,
}

impl Constant {
    fn named(&self) -> Option<&[Key]> {
        Some(&*self.names).filter(|names| !names.is_empty())
    }
}

pub(super) fn compare(a: &Build, b: &Build, pairs: &Pairs, changes: &mut Changes) -> Result<()> {
    let (in_a, in_b) = (constants(a, pairs, 0)?, constants(b, pairs, 1)?);
    let mut pairing = Pairing::new(in_a.len(), in_b.len());
    pairing.by(&in_a, &in_b, |constant| Some((constant.reader?, constant.hash)));
    pairing.by(&in_a, &in_b, |constant| Some((constant.named()?, constant.hash)));
    pairing.by(&in_a, &in_b, |constant| Some((constant.named()?, constant.shape.to_string())));
    pairing.by(&in_a, &in_b, |constant| constant.reader);
    pairing.by(&in_a, &in_b, |constant| Some(constant.hash));
    pairing.by(&in_a, &in_b, Constant::named);

    for [before, after] in pairing.all() {
        let both = [before.map(|at| &in_a[at]), after.map(|at| &in_b[at])];
        let shapes = || both.map(|constant| spelled(constant.map(|constant| &constant.shape)));
        match both {
            [Some(before), Some(after)] if before.hash == after.hash => {}
            [Some(before), Some(after)] if before.shape.to_string() == after.shape.to_string() => {
                let data = a.inspector.constant(before.id)?.zip(b.inspector.constant(after.id)?);
                if let Some((before, after)) = data {
                    let [before, after] = contrast(&before, &after);
                    changes.push(Category::Weights, "values", vec![before], vec![after]);
                }
            }
            _ => changes.compare(Category::Weights, "constant", shapes()),
        }
        changes.concern(|| about([a.inspector, b.inspector], both.map(|constant| Some(constant?.id))))?;
    }
    Ok(())
}

fn constants(build: &Build, pairs: &Pairs, side: usize) -> Result<Vec<Constant>> {
    let inspector = build.inspector;
    let mut readers = HashMap::<InstructionId, _>::new();
    for (pair, read) in pairs.iter().enumerate() {
        for (position, &id) in read[side].iter().enumerate() {
            readers.entry(id).or_insert((pair, position));
        }
    }
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for &(id, blob) in &inspector.links()?.constants {
        let (instruction, hash) = (inspector.record(id)?, build.program().blob_hash(blob)?);
        let names = build.keys_of(&instruction);
        // A small constant is repeated in each body that uses it, and counts only if it has a name.
        let inlined = inspector.outermost(id)? != id;
        if !inlined || !names.is_empty() && seen.insert((names.clone(), hash)) {
            let shape = instruction.results.first().map(|result| result.shape.clone()).unwrap_or_default();
            found.push(Constant { id, shape, names, reader: readers.get(&id).copied(), hash });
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
