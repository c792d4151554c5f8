//! The first release's functions, which take and give its records. Nothing of ours uses them.

#![allow(clippy::disallowed_types)]

use crate::driver::{Built, build};
use crate::onnx::{Model, open_model, open_tensor};
use crate::{Error, ImportOptions, Options, Result};
use mxray_format::{Array, Bytes, Draft, Entity, Meta, Tensor, TensorId};
use std::path::Path;

/// A [`Built`] of the first release.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Compiled {
    pub draft: Draft,
    pub notices: Vec<String>,
}

/// As [`build`].
pub fn compile(path: &Path, options: &Options, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<Compiled> {
    let Built { builder, notices } = build(path, options, progress)?;
    Ok(Compiled { draft: builder.into(), notices })
}

/// A [`Model`] of the first release.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct SourceModel {
    pub entities: Vec<Entity>,
    pub tensors: Vec<Tensor>,
    pub constants: Vec<(TensorId, Array)>,
    pub meta: Meta,
    pub unsupported: Vec<String>,
    pub damage: Option<Error>,
}

/// As [`open_model`].
pub fn read_model(path: &Path, bytes: Bytes, options: &ImportOptions) -> Result<SourceModel> {
    let Model { entities, tensors, constants, facts, unsupported, damage, .. } =
        open_model(path, bytes, options)?;
    let tensors = tensors.into_iter().map(Tensor::from).collect();
    let constants = constants.into_iter().map(|(tensor, array)| (tensor, array.into())).collect();
    Ok(SourceModel { entities, tensors, constants, meta: facts.into(), unsupported, damage })
}

/// As [`open_tensor`].
pub fn read_tensor(path: &Path, bytes: Bytes) -> Result<Array> {
    open_tensor(path, bytes).map(Array::from)
}
