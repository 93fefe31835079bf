//! The settings that HotSpot has as `-XX` flags, and whose effect a program can observe.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::OnceLock;

/// Named for what differs from the default.
#[derive(Clone, Debug, Default)]
pub struct VmFlags {
    /// The result of `Runtime.availableProcessors`.
    pub processor_count: Option<NonZero<u32>>,
    /// The most frames that an exception records.
    pub max_stack_trace_depth: Option<usize>,
    /// `System.gc` does nothing.
    pub ignores_explicit_gc: bool,
    /// A `NullPointerException` from the VM has no message.
    pub omits_null_messages: bool,
    /// The operating system's MXBean reports the machine's figures, not the control group's.
    pub ignores_container: bool,
    pub dumps_heap_on_out_of_memory: bool,
    /// The file or the directory for that dump, in place of the working directory.
    pub heap_dump_path: Option<PathBuf>,
    /// `HUP`, `INT`, `TERM` and `QUIT` keep the dispositions that the process has.
    pub reduces_signal_usage: bool,
    /// The options that the program is told the VM was started with.
    pub arguments: Vec<String>,
}

/// Is told the message of each `OutOfMemoryError` for the heap or for class metadata.
#[derive(Default)]
pub struct OutOfMemoryObserver(OnceLock<Box<Callback>>);

type Callback = dyn Fn(&str) + Send + Sync;

impl OutOfMemoryObserver {
    /// The first observer stays.
    pub fn set(&self, observer: impl Fn(&str) + Send + Sync + 'static) {
        self.0.get_or_init(|| Box::new(observer));
    }

    pub(crate) fn notify(&self, message: &str) {
        if let Some(observer) = self.0.get() {
            observer(message);
        }
    }
}

/// Whether the flags for `OutOfMemoryError` apply to one with this `message`. As on HotSpot, a failure to create a
/// thread or a mapping does not count.
pub fn is_reported_out_of_memory(message: &str) -> bool {
    matches!(message, "Java heap space" | "Requested array size exceeds VM limit" | "Metaspace")
}
