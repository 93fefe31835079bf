//! The card table. Outside a collection, every slot of a tenured object that refers to a young one lies on a dirty
//! card. The cards of the nursery are written by the barrier and never read.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering};

use sunda_meta::layout::{CARD_DIRTY, CARD_SHIFT, CARD_TABLE, REFERENCE_SHIFT};

use crate::object::Memory;

pub(crate) const CARD_WORDS: u32 = 1 << (CARD_SHIFT - REFERENCE_SHIFT);
/// Clean cards are skipped this many at a time.
const STRIDE: usize = 64;
/// A longer run is passed on in parts, so that what one part prefetches is still in the cache when it is used.
const LONGEST_RUN: usize = 8;

/// Dirties the card of `slot`.
///
/// # Safety
/// `base` is that of a live heap, and `slot` lies in one of its objects.
#[inline(always)]
pub(crate) unsafe fn mark_card(base: *mut u8, slot: *const u32) {
    let card = (slot as usize - base as usize) >> CARD_SHIFT;
    // SAFETY: the table has a byte for each card, and threads write it only atomically.
    unsafe { AtomicU8::from_ptr(base.offset(CARD_TABLE as isize).add(card)) }.store(CARD_DIRTY, Ordering::Relaxed);
}

/// The collector's view of the table. It exists only while all threads are stopped.
#[derive(Clone, Copy)]
pub(crate) struct Cards(*mut u8);

impl Cards {
    /// # Safety
    /// No other thread touches the heap while this lives, and its methods get only words of the heap.
    pub unsafe fn new(memory: Memory) -> Self {
        Self(memory.base.wrapping_offset(CARD_TABLE as isize))
    }

    fn covering(words: &Range<u32>) -> Range<usize> {
        (words.start / CARD_WORDS) as usize..words.end.div_ceil(CARD_WORDS) as usize
    }

    pub fn is_dirty(self, word: u32) -> bool {
        // SAFETY: see `new`.
        unsafe { self.0.add((word / CARD_WORDS) as usize).read() != 0 }
    }

    /// Cleans the cards over these words, and writes to no page that was clean already.
    pub fn clean(self, words: Range<u32>) {
        self.take_dirty(words, |_| {});
    }

    /// Cleans each run of dirty cards over these words, then passes on its words. `visit` may dirty any card; one
    /// that lies ahead is then visited in its turn.
    #[inline]
    pub fn take_dirty(self, words: Range<u32>, mut visit: impl FnMut(Range<u32>)) {
        let Range { start: mut card, end } = Self::covering(&words);
        // SAFETY: see `new`. Reads past the last card stay in the reservation, and what they find is not used.
        unsafe {
            while card < end {
                let group = self.0.add(card).cast::<[u64; STRIDE / 8]>().read_unaligned();
                if group.iter().fold(0, |any, cards| any | cards) == 0 {
                    card += STRIDE;
                    continue;
                }
                let skipped = group.iter().take_while(|&&cards| cards == 0).count();
                card += 8 * skipped + group[skipped].trailing_zeros() as usize / 8;
                let first = card;
                while card < end.min(first + LONGEST_RUN) && self.0.add(card).read() != 0 {
                    self.0.add(card).write(0);
                    card += 1;
                }
                if first < card {
                    visit(words.start.max(first as u32 * CARD_WORDS)..words.end.min(card as u32 * CARD_WORDS));
                }
            }
        }
    }
}
