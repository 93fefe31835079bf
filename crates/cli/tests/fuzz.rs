//! A fixed share of `cargo xtask fuzz`.

use clap::ValueEnum;
use xtask::fuzz::{Generator, Options, fuzz};

#[test]
fn generated_programs_agree_with_java_and_reach_the_optimizer() {
    let generators = Generator::value_variants().to_vec();
    let options = Options { seed: 0, count: 8, generators, modes: Vec::new(), failures: 1, no_shrink: true };
    let coverage = fuzz(env!("CARGO_BIN_EXE_sunda").as_ref(), &options).unwrap();
    assert!(coverage.rules() >= 0.8, "{coverage}");
}
