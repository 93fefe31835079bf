//! The phase table, and the suite that runs it. No phase runs by any other way.

#[cfg(test)]
mod order;
mod remarks;
mod suite;
mod table;

pub use suite::PhaseSuite;
pub use table::{PHASES, Phase};
