//! Compiles ONNX models to programs.
