//! `Math`, `StrictMath` and `BigInteger`.

pub mod big_integers;
pub mod functions;
pub mod strict;
