//! The runtime on its own: programs are written as text, and their kernels in C.

mod checks;
mod control;
mod npy;
mod refusals;
mod support;
