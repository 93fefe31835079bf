//! Counts and times of an engine's work.

use std::time::Duration;

use sunda_runtime::Runtime;

/// What an engine has done so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The one-pass compiler.
    pub baseline: TierStatistics,
    /// The optimizing compiler.
    pub opt: TierStatistics,
    /// Optimized frames that were replaced by baseline frames.
    pub deopts: u64,
    /// Loops that were entered in optimized code while they ran.
    pub osr_entries: u64,
    /// Compilations whose assumptions a new class broke.
    pub invalidations: u64,
    /// Machine code that was freed once it could no longer run.
    pub freed_code_bytes: u64,
    /// Classes that collections unloaded.
    pub unloaded_classes: u64,
    /// The heap and its collector.
    pub gc: GcStatistics,
}

/// The work of one compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TierStatistics {
    /// Compilations that gave code.
    pub methods: u64,
    /// Compilations that gave up.
    pub failed: u64,
    /// Each body once for each time that it was compiled or inlined.
    pub bytecode_bytes: u64,
    /// The machine code made.
    pub code_bytes: u64,
    /// Summed over threads.
    pub time: Duration,
}

/// The work of the collector, and the size of the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GcStatistics {
    /// Collections of the nursery alone.
    pub young_collections: u64,
    /// Collections of the whole heap.
    pub full_collections: u64,
    /// Of all collections together.
    pub time: Duration,
    /// The longest that the collector kept Java waiting.
    pub longest_pause: Duration,
    /// All that was ever handed out.
    pub allocated_bytes: u64,
    /// What young collections copied.
    pub copied_bytes: u64,
    /// The part of that which went to the old generation.
    pub promoted_bytes: u64,
    /// What objects, dead or alive, take up now.
    pub used_bytes: u64,
    /// How much may now be allocated between two young collections.
    pub nursery_bytes: u64,
}

impl Statistics {
    pub(crate) fn of(runtime: &Runtime) -> Self {
        let all = runtime.statistics();
        let [baseline, opt] = [all.baseline, all.opt].map(|tier| TierStatistics {
            methods: tier.methods,
            failed: tier.failed,
            bytecode_bytes: tier.bytecode_bytes,
            code_bytes: tier.code_bytes,
            time: tier.time,
        });
        let gc = GcStatistics {
            young_collections: all.gc.young_collections,
            full_collections: all.gc.full_collections,
            time: all.gc.young_time + all.gc.full_time,
            longest_pause: all.gc.longest_pause,
            allocated_bytes: all.gc.allocated_bytes,
            copied_bytes: all.gc.copied_bytes,
            promoted_bytes: all.gc.promoted_bytes,
            used_bytes: all.gc.used_bytes,
            nursery_bytes: all.gc.nursery_bytes,
        };
        let sunda_runtime::Statistics {
            deopts, osr_entries, invalidations, freed_code_bytes, unloaded_classes, ..
        } = all;
        Self { baseline, opt, deopts, osr_entries, invalidations, freed_code_bytes, unloaded_classes, gc }
    }
}
