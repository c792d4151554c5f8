//! Tests of the crate through its public interface.

mod mxr;
mod round_trip;
