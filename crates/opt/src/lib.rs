//! The optimizer's phases, and the one table of their order.

#![forbid(unsafe_code)]

mod analysis;
mod control;
mod escape;
mod inlining;
mod loops;
mod lowering;
mod memory;
mod pipeline;
mod scalar;
mod vectorize;

pub use analysis::PhaseContext;
pub use pipeline::{PHASES, Phase, PhaseSuite};
