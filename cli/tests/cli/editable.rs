//! A model whose weights a test can change.

use crate::support::fixture;
use mxray::Comparison;
use mxray_compiler::{ImportOptions, open_model};
use mxray_format::{
    map_file,
    model::{Builder, Element},
};
use mxray_inspector::attach::Source;
use std::ops::Range;

/// A model's file, with where each weight lies in it.
#[derive(Clone)]
pub struct Editable {
    pub bytes: Vec<u8>,
    pub weights: Vec<(String, Range<usize>, bool)>,
}

impl Editable {
    pub fn of(name: &str) -> Self {
        let bytes = map_file(fixture(name).as_ref()).unwrap();
        let model = open_model(name.as_ref(), bytes.clone(), &ImportOptions::default()).unwrap();
        let floats = model
            .constants
            .iter()
            .filter(|(_, it)| it.shape.element() == Element::F32 && it.shape.elements() > 1);
        let weights = floats.map(|(id, array)| {
            let start = array.data.as_ptr().addr() - bytes.as_ptr().addr();
            let is_matrix = array.shape.extents().iter().filter(|&&extent| extent > 1).count() > 1;
            (model.tensors[id.index()].name.clone(), start..start + array.data.len(), is_matrix)
        });
        Self { weights: weights.collect(), bytes: bytes.to_vec() }
    }

    pub fn names(&self, of_matrices: bool) -> impl Iterator<Item = &str> {
        self.weights.iter().filter(move |weight| weight.2 == of_matrices).map(|weight| &*weight.0)
    }

    pub fn place(&self, name: &str) -> Range<usize> {
        self.weights.iter().find(|weight| weight.0 == name).unwrap().1.clone()
    }

    /// `change` takes a value's position and the value.
    pub fn with(&self, name: &str, change: impl Fn(usize, f32) -> f32) -> Self {
        let mut edited = self.clone();
        for (at, bytes) in edited.bytes[self.place(name)].as_chunks_mut().0.iter_mut().enumerate() {
            *bytes = change(at, f32::from_le_bytes(*bytes)).to_le_bytes();
        }
        edited
    }

    pub fn retrained(&self) -> Self {
        self.weights.iter().fold(self.clone(), |model, weight| model.with(&weight.0, fresh))
    }

    pub fn compare(&self, program: &Builder) -> Comparison {
        let mut options = ImportOptions::default();
        options.fold = true;
        let model = open_model("model.onnx".as_ref(), self.bytes.clone().into(), &options).unwrap();
        let source = Source::new(model.facts, model.entities, model.tensors, model.constants);
        source.with_folded(model.folded).compare_with(&mut program.clone()).unwrap().0
    }
}

pub fn fresh(at: usize, value: f32) -> f32 {
    0.1 + fastrand::Rng::with_seed(at as u64 ^ u64::from(value.to_bits()) << 20).f32()
}
