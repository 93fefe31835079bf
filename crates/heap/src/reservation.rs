//! The one mapping behind an engine, and where each space lies in it. Pages cost nothing until they are touched.
//!
//! Each space begins with a short run of small pages, so that a short program touches little memory. The rest asks
//! for huge pages, which a program that gets so far repays in fewer faults and TLB misses.

use std::io;
use std::ops::Range;
use std::sync::Once;

use rustix::mm::{Advice, madvise};
use sunda_meta::layout::{CARD_SHIFT, CARD_TABLE, HEAP_RANGE, METADATA, MIRROR_RANGE, RECORDS};

use crate::address_space::{HUGE_PAGE, Mapping};
use crate::object::{bytes_of, words_of};

pub const MIN_HEAP_BYTES: u64 = 1 << 20;
/// What 32-bit references reach, less the room of mirrors and of the nursery.
pub const MAX_HEAP_BYTES: u64 = 29 << 30;
/// How far [`Heap::extend_limit`](crate::Heap::extend_limit) can raise the limit.
pub(crate) const MAX_EXTENSION_BYTES: u64 = 4 << 20;

const PAGE: u64 = 4 << 10;
/// The small pages at the start of a space.
pub(crate) const HEAD_BYTES: u64 = 256 << 10;
const LARGEST_EDEN_BYTES: u64 = 512 << 20;
const BELOW_BASE: u64 = CARD_TABLE.unsigned_abs() as u64;

#[derive(Debug, thiserror::Error)]
pub enum ReserveError {
    #[error("a heap of {0} bytes is too small; the least is {least} MB", least = MIN_HEAP_BYTES >> 20)]
    TooSmall(u64),
    #[error("a heap of {0} bytes is too large; the most is {most} GB", most = MAX_HEAP_BYTES >> 30)]
    TooLarge(u64),
    #[error("cannot reserve {} MB of address space for the heap (is `ulimit -v` set?): {source}", bytes >> 20)]
    AddressSpace { bytes: u64, source: io::Error },
}

/// Ranges count in words from the base.
pub(crate) struct Reservation {
    mapping: Mapping,
    /// The metadata offset up to which class records and method data are mapped.
    pub records_end: u32,
    /// How much of the range of mirrors is mapped.
    pub mirror_bytes: u64,
    /// The old generation grows up from its start, the fixed space down from its end.
    pub tenured: Range<u32>,
    pub eden: Range<u32>,
    /// One on each side of eden, so that whatever a young collection empties is one range.
    pub survivors: [Range<u32>; 2],
    /// Where the side tables begin, in bytes from the base, and how many cards they cover.
    tables: u64,
    cards: u64,
    huge_pages: Once,
}

