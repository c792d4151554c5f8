//! The first release's items, which take its records or cannot grow. Each is a conversion to and from
//! [`run`], and nothing of ours uses them.

#![allow(clippy::disallowed_types, clippy::disallowed_methods, missing_docs)]

use crate::{Device, NonFinite, References, Result, arrays, npy, run};
use mxray_format::{Array, Bytes, InstructionId, Program, Shape, TensorId, Value};
use std::{num::NonZeroU64, path::Path};

/// A [`run::Run`] of the first release, with the same methods.
pub struct Execution(run::Run);

impl Execution {
    /// As [`run::Run::load`].
    pub fn new(
        program: &Program,
        device: &Device,
        inputs: &[(String, Array)],
        settings: Settings,
    ) -> Result<Self> {
        let inputs: Vec<_> =
            inputs.iter().map(|(name, array)| (name.clone(), array.clone().into())).collect();
        run::Run::load(program, device, &inputs, settings.into()).map(Self)
    }

    pub fn restart(&mut self) -> Result<()> {
        self.0.restart()
    }

    pub fn resume(&mut self, stop_before: impl Fn(InstructionId) -> bool) -> Result<Stop> {
        loop {
            if let Some(stop) = Stop::of(self.0.resume(&stop_before)?) {
                return Ok(stop);
            }
        }
    }

    pub fn replay(&self) -> (u64, u64) {
        self.0.replay()
    }

    pub fn iterations(&self) -> Vec<(InstructionId, u64)> {
        self.0.iterations()
    }

    pub fn read(&mut self, value: Value) -> Result<Reading> {
        Ok(match self.0.read(value)? {
            run::Reading::Ready(array) | run::Reading::Recomputed(array) => Reading::Ready(array.into()),
            run::Reading::NotComputed => Reading::NotComputed,
            run::Reading::NotStored => Reading::NotStored,
        })
    }

    pub fn outputs(&mut self) -> Result<Vec<Array>> {
        Ok(self.0.outputs()?.into_iter().map(Array::from).collect())
    }

    pub fn save_profile(&self, path: &Path) -> Result<()> {
        self.0.save_profile(path)
    }
}

impl From<run::Run> for Execution {
    fn from(run: run::Run) -> Self {
        Self(run)
    }
}

impl From<Execution> for run::Run {
    fn from(execution: Execution) -> Self {
        execution.0
    }
}

impl AsRef<run::Run> for Execution {
    fn as_ref(&self) -> &run::Run {
        &self.0
    }
}

impl AsMut<run::Run> for Execution {
    fn as_mut(&mut self) -> &mut run::Run {
        &mut self.0
    }
}

/// The [`run::Options`] of the first release.
#[derive(Clone, Debug)]
pub struct Settings {
    pub replays: NonZeroU64,
    pub feeds: Vec<(String, String)>,
    pub graph: bool,
    pub profile: bool,
    pub check_finite: bool,
    pub references: Option<References>,
    pub keep_values: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let run::Options { replays, feeds, graph, profile, check_finite, references, keep_values, .. } =
            Default::default();
        Self { replays, feeds, graph, profile, check_finite, references, keep_values }
    }
}

impl From<Settings> for run::Options {
    fn from(settings: Settings) -> Self {
        let Settings { replays, feeds, graph, profile, check_finite, references, keep_values } = settings;
        let keep_values = keep_values || check_finite || references.is_some();
        Self { replays, feeds, graph, profile, check_finite, references, keep_values, ..Self::default() }
    }
}

/// A [`run::Stop`] of the first release.
#[derive(Clone, Debug)]
pub enum Stop {
    Before(InstructionId),
    NonFinite(NonFinite),
    Compared(Comparison),
    Finished,
}

/// A [`run::Reading`] of the first release.
#[derive(Debug)]
pub enum Reading {
    Ready(Array),
    NotComputed,
    NotStored,
}

/// A [`run::Comparison`] of the first release.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    pub compared: usize,
    pub skipped: usize,
    pub divergences: Vec<Divergence>,
}

/// A [`run::ComparedTensor`] that has strayed.
#[derive(Clone, Debug)]
pub struct Divergence {
    pub tensor: TensorId,
    pub value: Value,
    pub difference: Difference,
}

/// A [`run::Difference`] of the first release.
#[derive(Clone, Debug, PartialEq)]
pub enum Difference {
    Shape { found: Shape, expected: Shape },
    Elements { count: u64, allowed: f64, worst: Vec<u64>, found: f64, expected: f64 },
}

impl Stop {
    /// `None` for the stops of checks that the first release cannot ask for.
    fn of(stop: run::Stop) -> Option<Self> {
        Some(match stop {
            run::Stop::Before(dispatch) => Self::Before(dispatch),
            run::Stop::NonFinite(found) => Self::NonFinite(found),
            run::Stop::Compared(run::Comparison { compared, skipped, tensors }) => {
                let divergences =
                    tensors.into_iter().filter(run::ComparedTensor::has_strayed).map(Divergence::from);
                Self::Compared(Comparison { compared, skipped, divergences: divergences.collect() })
            }
            run::Stop::Finished => Self::Finished,
            run::Stop::BadIndices(_) | run::Stop::HalfRange(_) => return None,
        })
    }
}

impl From<run::ComparedTensor> for Divergence {
    fn from(compared: run::ComparedTensor) -> Self {
        let run::Difference { worst, beyond, scale, .. } = compared.accumulated;
        let difference = match worst {
            Some(run::Worst { index, found, expected }) => {
                let allowed = scale * compared.accumulated_tolerance;
                Difference::Elements { count: beyond, allowed, worst: index, found, expected }
            }
            None => {
                Difference::Shape { found: compared.shape.into(), expected: compared.reference_shape.into() }
            }
        };
        Self { tensor: compared.tensor, value: compared.value, difference }
    }
}

/// As [`arrays::packed`].
pub fn packed(array: &Array) -> Result<Array> {
    arrays::packed(&array.clone().into()).map(Array::from)
}

/// As [`npy::parse`].
pub fn read(file: &Bytes) -> Result<Array> {
    npy::parse(file).map(Array::from)
}

/// As [`npy::write`].
pub fn save(array: &Array, path: &Path) -> Result<()> {
    npy::write(&array.clone().into(), path)
}
