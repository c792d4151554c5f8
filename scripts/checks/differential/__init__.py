"""Compares mxray with ONNX Runtime on random graphs. `command` is the place to start reading."""
