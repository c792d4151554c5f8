//! What a front end hands to the passes.

use crate::ir::Graph;
use mxray_format::model::{Entity, Facts, Tensor};

pub struct Imported {
    pub graph: Graph,
    /// Nodes first. Their fates are decided later.
    pub entities: Vec<Entity>,
    /// With the shapes that they got. Where their values went is filled in later.
    pub tensors: Vec<Tensor>,
    /// The front end fills the inputs that are still parameters, the outputs, the `model_` fields,
    /// and an option for each dimension and bound input.
    pub facts: Facts,
    /// What the user should know, such as a dimension that was left unset.
    pub notices: Vec<String>,
}
