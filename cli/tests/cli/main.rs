//! Tests of the real binary, a module for each topic.

mod kernels;
mod random_graphs;
mod attach;
mod support;
mod usage;
