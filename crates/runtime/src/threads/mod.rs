//! Threads: attachment, stacks, safepoints, blocking, monitors and termination.

mod access_faults;
mod attachment;
mod list;
mod monitor_table;
mod monitors;
mod parking;
mod safepoint;
mod stack;
mod stopping;
mod termination;

pub(crate) use attachment::Thread;
pub use attachment::any_attached_env;
pub(crate) use list::ThreadList;
pub(crate) use monitor_table::MonitorTable;
pub(crate) use safepoint::{BLOCKED, IN_NATIVE_CODE, OUTSIDE, RUNNING, World};
pub(crate) use stack::StackBounds;
pub use stopping::Stop;
pub(crate) use stopping::Stops;
pub use termination::Termination;
pub(crate) use termination::Terminator;
