//! What is fixed when a runtime starts.

use sunda_meta::CpuLevel;

use crate::Tier;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The host must have these instructions.
    pub cpu: CpuLevel,
    pub tier: Tier,
    /// Run the checkers of the optimizer and of the heap.
    pub check: bool,
    /// Use tiny thresholds, and force deoptimizations and collections at points drawn from this seed.
    pub stress: Option<u64>,
    /// Describe compiled code to Linux `perf`, in `/tmp/perf-PID.map` and `/tmp/jit-PID.dump`.
    pub perf: bool,
    /// The Java release whose preview features classes may use.
    pub preview_release: Option<u16>,
    pub max_heap_bytes: Option<u64>,
    pub max_code_bytes: Option<u64>,
    /// The most memory for the classes that are not the JDK's own, as estimated from their files, records and profiles.
    pub max_metadata_bytes: Option<u64>,
    /// The most stack that Java may use on one thread. A host thread's own size bounds it too.
    pub stack_bytes: Option<u64>,
}
