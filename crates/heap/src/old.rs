//! The old generation: objects with no gaps between them, and a table that leads from a card to its first object.

use std::ops::Range;

use crate::cards::CARD_WORDS;
use crate::object::{bytes_of, words_of};
use crate::reservation::{Reservation, page_ceiling};

pub(crate) struct OldSpace {
    start: u32,
    pub top: u32,
    /// The highest that `top` has been since pages were last given back.
    touched: u32,
}

impl OldSpace {
    pub fn new(reservation: &Reservation) -> Self {
        let start = reservation.tenured.start;
        Self { start, top: start, touched: start }
    }

    pub fn range(&self) -> Range<u32> {
        self.start..self.top
    }

    pub fn used_bytes(&self) -> u64 {
        bytes_of(self.range().len() as u64)
    }

    /// The end of what this space may have written to.
    pub fn touched(&self) -> u32 {
        self.touched
    }

    pub fn set_top(&mut self, top: u32) {
        (self.top, self.touched) = (top, self.touched.max(top));
    }

    /// Gives back the pages that lie more than `headroom` bytes past the top and below the fixed space.
    pub fn trim(&mut self, reservation: &Reservation, headroom: u64, fixed_start: u32) {
        let kept = u64::from(self.top) + words_of(headroom);
        if kept < self.touched.into() && page_ceiling(self.touched) <= fixed_start {
            let kept = page_ceiling(kept as u32);
            // SAFETY: no object lies between the two spaces.
            unsafe { reservation.release(kept..page_ceiling(self.touched)) };
            self.touched = kept;
        }
    }
}

/// The collector's view of the table of first objects.
#[derive(Clone, Copy)]
pub(crate) struct FirstObjects(*mut u32);

impl FirstObjects {
    /// # Safety
    /// No other thread touches the heap while this lives, and its methods get only words of the old generation.
    pub unsafe fn new(reservation: &Reservation) -> Self {
        Self(reservation.first_objects())
    }

    #[inline(always)]
    pub fn record(self, object: u32, words: u32) {
        let mut card = object.div_ceil(CARD_WORDS);
        while card * CARD_WORDS < object + words {
            // SAFETY: see `new`.
            unsafe { self.0.add(card as usize).write(object) };
            card += 1;
        }
    }

    /// The object that holds the first word of this word's card.
    pub fn of(self, word: u32) -> u32 {
        // SAFETY: see `new`.
        unsafe { self.0.add((word / CARD_WORDS) as usize).read() }
    }
}
