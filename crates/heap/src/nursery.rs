//! Eden and the two survivor spaces. Eden holds objects and zeros up to its top, so it can be walked at a safepoint.

use std::ops::Range;

use crate::object::{bytes_of, words_of};
use crate::reservation::{HEAD_BYTES, Reservation, page_ceiling};

/// Memory just taken from a space.
pub(crate) struct Chunk {
    pub range: Range<u32>,
    /// It may hold something other than zeros.
    pub is_dirty: bool,
    /// It lies on small pages that nothing has touched.
    pub is_wanted_soon: bool,
}

pub(crate) struct Nursery {
    /// The part of eden that may be used before the next collection.
    eden: Range<u32>,
    top: u32,
    /// Eden is untouched from here on.
    touched: u32,
    /// The objects that survived the last collection.
    pub survivors: Range<u32>,
    /// How far each survivor space has been touched.
    survivors_touched: [u32; 2],
}

impl Nursery {
    pub fn new(reservation: &Reservation, eden_bytes: u64) -> Self {
        let (start, [lower, upper]) = (reservation.eden.start, &reservation.survivors);
        Self {
            eden: start..start + words_of(eden_bytes) as u32,
            top: start,
            touched: start,
            survivors: lower.start..lower.start,
            survivors_touched: [lower.start, upper.start],
        }
    }

    pub fn eden_bytes(&self) -> u64 {
        bytes_of(self.eden.len() as u64)
    }

    pub fn free_bytes(&self) -> u64 {
        bytes_of((self.eden.end - self.top).into())
    }

    pub fn survivor_bytes(&self) -> u64 {
        bytes_of(self.survivors.len() as u64)
    }

    pub fn used_bytes(&self) -> u64 {
        self.survivor_bytes() + bytes_of(self.allocated().len() as u64)
    }

    pub fn allocated(&self) -> Range<u32> {
        self.eden.start..self.top
    }

    /// The two ranges that hold young objects, in the order of their addresses.
    pub fn occupied(&self) -> [Range<u32>; 2] {
        let mut ranges = [self.survivors.clone(), self.allocated()];
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    /// The part of the empty survivor space that the next collection may fill.
    pub fn spare(&self, reservation: &Reservation) -> Range<u32> {
        let space = &reservation.survivors[usize::from(self.survivors.start < self.eden.start)];
        space.start..space.end.min(space.start + self.eden.len() as u32 / 2)
    }

    /// Takes `bytes` of eden, or all that is left if that is less.
    pub fn claim(&mut self, reservation: &Reservation, bytes: u64) -> Chunk {
        let range = self.top..self.top + words_of(bytes.min(self.free_bytes())) as u32;
        let (is_dirty, is_in_head) = (range.start < self.touched, range.end <= self.head_end());
        if !is_in_head {
            reservation.use_huge_pages();
        }
        (self.top, self.touched) = (range.end, self.touched.max(range.end));
        Chunk { range, is_dirty, is_wanted_soon: !is_dirty && is_in_head }
    }

    fn head_end(&self) -> u32 {
        self.eden.start + words_of(HEAD_BYTES) as u32
    }

    /// Records that a collection left nothing but these survivors.
    pub fn reset(&mut self, survivors: Range<u32>) {
        let touched = &mut self.survivors_touched[usize::from(survivors.start > self.eden.start)];
        *touched = survivors.end.max(*touched);
        (self.top, self.survivors) = (self.eden.start, survivors);
    }

    /// Sets the size of the empty eden. Pages go back to the system once the nursery has touched far more than it needs.
    pub fn resize(&mut self, reservation: &Reservation, bytes: u64) {
        debug_assert!(self.allocated().is_empty());
        let words = (bytes / bytes_of(1)).min(reservation.eden.len() as u64) as u32;
        self.eden.end = self.eden.start + words;
        let trim = |start: u32, in_use: u32, touched: &mut u32| {
            let kept = page_ceiling(in_use.max(start + words));
            if touched.saturating_sub(kept) > 2 * words.max(words_of(HEAD_BYTES) as u32) {
                // SAFETY: the space holds no object past what is in use, and ends at the end of a page.
                unsafe { reservation.release(kept..page_ceiling(*touched)) };
                *touched = kept;
            }
        };
        trim(self.eden.start, self.top, &mut self.touched);
        for (space, touched) in reservation.survivors.iter().zip(&mut self.survivors_touched) {
            trim(space.start, if space.start == self.survivors.start { self.survivors.end } else { 0 }, touched);
        }
    }
}
