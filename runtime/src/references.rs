//! Compares a run's tensors with those that another runtime computed.

use crate::{
    Error, Result, arrays, npy,
    stepper::{Reading, Stepper},
};
use mxray_format::{
    Program, inputs, map_file,
    model::{Array, Element, TensorId, TensorType, Value},
};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// A JSON object that maps each tensor's name to its file in the same folder.
const INDEX: &str = "index.json";

/// A folder of `.npy` files with an `index.json` that says which tensor each holds.
#[derive(Clone, Debug)]
pub struct References {
    files: BTreeMap<String, PathBuf>,
    tolerance: Option<f64>,
}

/// How a replay compares with the references.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Comparison {
    /// The number of tensors compared.
    pub compared: usize,
    /// The number of references that name no tensor, or one that was not stored or computed.
    pub skipped: usize,
    /// The tensors that differ, in the order in which they were computed.
    pub divergences: Vec<Divergence>,
}

/// A tensor that differs from its reference.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Divergence {
    /// The tensor.
    pub tensor: TensorId,
    /// The value that holds it.
    pub value: Value,
    /// How it differs.
    pub difference: Difference,
}

/// How a tensor differs from its reference.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Difference {
    /// In type or dimensions.
    Shape {
        /// The tensor's.
        found: TensorType,
        /// The reference's.
        expected: TensorType,
    },
    /// In some elements.
    Elements {
        /// How many are further off than allowed.
        count: u64,
        /// How far off an element may be.
        allowed: f64,
        /// The index of the one that is furthest off.
        worst: Vec<u64>,
        /// That element.
        found: f64,
        /// That element of the reference.
        expected: f64,
    },
}

impl References {
    /// Reads a folder's index. A float may be off by `tolerance` times the largest finite magnitude in
    /// its reference; the default suits its type. Integers and bools must be equal.
    pub fn open(folder: &Path, tolerance: Option<f64>) -> Result<Self> {
        let index = folder.join(INDEX);
        let names: BTreeMap<String, PathBuf> =
            serde_json::from_slice(&map_file(&index)?).map_err(|error| {
                Error::Data(format!(
                    "{} must be a JSON object of tensor names and file names: {error}",
                    index.display()
                ))
            })?;
        names.values().for_each(|file| inputs::add(&folder.join(file), "a reference"));
        Ok(Self {
            files: names.into_iter().map(|(name, file)| (name, folder.join(file))).collect(),
            tolerance,
        })
    }

    pub(crate) fn compare(&self, program: &Program, stepper: &mut Stepper) -> Result<Comparison> {
        let mut comparison = Comparison::default();
        for (name, path) in &self.files {
            // A subgraph may reuse a name. The main graph's tensors come first.
            let Some(&tensor) = program.tensors_named(name)?.iter().min() else { continue };
            let Some(value) = program.get(tensor)?.value else { continue };
            let Reading::Ready(found) = stepper.value(value)? else { continue };
            let expected = npy::parse(&map_file(path)?)
                .map_err(|error| Error::Data(format!("{}: {error}", path.display())))?;
            comparison.compared += 1;
            if let Some(difference) = self.difference(&arrays::packed(&found)?, &expected) {
                comparison.divergences.push(Divergence { tensor, value, difference });
            }
        }
        if comparison.compared == 0 {
            return Err(Error::Data(format!(
                "none of the {} tensors in {INDEX} is stored by this program",
                self.files.len()
            )));
        }
        comparison.skipped = self.files.len() - comparison.compared;
        comparison
            .divergences
            .sort_by_key(|found| (stepper.plan.values[&found.value].written_by, found.value, found.tensor));
        Ok(comparison)
    }

    fn difference(&self, found: &Array, expected: &Array) -> Option<Difference> {
        let widened = |array: &Array| {
            if array.shape.element().is_narrow() { arrays::widened(array) } else { array.clone() }
        };
        let (found, expected) = (&widened(found), &widened(expected));
        let element = found.shape.element();
        let comparable = element == expected.shape.element()
            || (element.is_float() && expected.shape.element().is_float());
        if !comparable || found.shape.extents() != expected.shape.extents() {
            return Some(Difference::Shape { found: found.shape.clone(), expected: expected.shape.clone() });
        }
        let largest =
            arrays::elements(expected).filter(|x| x.is_finite()).fold(0.0, |most, x| x.abs().max(most));
        let allowed = if element.is_float() {
            largest * self.tolerance.unwrap_or(default_tolerance(element))
        } else {
            0.0
        };
        let size = element.bytes() as usize;
        let is_off = |&(at, (ours, theirs)): &(usize, (f64, f64))| match element.is_float() {
            true => distance(ours, theirs) > allowed,
            // An `f64` cannot tell large integers apart.
            false => found.data[at * size..][..size] != expected.data[at * size..][..size],
        };
        let off = || arrays::elements(found).zip(arrays::elements(expected)).enumerate().filter(is_off);
        let further = |a: (usize, (f64, f64)), b: (usize, (f64, f64))| {
            if distance(b.1.0, b.1.1) > distance(a.1.0, a.1.1) { b } else { a }
        };
        let (at, (ours, theirs)) = off().reduce(further)?;
        let worst = arrays::coordinates(found.shape.extents(), at as u64);
        Some(Difference::Elements {
            count: off().count() as u64,
            allowed,
            worst,
            found: ours,
            expected: theirs,
        })
    }
}

fn default_tolerance(element: Element) -> f64 {
    match element {
        Element::F16 => 1e-2,
        Element::BF16 => 5e-2,
        _ => 1e-3,
    }
}

/// Two NaNs agree, as do two equal infinities; one alone is infinitely far off.
fn distance(a: f64, b: f64) -> f64 {
    match (a - b).abs() {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        distance if distance.is_nan() => f64::INFINITY,
        distance => distance,
    }
}
