//! The code that one method has, and the counts that decide when it gets other code.

use std::sync::Arc;

use smallvec::SmallVec;
use sunda_meta::Reason;

use super::Blob;

#[derive(Default)]
pub(crate) struct MethodCode {
    /// Where calls go, or zero if the next one must compile.
    pub entry: u64,
    /// A thunk that has it compiled again, for slots to hold once its entry is gone.
    pub recompile: Option<u64>,
    /// The metadata offsets of the slots that are bound to it.
    pub slots: SmallVec<u32, 4>,
    /// The metadata offset of the baseline tier's counters and profiles, or zero.
    pub data: u32,
    /// Calls use the first; the others have more entries for deoptimization.
    pub baseline: Vec<Arc<Blob>>,
    /// Whether the first has the method's rare paths.
    pub is_complete: bool,
    pub optimized: Option<Arc<Blob>>,
    /// By the index of the loop header.
    pub osr: Vec<(u32, Arc<Blob>)>,
    /// The speculation log.
    pub failures: Vec<(u32, Reason)>,
    pub counts: Counts,
}

#[derive(Default)]
pub(crate) struct Counts {
    /// What the call counter was last set to.
    pub calls_allowed: u32,
    /// Calls before that.
    pub earlier_calls: u32,
    /// Times in a row that a hot loop found no code.
    pub waits: u32,
    pub retirements: u32,
    /// The optimizer could not compile the method, or these of its loops.
    pub is_refused: bool,
    pub refused_loops: Vec<u32>,
}
