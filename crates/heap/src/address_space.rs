//! Mapping an engine's addresses, also under `ulimit -v` or `ulimit -d`, which count pages that are never touched.

use std::io;
use std::ops::Range;

use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use rustix::process::{Resource, getrlimit};

pub(crate) const HUGE_PAGE: u64 = 2 << 20;
/// The distance between the addresses at which a sparse mapping is tried. It exceeds the span of any.
const PLACEMENT_STEP: usize = 64 << 30;

/// How many more bytes the process may map. `None` if it has no such limit.
pub(crate) fn get_mappable_bytes() -> Option<u64> {
    // Each limit has a column of `statm` that counts, in pages, what it applies to.
    let remaining = [(Resource::As, 0), (Resource::Data, 5)].into_iter().filter_map(|(resource, column)| {
        let limit = getrlimit(resource).current?;
        let usage = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
        let pages: u64 = usage.split(' ').nth(column).and_then(|pages| pages.parse().ok()).unwrap_or(0);
        Some(limit.saturating_sub(pages * rustix::param::page_size() as u64))
    });
    remaining.min()
}

/// Zeroed memory at fixed distances from an origin, which is aligned to a huge page.
pub(crate) struct Mapping {
    origin: *mut u8,
    _segments: Vec<Segment>,
}

// SAFETY: it owns its memory, and gives out only raw pointers.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps the offsets from zero to `bytes`.
    pub fn map_contiguous(bytes: u64) -> io::Result<Self> {
        let segment = Segment::map(None, bytes + HUGE_PAGE)?;
        let origin = segment.start.wrapping_add(segment.start.align_offset(HUGE_PAGE as usize));
        Ok(Self { origin, _segments: vec![segment] })
    }

    /// Maps only the page-aligned `offsets`. The rest of the process may use the addresses between them.
    pub fn map_sparse(offsets: &[Range<u64>]) -> io::Result<Self> {
        // The kernel places mappings downwards from a random address, so those well below its choice are seldom taken.
        let highest = Self::map_contiguous(0)?.origin;
        for step in 1..highest.addr() / PLACEMENT_STEP {
            let origin = highest.wrapping_sub(step * PLACEMENT_STEP);
            let map = |range: &Range<u64>| {
                Segment::map(Some(origin.wrapping_add(range.start as usize)), range.end - range.start)
            };
            match offsets.iter().map(map).collect() {
                Err(Errno::EXIST) => {}
                segments => return Ok(Self { origin, _segments: segments? }),
            }
        }
        Err(Errno::NOMEM.into())
    }

    #[inline]
    pub fn get_origin(&self) -> *mut u8 {
        self.origin
    }
}

struct Segment {
    start: *mut u8,
    bytes: usize,
}

impl Segment {
    /// Fails with `EEXIST` if `address` is given and taken.
    fn map(address: Option<*mut u8>, bytes: u64) -> rustix::io::Result<Self> {
        let (protection, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: the address is only a hint, so no existing mapping is replaced.
        let start = unsafe { mmap_anonymous(address.unwrap_or_default().cast(), bytes as usize, protection, flags)? };
        let segment = Self { start: start.cast(), bytes: bytes as usize };
        if address.is_none_or(|address| address == segment.start) { Ok(segment) } else { Err(Errno::EXIST) }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: the segment owns these pages.
        _ = unsafe { munmap(self.start.cast(), self.bytes) };
    }
}
