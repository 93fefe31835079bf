//! The figures that monitoring reads from a runtime: its age, and its memory outside the heap.

use std::time::Instant;

use sunda_heap::{FreeList, Usage};

use crate::Runtime;

/// A range of memory outside the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// Class records, dispatch tables and profiles.
    Metadata,
    Code,
}

impl Runtime {
    pub fn get_start_time(&self) -> Instant {
        self.start_time
    }

    fn with_free_list<R>(&self, region: Region, work: impl FnOnce(&mut FreeList) -> R) -> R {
        match region {
            Region::Metadata => work(&mut self.classes.metadata.free_bytes.lock()),
            Region::Code => self.code.with_free_list(work),
        }
    }

    pub fn get_usage(&self, region: Region) -> Usage {
        self.with_free_list(region, |list| list.get_usage())
    }

    pub fn get_peak_usage(&self, region: Region) -> Usage {
        self.with_free_list(region, |list| list.get_peak_usage())
    }

    pub fn reset_peak_usage(&self, region: Region) {
        self.with_free_list(region, FreeList::reset_peak_usage);
    }

    pub fn get_max_bytes(&self, region: Region) -> u64 {
        match region {
            Region::Metadata => (self.heap.get_records_end() - sunda_meta::layout::RECORDS.start).into(),
            Region::Code => self.code.get_max_bytes(),
        }
    }
}
