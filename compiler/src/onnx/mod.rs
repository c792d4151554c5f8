//! Reads ONNX models and lowers them to the primitives.

mod lowering;
mod node;
mod ops;
mod proto;
