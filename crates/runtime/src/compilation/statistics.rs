//! What a runtime has done so far.

use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TierStatistics {
    pub methods: u64,
    pub failed: u64,
    /// Each body once for each time that it was compiled or inlined.
    pub bytecode_bytes: u64,
    pub code_bytes: u64,
    /// Summed over threads.
    pub time: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub baseline: TierStatistics,
    pub opt: TierStatistics,
    /// Optimized frames that were replaced by baseline frames.
    pub deopts: u64,
    pub osr_entries: u64,
    /// Compilations whose assumptions a new class broke.
    pub invalidations: u64,
    pub freed_code_bytes: u64,
    pub unloaded_classes: u64,
    pub gc: sunda_heap::Statistics,
}
