//! The size of each space, now and around the latest collections. Usage falls only in a collection, so the peaks need
//! no update on the allocation path.

use std::fmt;
use std::time::Instant;

use crate::collection::Goal;
use crate::heap::{Heap, State};

/// The index of a space in an array of [`Usage`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Eden,
    Survivor,
    /// The old generation, the fixed space and the mirrors.
    Tenured,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub used_bytes: u64,
    /// How far `used_bytes` may grow before the space itself must.
    pub committed_bytes: u64,
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            used_bytes: total.used_bytes + part.used_bytes,
            committed_bytes: total.committed_bytes + part.committed_bytes,
        })
    }
}

/// One young or full collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CollectionRecord {
    pub is_full: bool,
    /// The number of collections of this kind so far, this one included.
    pub ordinal: u64,
    pub goal: Goal,
    pub start: Instant,
    pub end: Instant,
    pub before: [Usage; 3],
    pub after: [Usage; 3],
}

impl CollectionRecord {
    /// The cause of the collection, by HotSpot's name for it.
    pub fn get_cause(&self) -> &'static str {
        match self.goal {
            Goal::Room(_) | Goal::Young => "Allocation Failure",
            Goal::Unload => "Metadata GC Threshold",
            Goal::Full => "System.gc()",
            Goal::Exhaustive => "Metadata GC Clear Soft References",
        }
    }
}

/// As in a line of HotSpot's `-Xlog:gc`.
impl fmt::Display for CollectionRecord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [before, after] = [self.before, self.after].map(|spaces| spaces.into_iter().sum::<Usage>());
        write!(
            formatter,
            "Pause {} ({}) {}M->{}M({}M) {:.3}ms",
            if self.is_full { "Full" } else { "Young" },
            self.get_cause(),
            before.used_bytes >> 20,
            after.used_bytes >> 20,
            after.committed_bytes >> 20,
            (self.end - self.start).as_secs_f64() * 1e3,
        )
    }
}

#[derive(Default)]
pub(crate) struct History {
    peaks: [Usage; 3],
    /// Indexed by `is_full`.
    latest: [Option<CollectionRecord>; 2],
}

impl History {
    pub fn add(&mut self, record: CollectionRecord) {
        self.update_peaks(record.before);
        self.latest[usize::from(record.is_full)] = Some(record);
    }

    fn update_peaks(&mut self, usage: [Usage; 3]) {
        for (peak, current) in self.peaks.iter_mut().zip(usage) {
            peak.used_bytes = peak.used_bytes.max(current.used_bytes);
            peak.committed_bytes = peak.committed_bytes.max(current.committed_bytes);
        }
    }
}

impl Heap {
    pub(crate) fn measure_spaces(&self, state: &State) -> [Usage; 3] {
        let (nursery, tenured_bytes) = (&state.nursery, state.tenured_bytes());
        let (eden_bytes, survivor_bytes) = (nursery.eden_bytes(), nursery.survivor_bytes());
        let tenured_capacity = self.compute_capacity_bytes(state).saturating_sub(eden_bytes + survivor_bytes);
        [
            Usage { used_bytes: eden_bytes - nursery.free_bytes(), committed_bytes: eden_bytes },
            Usage { used_bytes: survivor_bytes, committed_bytes: survivor_bytes },
            Usage { used_bytes: tenured_bytes, committed_bytes: tenured_capacity.max(tenured_bytes) },
        ]
    }

    pub fn get_usage(&self) -> [Usage; 3] {
        self.measure_spaces(&self.state.lock())
    }

    /// The highest usage of `space` since the start, or since the latest [reset](Self::reset_peak_usage).
    pub fn get_peak_usage(&self, space: Space) -> Usage {
        let state = &mut *self.state.lock();
        let usage = self.measure_spaces(state);
        state.history.update_peaks(usage);
        state.history.peaks[space as usize]
    }

    pub fn reset_peak_usage(&self, space: Space) {
        self.state.lock().history.peaks[space as usize] = Usage::default();
    }

    pub fn get_latest_collection(&self, is_full: bool) -> Option<CollectionRecord> {
        self.state.lock().history.latest[usize::from(is_full)]
    }
}
