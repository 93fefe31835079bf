//! The space of large and pinned objects, which never move. It grows down towards the old generation, and reuses holes
//! by best fit. Holes never touch each other, nor the start of the space.
//!
//! An object is *fresh* until a collection has seen it, and a young collection frees the fresh ones that have died.
//! The elements of an array begin on a cache line.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use sunda_meta::layout::array;

use crate::nursery::Chunk;
use crate::object::{bytes_of, words_of};
use crate::reservation::{HEAD_BYTES, Reservation, page_ceiling};

const LINE_BYTES: u64 = 64;

pub(crate) struct FixedSpace {
    start: u32,
    end: u32,
    /// The lowest that `start` has been since pages were last given back.
    touched: u32,
    /// The start of each object's block, and its words.
    objects: BTreeMap<u32, u32>,
    holes: BTreeMap<u32, u32>,
    /// The same holes, as words and start.
    holes_by_size: BTreeSet<(u32, u32)>,
    fresh: Vec<u32>,
    used_words: u64,
    fresh_words: u64,
}

fn block_words(bytes: u64) -> u64 {
    words_of(bytes.next_multiple_of(LINE_BYTES))
}

impl FixedSpace {
    pub fn new(end: u32) -> Self {
        let end = end - words_of(array::ELEMENTS as u64) as u32;
        Self {
            start: end,
            end,
            touched: end,
            objects: BTreeMap::new(),
            holes: BTreeMap::new(),
            holes_by_size: BTreeSet::new(),
            fresh: Vec::new(),
            used_words: 0,
            fresh_words: 0,
        }
    }

    pub fn range(&self) -> Range<u32> {
        self.start..self.end
    }

    pub fn used_bytes(&self) -> u64 {
        bytes_of(self.used_words)
    }

    pub fn fresh_bytes(&self) -> u64 {
        bytes_of(self.fresh_words)
    }

    /// What an object of this size adds to `used_bytes`.
    pub fn footprint(bytes: u64) -> u64 {
        bytes_of(block_words(bytes))
    }

    pub fn lowest_fresh(&self) -> Option<u32> {
        self.fresh.iter().copied().min()
    }

    pub fn objects(&self) -> impl Iterator<Item = u32> + '_ {
        self.objects.keys().copied()
    }

    pub fn objects_over(&self, words: Range<u32>) -> impl Iterator<Item = u32> + '_ {
        let below = self.objects.range(..words.end).rev();
        below.take_while(move |&(start, size)| start + size > words.start).map(|(&start, _)| start)
    }

    /// Where an object would go, if the space may grow down to `floor`.
    pub fn find(&self, bytes: u64, floor: u32) -> Option<Range<u32>> {
        let words = u32::try_from(block_words(bytes)).ok()?;
        let start = match self.holes_by_size.range((words, 0)..).next() {
            Some(&(size, hole)) => hole + size - words,
            None => self.start.checked_sub(words).filter(|&start| start >= floor)?,
        };
        Some(start..start + words)
    }

    /// Takes a block that `find` gave. The old generation may have written to anything below `old_touched`.
    pub fn allocate(&mut self, reservation: &Reservation, block: Range<u32>, old_touched: u32) -> Chunk {
        let words = block.len() as u32;
        if block.start < self.start {
            self.start = block.start;
        } else if let Some((&hole, &size)) = self.holes.range(..=block.start).next_back() {
            self.remove_hole(hole, size);
            self.add_hole(hole, size - words);
        }
        let is_dirty = block.end > self.touched || block.start < old_touched;
        let is_in_head = bytes_of((self.end - block.start).into()) <= HEAD_BYTES;
        if !is_in_head {
            reservation.use_huge_pages();
        }
        self.touched = self.touched.min(block.start);
        self.objects.insert(block.start, words);
        self.fresh.push(block.start);
        self.used_words += u64::from(words);
        self.fresh_words += u64::from(words);
        Chunk { range: block, is_dirty, is_wanted_soon: !is_dirty && is_in_head && words >= page_ceiling(1) }
    }

    /// Frees the fresh objects that have died. The rest are no longer fresh.
    pub fn sweep_fresh(&mut self, is_live: impl Fn(u32) -> bool) {
        let fresh = std::mem::take(&mut self.fresh);
        self.fresh_words = 0;
        fresh.into_iter().filter(|&object| !is_live(object)).for_each(|object| self.free(object));
    }

    pub fn sweep(&mut self, mut is_live: impl FnMut(u32) -> bool) {
        self.sweep_fresh(|_| true);
        let dead: Vec<_> = self.objects().filter(|&object| !is_live(object)).collect();
        dead.into_iter().for_each(|object| self.free(object));
    }

    fn free(&mut self, object: u32) {
        let words = self.objects.remove(&object).expect("only objects of this space are freed");
        self.used_words -= u64::from(words);
        let mut hole = object..object + words;
        if let Some(&size) = self.holes.get(&hole.end) {
            self.remove_hole(hole.end, size);
            hole.end += size;
        }
        if let Some((&before, &size)) = self.holes.range(..object).next_back()
            && before + size == object
        {
            self.remove_hole(before, size);
            hole.start = before;
        }
        if hole.start == self.start {
            self.start = hole.end;
        } else {
            self.add_hole(hole.start, hole.len() as u32);
        }
    }

    fn add_hole(&mut self, start: u32, words: u32) {
        if words > 0 {
            self.holes.insert(start, words);
            self.holes_by_size.insert((words, start));
        }
    }

    fn remove_hole(&mut self, start: u32, words: u32) {
        self.holes.remove(&start);
        self.holes_by_size.remove(&(words, start));
    }

    /// Gives back free pages above `old_top`, but keeps about `headroom` bytes of those that will be used first.
    pub fn trim(&mut self, reservation: &Reservation, headroom: u64, old_top: u32) {
        let mut spare = words_of(headroom);
        for &(words, hole) in &self.holes_by_size {
            let kept = spare.min(words.into());
            spare -= kept;
            // SAFETY: a hole holds no object.
            unsafe { reservation.release(hole..hole + words - kept as u32) };
        }
        let page = page_ceiling(1);
        let kept = u64::from(self.start).saturating_sub(spare) as u32 / page * page;
        if self.touched < kept {
            // SAFETY: no object lies between the two spaces. What this leaves is the old generation's to account for.
            unsafe { reservation.release((self.touched / page * page).max(old_top)..kept) };
            self.touched = if page_ceiling(old_top) <= self.touched { kept } else { self.touched };
        }
    }
}
