//! Pairs the constants of two builds, and compares their values.

use super::{
    Category, Changes, Pairing,
    build::{Build, Key, about},
    kernels::Pairs,
};
use crate::{Inspector, Result, parallel::side_by_side, query::instruction::spelled, text};
use mxray_format::model::{Blob, BlobId, Element, InstructionId, TensorType};
use std::collections::{HashMap, HashSet};

struct Constant {
    id: InstructionId,
    shape: TensorType,
    blob: BlobId,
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
    if lacks_weights(a.inspector)? || lacks_weights(b.inspector)? {
        return Ok(());
    }
    let (in_a, in_b) = side_by_side(|| constants(a, pairs, 0), || constants(b, pairs, 1))?;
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
                let [before, after] = contrast([a.inspector, b.inspector], [before, after])?;
                changes.push(Category::Weights, "values", vec![before], vec![after]);
            }
            _ => changes.compare(Category::Weights, "constant", shapes()),
        }
        changes.concern(|| about([a.inspector, b.inspector], both.map(|constant| Some(constant?.id))))?;
    }
    Ok(())
}

/// A print has none, which is no change to them.
fn lacks_weights(inspector: &Inspector) -> Result<bool> {
    for id in inspector.instruction_ids().take_while(|_| inspector.is_migraphx()) {
        if inspector.lacks_values(&*inspector.record(id)?) {
            return Ok(true);
        }
    }
    Ok(false)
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
            found.push(Constant { id, shape, blob, names, reader: readers.get(&id).copied(), hash });
        }
    }
    Ok(found)
}

/// Two constants of one shape, each in a line.
fn contrast(sides: [&Inspector; 2], constants: [&Constant; 2]) -> Result<[String; 2]> {
    let shape = &constants[0].shape;
    let blob = |side: usize| sides[side].program().blob(constants[side].blob);
    let [a, b] = [blob(0)?, blob(1)?];
    let has_values = a.absence().is_none() && b.absence().is_none();
    if has_values && shape.bytes() / shape.element().bytes() == 1 {
        let values = [a.bytes()?, b.bytes()?].map(|data| shape.element().read(&data).map(text::number));
        if let [Some(before), Some(after)] = values
            && before != after
        {
            return Ok([before, after]);
        }
    }
    let summary = |side: usize| -> Result<String> {
        let statistics = sides[side].statistics(constants[side].id)?;
        Ok(statistics.map_or(shape.to_string(), |statistics| format!("{shape}: {statistics}")))
    };
    let apart = if has_values { distance(shape.element(), &a, &b)? } else { "another hash".into() };
    Ok([summary(0)?, format!("{}; {apart}", summary(1)?)])
}

/// How far apart two arrays of one shape are.
fn distance(element: Element, a: &Blob, b: &Blob) -> Result<String> {
    let size = element.bytes() as usize;
    let (mut differing, mut farthest) = (0usize, Some(0f64));
    for (in_a, in_b) in a.batches()?.zip(b.batches()?) {
        for (x, y) in in_a?.chunks_exact(size).zip(in_b?.chunks_exact(size)).filter(|(x, y)| x != y) {
            differing += 1;
            let apart = element
                .read(x)
                .zip(element.read(y))
                .map(|(x, y)| (x - y).abs())
                .filter(|apart| !apart.is_nan());
            farthest = farthest.zip(apart).map(|(farthest, apart)| farthest.max(apart));
        }
    }
    let by = farthest.map(|farthest| format!(", by up to {}", text::number(farthest))).unwrap_or_default();
    Ok(format!("{differing} of {} differ{by}", a.size() / element.bytes()))
}
