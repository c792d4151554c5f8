//! Matches what the user supplies with a program's inputs and outputs.

use crate::{Error, Result, arrays};
use mxray_format::{
    Program,
    model::{Array, Dim, Facts, Sizes, TensorType, Variable},
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::collections::{HashMap, HashSet};

/// An error lists no more inputs or outputs than this.
const MAX_LISTED: usize = 12;

/// The given arrays in the order of the program's inputs, each packed and of the right type. The inputs at the
/// positions `kept` may be left out, all of them or none.
pub(crate) fn arrange(
    facts: &Facts,
    given: &[(String, Array)],
    kept: &[usize],
) -> Result<Vec<Option<Array>>> {
    let known: FxHashSet<_> = facts.inputs.iter().map(|(name, _)| name).collect();
    let mut by_name = FxHashMap::with_capacity_and_hasher(given.len(), FxBuildHasher);
    for (name, array) in given {
        if !known.contains(name) {
            return Err(unknown("input", name, &facts.inputs));
        }
        if by_name.insert(name, array).is_some() {
            return Err(Error::Names(format!("input {name} is given twice")));
        }
    }
    let is_missing = |&at: &usize| !by_name.contains_key(&facts.inputs[at].0);
    let kept: HashSet<_> =
        if kept.iter().all(is_missing) { kept.iter().copied().collect() } else { HashSet::new() };
    let missing = (0..facts.inputs.len()).filter(|at| is_missing(at) && !kept.contains(at));
    let missing: Vec<_> = missing.map(|at| facts.inputs[at].clone()).collect();
    if !missing.is_empty() {
        let inputs = if missing.len() == 1 { "input" } else { "inputs" };
        return Err(Error::MissingInputs(format!("{inputs} {}", list(&missing))));
    }
    facts
        .inputs
        .iter()
        .map(|(name, shape)| by_name.get(name).map(|array| conform(name, array, shape)).transpose())
        .collect()
}

fn conform(name: &str, array: &Array, expected: &TensorType) -> Result<Array> {
    let given = arrays::packed(array)?;
    let narrows = given.shape.element() != expected.element()
        && given.shape.element() == arrays::carrier(expected.element());
    if !may_be_alike(&given.shape, expected) || !(narrows || given.shape.element() == expected.element()) {
        return Err(Error::Data(format!("input {name} must be {expected}, not {}", given.shape)));
    }
    if !narrows {
        return Ok(given);
    }
    let lacks =
        |value| Error::Data(format!("input {name} holds {value}, which is no {}", expected.element()));
    arrays::narrowed(&given, expected.element()).map_err(lacks)
}

/// Whether two shapes have the same lengths wherever both are fixed.
fn may_be_alike(a: &TensorType, b: &TensorType) -> bool {
    let agree = |(a, b): (Dim, Dim)| a.fixed().zip(b.fixed()).is_none_or(|(a, b)| a == b);
    a.rank() == b.rank() && a.dims().zip(b.dims()).all(agree)
}

/// The values that inputs of these shapes give their variables.
pub(crate) fn solve(program: &Program, shapes: &[TensorType]) -> Result<Vec<(String, u64)>> {
    let inputs = program.facts().inputs.iter().zip(shapes);
    let axes = inputs.flat_map(|((name, expected), shape)| {
        expected.dims().zip(shape.extents()).map(move |(dim, &length)| (name, shape, dim, length))
    });
    let (mut sizes, mut sources) = (Sizes::default(), HashMap::new());
    let axes: Vec<_> = axes.collect();
    for &(name, shape, ref dim, length) in &axes {
        let Some(variable) = dim.name() else { continue };
        let (first, first_shape, value) = *sources.entry(variable).or_insert((name, shape, length));
        if value != length {
            return Err(Error::Data(format!(
                "{variable} is {value} in input {first} ({first_shape}), but {length} in input {name} ({shape})"
            )));
        } else if let Some(range) = program.sizes().get(variable).filter(|range| !range.contains(&length)) {
            let range = Variable::new(variable, *range.start(), *range.end()).spell_range();
            return Err(Error::Data(format!(
                "input {name} is {shape}, so {variable} is {length}, but the program was compiled for {range}"
            )));
        }
        sizes.set(variable, length..=length);
    }
    for (name, shape, dim, length) in &axes {
        if sizes.value(dim) != Some((*length).into()) {
            let value =
                sizes.value(dim).filter(|_| dim.fixed().is_none()).map(|value| format!(", which is {value}"));
            return Err(Error::Data(format!(
                "input {name} is {shape}, but its length {length} must be {dim}{}",
                value.unwrap_or_default()
            )));
        }
    }
    Ok(sources.into_iter().map(|(variable, (.., value))| (variable.to_owned(), value)).collect())
}

/// For each feed, the positions of its output and its input.
pub(crate) fn feeds(facts: &Facts, feeds: &[(String, String)]) -> Result<Vec<(usize, usize)>> {
    let inputs: HashMap<_, _> =
        facts.inputs.iter().enumerate().rev().map(|(at, (name, _))| (name, at)).collect();
    let (mut positions, mut fed) = (Vec::new(), HashSet::new());
    for feed in feeds {
        let mut seen = HashSet::new();
        let is_exact = facts.outputs.iter().any(|(name, _)| *name == feed.0);
        let outputs = facts
            .outputs
            .iter()
            .enumerate()
            .filter(|(_, (name, _))| (!is_exact || *name == feed.0) && seen.insert(name));
        let before = positions.len();
        for (from, (output, made)) in outputs {
            let Some(input) = fed_input(feed, output) else { continue };
            let &to = inputs.get(&input).ok_or_else(|| unknown("input", &input, &facts.inputs))?;
            let taken = &facts.inputs[to].1;
            if made.element() != taken.element() || !may_be_alike(made, taken) {
                let hint = if made.element() == taken.element() && made.rank() == taken.rank() {
                    "; a length that changes must be free"
                } else {
                    ""
                };
                return Err(Error::Names(format!(
                    "output {output} is {made}, so it cannot feed input {input}, {taken}{hint}"
                )));
            } else if !fed.insert(to) {
                return Err(Error::Names(format!("input {input} is fed twice")));
            }
            positions.push((from, to));
        }
        if positions.len() == before {
            return Err(unknown("output", &feed.0, &facts.outputs));
        }
    }
    Ok(positions)
}

/// The input that a feed makes of this output: each `*` in its input stands for what that in its output matches.
pub(crate) fn fed_input((outputs, inputs): &(String, String), output: &str) -> Option<String> {
    if output == outputs {
        return Some(inputs.clone());
    }
    let (first, rest) = outputs.split_once('*')?;
    let (between, last) = rest.rsplit_once('*').map_or((None, rest), |(between, last)| (Some(between), last));
    let (mut left, mut matched) = (output.strip_prefix(first)?.strip_suffix(last)?, Vec::new());
    for literal in between.into_iter().flat_map(|between| between.split('*')) {
        let (part, after) = left.split_once(literal)?;
        matched.push(part);
        left = after;
    }
    let mut matched = matched.into_iter().chain([left]);
    Some(
        inputs
            .split_inclusive('*')
            .map(|part| match part.strip_suffix('*') {
                Some(literal) => format!("{literal}{}", matched.next().unwrap_or("*")),
                None => part.into(),
            })
            .collect(),
    )
}

pub(crate) fn unknown(kind: &str, name: &str, known: &[(String, TensorType)]) -> Error {
    let known = if known.is_empty() { "none".into() } else { list(known) };
    Error::Names(format!("there is no {kind} named {name}; the program has {known}"))
}

fn list(tensors: &[(String, TensorType)]) -> String {
    let mut items: Vec<_> =
        tensors.iter().take(MAX_LISTED).map(|(name, shape)| format!("{name} ({shape})")).collect();
    if tensors.len() > MAX_LISTED {
        items.push(format!("{} more", tensors.len() - MAX_LISTED));
    }
    items.join(", ")
}
