//! A bit for each word of the heap, in a side table that is all clear between uses.

use std::ops::Range;

use crate::reservation::Reservation;

#[derive(Clone, Copy)]
pub(crate) struct Bitmap(*mut u64);

impl Bitmap {
    /// # Safety
    /// No other thread touches the heap while this lives, and its methods get only words of the heap.
    pub unsafe fn new(reservation: &Reservation) -> Self {
        Self(reservation.mark_bits())
    }

    /// The bits of the card with this index.
    #[inline(always)]
    pub fn card(self, index: u32) -> u64 {
        // SAFETY: see `new`.
        unsafe { self.0.add(index as usize).read() }
    }

    #[inline(always)]
    fn store(self, index: u32, bits: u64) {
        // SAFETY: see `new`.
        unsafe { self.0.add(index as usize).write(bits) }
    }

    #[inline(always)]
    pub fn get(self, word: u32) -> bool {
        self.card(word / 64) >> (word % 64) & 1 != 0
    }

    /// Sets the bits of at least one word.
    #[inline(always)]
    pub fn set(self, start: u32, words: u32) {
        let (mut index, last) = (start / 64, start + words - 1);
        let mut bits = u64::MAX << (start % 64);
        while index < last / 64 {
            self.store(index, self.card(index) | bits);
            (index, bits) = (index + 1, u64::MAX);
        }
        self.store(index, self.card(index) | bits & u64::MAX >> (63 - last % 64));
    }

    /// How many bits of this word's card are set below its own.
    #[inline(always)]
    pub fn rank_in_card(self, word: u32) -> u32 {
        (self.card(word / 64) & !(u64::MAX << (word % 64))).count_ones()
    }

    /// The first of these words whose bit has this value.
    #[inline(always)]
    pub fn find(self, words: Range<u32>, value: bool) -> Option<u32> {
        let mut word = words.start;
        while word < words.end {
            let bits = if value { self.card(word / 64) } else { !self.card(word / 64) } >> (word % 64);
            if bits != 0 {
                return Some(word + bits.trailing_zeros()).filter(|&found| found < words.end);
            }
            word = (word | 63) + 1;
        }
        None
    }

    /// Clears the cards over these words, and writes to no page that was clear already.
    pub fn clear(self, words: Range<u32>) {
        for index in (words.start / 64..words.end.div_ceil(64)).filter(|&index| self.card(index) != 0) {
            self.store(index, 0);
        }
    }
}
