//! Maps the pages of a growing region in batches, which costs less than a fault for each.

use std::ops::Range;

use rustix::mm::{Advice, madvise};

const BATCH_BYTES: usize = 64 << 10;

/// Tells that the region at the page-aligned `start` has grown by the bytes at these offsets. The first batch is left
/// to faults, so that a small program stays small.
pub(crate) fn grown(start: *mut u8, added: Range<usize>) {
    let [from, to] = [added.start.max(1), added.end].map(|offset| offset.next_multiple_of(BATCH_BYTES));
    if from < to {
        // SAFETY: this advice changes no memory's contents, and it only saves time, so it may be refused.
        _ = unsafe { madvise(start.wrapping_add(from).cast(), to - from, Advice::LinuxPopulateWrite) };
    }
}
