//! The process itself: its allocator and limits, and how it fails and exits.

pub mod allocator;
pub mod exit;
pub mod failure;
pub mod limits;
pub mod out_of_memory;