impl Reservation {
    /// If the process may map only `mappable_bytes`, each space gets a share of that and the rest stays unmapped.
    pub fn new(max_bytes: u64, mappable_bytes: Option<u64>) -> Result<Self, ReserveError> {
        match max_bytes {
            ..MIN_HEAP_BYTES => return Err(ReserveError::TooSmall(max_bytes)),
            MIN_HEAP_BYTES..=MAX_HEAP_BYTES => {}
            _ => return Err(ReserveError::TooLarge(max_bytes)),
        }
        let share =
            |divisor: u64| mappable_bytes.map_or(u64::MAX, |bytes| (bytes / divisor).next_multiple_of(HUGE_PAGE));
        let records_start = u64::from(RECORDS.start).next_multiple_of(HUGE_PAGE);
        let records_end = records_start.saturating_add(share(32)).min(RECORDS.end.into());
        let mirror_bytes = share(64).min(MIRROR_RANGE.into());
        let eden_bytes = (max_bytes / 3).min(LARGEST_EDEN_BYTES).min(share(32)).next_multiple_of(2 * HUGE_PAGE);
        let start = u64::from(MIRROR_RANGE) + HUGE_PAGE;
        // The holes of the fixed space take addresses, but do not count against the limit.
        let extended_bytes = max_bytes + MAX_EXTENSION_BYTES;
        let tenured_bytes = (3 * extended_bytes).min(share(3)).max(extended_bytes + 2 * eden_bytes);
        let end = (start + tenured_bytes).next_multiple_of(HUGE_PAGE).min(HEAP_RANGE - 2 * eden_bytes - 2 * HUGE_PAGE);
        let words = |bytes: Range<u64>| words_of(bytes.start) as u32..words_of(bytes.end) as u32;
        let mut next = end + HUGE_PAGE - HEAD_BYTES;
        let [lower, eden, upper] = [eden_bytes / 2, eden_bytes, eden_bytes / 2].map(|bytes| {
            next += bytes;
            words(next - bytes..next)
        });
        let (tables, cards) = (next + HEAD_BYTES, (next + HEAD_BYTES) >> CARD_SHIFT);
        let segments = [
            0..METADATA.abs_diff(CARD_TABLE) as u64 + records_end,
            BELOW_BASE..BELOW_BASE + mirror_bytes,
            BELOW_BASE + u64::from(MIRROR_RANGE)..BELOW_BASE + tables + 16 * cards,
        ];
        let mapping = match mappable_bytes {
            None => Mapping::map_contiguous(segments[2].end),
            Some(_) => Mapping::map_sparse(&segments),
        };
        let bytes = segments.iter().map(|segment| segment.end - segment.start).sum();
        Ok(Self {
            mapping: mapping.map_err(|source| ReserveError::AddressSpace { bytes, source })?,
            records_end: records_end as u32,
            mirror_bytes,
            tenured: words(start - HEAD_BYTES..end + HEAD_BYTES),
            eden,
            survivors: [lower, upper],
            tables,
            cards,
            huge_pages: Once::new(),
        })
    }

    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.mapping.get_origin().wrapping_add(BELOW_BASE as usize)
    }

    /// For each card, a bit for each of its words. All clear outside a collection.
    pub fn mark_bits(&self) -> *mut u64 {
        self.base().wrapping_add(self.tables as usize).cast()
    }

    /// For each card, where a compaction puts its first live word.
    pub fn destinations(&self) -> *mut u32 {
        self.mark_bits().wrapping_add(self.cards as usize).cast()
    }

    /// For each card of the old generation, the object that holds its first word.
    pub fn first_objects(&self) -> *mut u32 {
        self.destinations().wrapping_add(self.cards as usize)
    }

    pub fn use_huge_pages(&self) {
        self.huge_pages.call_once(|| {
            for space in [&self.tenured, &self.eden, &self.survivors[0], &self.survivors[1]] {
                self.advise(Advice::LinuxHugepage, space.start + words_of(HEAD_BYTES) as u32..space.end);
            }
        });
    }

    /// Takes the page faults of these words in one call.
    pub fn populate(&self, words: Range<u32>) {
        self.advise(Advice::LinuxPopulateWrite, words);
    }

    /// Gives the whole pages among these words back to the system, with their entries in the card table and the side
    /// tables. They then read as zeros.
    ///
    /// # Safety
    /// The words hold no object, and no collection is tracing or moving objects.
    pub unsafe fn release(&self, words: Range<u32>) {
        let bytes = bytes_of(words.start.into())..bytes_of(words.end.into());
        let cards = bytes.start.div_ceil(1 << CARD_SHIFT)..bytes.end >> CARD_SHIFT;
        let tables = [
            (self.base().wrapping_offset(CARD_TABLE as isize), size_of::<u8>()),
            (self.mark_bits().cast(), size_of::<u64>()),
            (self.destinations().cast(), size_of::<u32>()),
            (self.first_objects().cast(), size_of::<u32>()),
        ];
        // SAFETY: the caller vouches for the words, and the entries of a card without objects may be zero.
        unsafe {
            self.release_pages(self.base(), bytes);
            for (table, entry_bytes) in tables {
                self.release_pages(table, cards.start * entry_bytes as u64..cards.end * entry_bytes as u64);
            }
        }
    }

    /// # Safety
    /// The `bytes` from `origin` lie in the mapping, and may become zero.
    unsafe fn release_pages(&self, origin: *mut u8, bytes: Range<u64>) {
        let origin = (origin.addr() - self.mapping.get_origin().addr()) as u64;
        let (start, end) = ((origin + bytes.start).next_multiple_of(PAGE), origin + bytes.end);
        let length = end.saturating_sub(start) / PAGE * PAGE;
        if length > 0 {
            let (address, length) = (self.mapping.get_origin().wrapping_add(start as usize), length as usize);
            // SAFETY: the caller vouches for the words. If the system refuses, as it does for locked memory, they
            // still have to be zeroed.
            unsafe {
                if madvise(address.cast(), length, Advice::LinuxDontNeed).is_err() {
                    address.write_bytes(0, length);
                }
            }
        }
    }

    /// Advice only saves time, so a kernel that does not know it may refuse.
    fn advise(&self, advice: Advice, words: Range<u32>) {
        let (start, end) = (bytes_of(words.start.into()) / PAGE * PAGE, bytes_of(words.end.into()));
        let address = self.base().wrapping_add(start as usize);
        // SAFETY: the callers' advice changes no memory's contents.
        _ = unsafe { madvise(address.cast(), end.saturating_sub(start) as usize, advice) };
    }
}

/// The first word of the next page, unless this word begins one.
pub(crate) fn page_ceiling(word: u32) -> u32 {
    word.next_multiple_of(words_of(PAGE) as u32)
}
