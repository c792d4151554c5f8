//! Tests of the real binary, a module for each topic.

mod attach;
mod compile;
mod debug;
mod dwarf;
mod files;
mod frozen;
mod gpu;
mod guards;
mod hip;
mod kernels;
mod migraphx;
mod mishaps;
mod models;
mod operators;
mod outputs;
mod prompt;
mod random_graphs;
mod reading;
mod run;
mod support;
mod terminal;
mod texts;
mod usage;
