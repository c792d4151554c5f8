//! What a comparison found.

use super::measure::{Difference, Histograms};
use mxray_format::model::{InstructionId, TensorId, TensorType, Value};

/// How a run compares with its reference.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Comparison {
    /// The number of tensors that were compared, of which some may since have been left out.
    pub compared: usize,
    /// The number of the reference's tensors that found no partner, or one that the run did not compute.
    pub skipped: usize,
    /// In the order in which they were computed.
    pub tensors: Vec<ComparedTensor>,
}

/// One tensor beside its reference.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ComparedTensor {
    /// The tensor.
    pub tensor: TensorId,
    /// The value that holds it, which is a line of a kernel's body if it is never stored.
    pub value: Value,
    /// Its shape in this run.
    pub shape: TensorType,
    /// The reference's name for it.
    pub reference: String,
    /// And shape.
    pub reference_shape: TensorType,
    /// Whether the run never stores it, so that it was computed again.
    pub is_recomputed: bool,
    /// The same for the reference.
    pub is_reference_recomputed: bool,
    /// Whether it is an output of the program.
    pub is_output: bool,
    /// How it differs, with all that it inherits.
    pub accumulated: Difference,
    /// How it differs when its node is given the reference's activations. That cannot be told after a loop, nor for a tensor
    /// that is too large to compute again.
    pub local: Option<Difference>,
    /// A kernel on the way to it, and the error of that kernel's result against what its own body makes of its own operands.
    pub kernel: Option<(InstructionId, f64)>,
    /// What its local error may be.
    pub tolerance: f64,
    /// What its accumulated error may be, which counts only for an output.
    pub accumulated_tolerance: f64,
    /// Whether it and all tensors before it have their references' types, and local errors no greater than `f32` may leave. Any
    /// accumulated error is then the model's own doing, as where a last bit moves a quantiser's code. It is false if a
    /// tolerance was given.
    pub is_alike: bool,
    /// Of its elements and the reference's.
    pub histograms: Histograms,
}

impl ComparedTensor {
    /// The error that it does not inherit: that of its node's weights and types, or its kernel's if that is more.
    pub fn local_error(&self) -> Option<f64> {
        let errors = self.local.iter().map(|local| local.error).chain(self.kernel.map(|kernel| kernel.1));
        errors.reduce(f64::max).filter(|&error| self.local.is_some() || error > self.tolerance)
    }

    /// Whether its own error is past the tolerance.
    pub fn is_cause(&self) -> bool {
        self.local_error().is_some_and(|error| error > self.tolerance)
    }

    /// Whether its accumulated error is.
    pub fn has_strayed(&self) -> bool {
        self.accumulated.error > self.accumulated_tolerance
    }

    /// Whether it is a cause, or an output that has strayed without being [alike](Self::is_alike).
    pub fn fails(&self) -> bool {
        self.is_cause() || (self.is_output && self.has_strayed() && !self.is_alike)
    }
}

impl Comparison {
    /// Whether no tensor [fails](ComparedTensor::fails).
    pub fn passes(&self) -> bool {
        !self.tensors.iter().any(ComparedTensor::fails)
    }

    /// The tensors that have an error of their own, the causes first and each kind by that error. Of those that are wholly
    /// wrong, the earliest comes first.
    pub fn ranked(&self) -> Vec<&ComparedTensor> {
        let mut ranked = Vec::from_iter(self.tensors.iter().filter(|it| it.local_error() > Some(0.0)));
        let key = |it: &ComparedTensor| {
            (it.is_cause(), it.local_error().map_or(0, |error| error.min(1.0).to_bits()))
        };
        ranked.sort_by_key(|it| std::cmp::Reverse(key(it)));
        ranked
    }
}
