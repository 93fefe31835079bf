//! The heap through its public interface, driven by a small stand-in for the runtime.

mod limits;
mod model;
mod mutator;
mod verifier;
