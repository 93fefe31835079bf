//! Set-up, tests, benchmarks and fuzzing for Sunda.
//!
//! All but the fuzzer of the readers meets Sunda through its command line, and takes `java` as the truth.

#![forbid(unsafe_code)]

pub mod assembler;
pub mod bench;
pub mod ci;
pub mod expectation;
pub mod fixture;
pub mod fuzz;
pub mod jdk;
pub mod linking;
pub mod oracle;
pub mod process;
pub mod readers;
pub mod scale;
pub mod sunda;
pub mod tools;
pub mod workspace;
