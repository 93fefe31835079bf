//! A quick share of `cargo xtask readers`.

use xtask::readers::{Options, check};

#[test]
fn damaged_files_cause_no_panic_and_get_the_verdict_of_java() {
    let options = Options { inputs: 8000, compare: 3000, compile: 1, seed: 1, class_path: Vec::new() };
    check(env!("CARGO_BIN_EXE_sunda").as_ref(), &options).unwrap();
}
