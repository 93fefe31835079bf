//! The tables below the engine's base, which machine code reads while other threads write them.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustix::mm::{Advice, madvise};
use sunda_heap::FreeList;
use sunda_meta::ObjectId;
use sunda_meta::layout::{self, MAX_CONSTANTS, RECORDS, record};

use crate::arch::x64::stubs::{self, SECONDARY_LIST};
use crate::os::linux::prefault;
use crate::values::OUT_OF_MEMORY;
use crate::{Result, Throw};

const PAGE_BYTES: u32 = 4096;

pub(crate) struct Metadata {
    base: *mut u8,
    pub free_bytes: Mutex<FreeList>,
    /// The offset at which the mapped records end.
    end: u32,
}

// SAFETY: the memory is reached through atomics only.
unsafe impl Send for Metadata {}
// SAFETY: likewise.
unsafe impl Sync for Metadata {}

impl Metadata {
    /// # Safety
    /// `heap` is new, and lives as long as this is used.
    pub unsafe fn new(heap: &sunda_heap::Heap) -> Self {
        let free_bytes = Mutex::new(FreeList::starting_at(RECORDS.start as usize));
        let metadata = Self { base: heap.base(), end: heap.get_records_end(), free_bytes };
        stubs::list_routine_cells().for_each(|(offset, address)| metadata.cell(offset).store(address, Relaxed));
        let buckets = metadata.allocate(4 << stubs::BUCKET_BITS).expect("new metadata has free space");
        metadata.word(stubs::SELECTOR_BUCKETS).store(buckets.start, Relaxed);
        metadata
    }

    /// The offsets, multiples of 16, of at least `bytes` zeroed bytes.
    pub fn allocate(&self, bytes: u32) -> Result<Range<u32>> {
        let bytes = bytes.next_multiple_of(16) as usize;
        let start = self.free_bytes.lock().allocate(bytes, self.end as usize);
        let start = start.ok_or_else(|| Throw::new(OUT_OF_MEMORY, "Metaspace"))? as u32;
        let page = RECORDS.start / PAGE_BYTES * PAGE_BYTES;
        let used = (start - page) as usize;
        prefault::grown(self.word(page).as_ptr().cast(), used..used + bytes);
        Ok(start..start + bytes as u32)
    }

    /// Frees blocks that nothing refers to any more.
    pub fn release(&self, block: Range<u32>) {
        block.clone().step_by(8).for_each(|offset| self.cell(offset).store(0, Relaxed));
        self.free_bytes.lock().release(block.start as usize, block.len());
    }

    /// Gives back the whole pages among bytes that only need to stay readable.
    pub fn discard(&self, bytes: Range<u32>) {
        let pages = bytes.start.next_multiple_of(PAGE_BYTES)..bytes.end / PAGE_BYTES * PAGE_BYTES;
        if !pages.is_empty() {
            // SAFETY: the pages are within the mapped range, and are read as atomics, which become zero.
            _ = unsafe { madvise(self.word(pages.start).as_ptr().cast(), pages.len(), Advice::LinuxDontNeed) };
        }
    }

    /// The words at these offsets.
    pub fn get_words(&self, bytes: Range<u32>) -> &[AtomicU32] {
        assert!(bytes.end <= RECORDS.end && bytes.start.is_multiple_of(4));
        // SAFETY: the words are aligned and within the mapped range.
        unsafe {
            std::slice::from_raw_parts(self.base.offset(layout::metadata(bytes.start) as isize).cast(), bytes.len() / 4)
        }
    }

    #[inline]
    fn at<T>(&self, offset: u32) -> &T {
        assert!(offset < RECORDS.end && (offset as usize).is_multiple_of(size_of::<T>()));
        // SAFETY: the offset is aligned and within the mapped range, and `T` is an atomic.
        unsafe { &*self.base.offset(layout::metadata(offset) as isize).cast() }
    }

    #[inline]
    pub fn offset_of(&self, address: u64) -> u32 {
        (address - self.word(0).as_ptr() as u64) as u32
    }

    #[inline]
    pub fn word(&self, offset: u32) -> &AtomicU32 {
        self.at(offset)
    }

    /// A code address or a 64-bit value.
    #[inline]
    pub fn cell(&self, offset: u32) -> &AtomicU64 {
        self.at(offset)
    }

    /// One of the [fields](layout::record) of a class record.
    #[inline]
    pub fn record(&self, class_word: u32, field: i32) -> &AtomicU32 {
        self.word(class_word + field as u32)
    }

    /// The subtype test that [`layout::record`] describes, on two class words.
    #[inline]
    pub fn is_subtype(&self, sub: u32, sup: u32) -> bool {
        let read = |class_word, field| self.record(class_word, field).load(Relaxed);
        let offset = read(sup, record::CHECK_OFFSET) as i32;
        let list_secondaries = || (read(sub, SECONDARY_LIST)..).step_by(4).map(|entry| read(entry, 0));
        read(sub, offset) == sup
            || offset >= record::SECONDARY
                && read(sub, record::FILTER) & read(sup, record::FILTER_BIT) != 0
                && list_secondaries().take_while(|&word| word != 0).any(|word| word == sup)
    }

    #[inline]
    pub fn constant(&self, object: ObjectId) -> &AtomicU32 {
        assert!(object.0 < MAX_CONSTANTS);
        // SAFETY: the slot is within the mapped range.
        unsafe { &*self.base.offset(layout::constant_slot(object) as isize).cast() }
    }
}
