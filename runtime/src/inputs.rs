//! Matches what the user supplies with a program's inputs and outputs.

use crate::{Error, Result, arrays};
use mxray_format::model::{Array, Element, Facts, TensorType};
use std::collections::{HashMap, HashSet};

/// An error lists no more inputs or outputs than this.
const MAX_LISTED: usize = 12;

/// The given arrays in the order of the program's inputs, each packed and of the right shape.
pub(crate) fn arrange(facts: &Facts, given: &[(String, Array)]) -> Result<Vec<Array>> {
    let known: HashSet<_> = facts.inputs.iter().map(|(name, _)| name).collect();
    let mut by_name = HashMap::new();
    for (name, array) in given {
        if !known.contains(name) {
            return Err(unknown("input", name, &facts.inputs));
        }
        if by_name.insert(name, array).is_some() {
            return Err(Error::Names(format!("input {name} is given twice")));
        }
    }
    let missing: Vec<_> =
        facts.inputs.iter().filter(|(name, _)| !by_name.contains_key(name)).cloned().collect();
    if !missing.is_empty() {
        let inputs = if missing.len() == 1 { "input" } else { "inputs" };
        return Err(Error::MissingInputs(format!("{inputs} {}", list(&missing))));
    }
    facts.inputs.iter().map(|(name, shape)| conform(name, by_name[name], shape)).collect()
}

fn conform(name: &str, array: &Array, expected: &TensorType) -> Result<Array> {
    let given = arrays::packed(array)?;
    let narrows = (given.shape.element(), expected.element()) == (Element::F32, Element::BF16);
    if given.shape.extents() != expected.extents()
        || !(narrows || given.shape.element() == expected.element())
    {
        return Err(Error::Data(format!("input {name} must be {expected}, not {}", given.shape)));
    }
    Ok(if narrows { arrays::narrowed(&given) } else { given })
}

/// For each feed, the positions of its output and its input.
pub(crate) fn feeds(facts: &Facts, feeds: &[(String, String)]) -> Result<Vec<(usize, usize)>> {
    let find = |kind, name: &str, among: &[(String, TensorType)]| {
        among.iter().position(|(known, _)| known == name).ok_or_else(|| unknown(kind, name, among))
    };
    let mut positions = Vec::new();
    for (output, input) in feeds {
        let (from, to) = (find("output", output, &facts.outputs)?, find("input", input, &facts.inputs)?);
        let (made, taken) = (&facts.outputs[from].1, &facts.inputs[to].1);
        if made != taken {
            return Err(Error::Names(format!(
                "output {output} is {made}, so it cannot feed input {input}, {taken}"
            )));
        }
        if positions.iter().any(|&(_, fed)| fed == to) {
            return Err(Error::Names(format!("input {input} is fed twice")));
        }
        positions.push((from, to));
    }
    Ok(positions)
}

fn unknown(kind: &str, name: &str, known: &[(String, TensorType)]) -> Error {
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
