//! `java.management` and `jdk.management`: the natives of the platform MXBeans.
//!
//! The figures are read from the heap and the runtime on demand. Nothing here runs until a program uses an MXBean,
//! except that each collection and class is offered to the [notifier](notifications::Notifier).

pub mod collectors;
pub mod commands;
pub mod heap_dump;
pub mod notifications;
pub mod operating_system;
pub mod options;
pub mod pools;
pub mod runtime;
pub mod thread_info;
pub mod threads;
