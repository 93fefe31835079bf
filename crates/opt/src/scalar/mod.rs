//! Rewrites of pure arithmetic. They change no block and no memory access.

pub mod division;
pub mod reassociation;
pub mod sinking;
