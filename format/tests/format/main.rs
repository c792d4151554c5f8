//! Tests of the crate through its public interface.
//!
//! Most use the first release's types, which are conversions of today's, and so hold both to account.
#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

mod atomic;
mod damage;
mod forged;
mod frozen;
mod history;
mod mxr;
mod occupancy;
mod round_trip;
mod sample;
mod text;
mod version_3;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
