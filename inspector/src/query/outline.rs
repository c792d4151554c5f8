//! What was cut out of a model.

use mxray_format::model::TensorType;

/// The nodes and tensors of a cut.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CutOutline {
    /// The symbols that its nodes have in the whole model.
    pub nodes: Vec<String>,
    /// The arrays that it is given.
    pub inputs: Vec<(String, TensorType)>,
    /// Its initializers.
    pub weights: Vec<(String, TensorType)>,
    /// What it returns.
    pub outputs: Vec<(String, TensorType)>,
}
