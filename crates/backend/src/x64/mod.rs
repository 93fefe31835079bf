//! The steps that know x86-64: instruction selection before register allocation, and frames, block layout and emission
//! after it.

#[cfg(test)]
mod checker_tests;
pub mod emission;
mod framing;
mod layout;
pub mod selection;
