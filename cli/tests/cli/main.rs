//! Tests of the real binary, a module for each topic.

mod kernels;
mod random_graphs;
mod support;
mod usage;
