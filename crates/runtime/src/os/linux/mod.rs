//! Threads, waiting, barriers and page tables on Linux.

mod barriers;
mod native_thread;
mod placement;
pub(crate) mod prefault;
mod thread_exit;
mod waker;

pub(crate) use barriers::{fence_other_threads, has_membarrier, serialize_processors};
pub use native_thread::set_native_thread_name;
pub(crate) use native_thread::{NativeThread, stack_end};
pub(crate) use placement::{Placement, Processors, Sleeper};
pub(crate) use thread_exit::defer_to_thread_exit;
pub use waker::Waker;
pub(crate) use waker::poll;
