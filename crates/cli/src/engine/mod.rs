//! The command's engine, as the options configure it.

pub mod agents;
pub mod launch;
mod unified_log;
