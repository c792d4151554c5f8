//! The runtime on its own: programs are written as text, and their kernels in C.

mod checks;
mod control;
mod first_release;
mod loading;
mod npy;
mod refusals;
mod support;
