//! The process, its signals, and other processes.

pub mod children;
pub mod handles;
pub mod launching;
mod relays;
pub mod signals;
mod spawning;
