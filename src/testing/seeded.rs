//! The settings of every property test.

use proptest::test_runner::{Config, RngSeed};

/// A fixed seed, so that CI checks the same cases on every run.
pub fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}
