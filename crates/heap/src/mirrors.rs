//! The space of `Class` objects, which hold the static fields. Nothing in it moves.
//!
//! Mirrors differ in shape, so a bit for each slot says which hold references. A mirror is a root unless it is
//! *mortal*: then a full collection keeps it only if a reference or an instance leads to it, and otherwise blanks it
//! for the runtime to free.

use std::collections::BTreeMap;
use std::ops::Range;

use sunda_meta::layout::NULL_BYTES;

use crate::cards::CARD_WORDS;
use crate::free_list::FreeList;
use crate::object::{Memory, bytes_of, words_of};

/// Null is no object's address.
const START: u32 = CARD_WORDS;
const _: () = assert!(bytes_of(START as u64) >= NULL_BYTES as u64);
const CARD_SLOTS: u32 = 2 * CARD_WORDS;
const _: () = assert!(CARD_SLOTS == u128::BITS);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lifetime {
    Permanent,
    Unloadable,
    /// Reported as dead, and not yet freed.
    Dead,
}

pub(crate) struct Mirrors {
    free_words: FreeList,
    capacity_bytes: u64,
    /// The end and the lifetime of each mirror, by its start.
    blocks: BTreeMap<u32, (u32, Lifetime)>,
    /// For each card, its slots that hold references.
    references: Vec<u128>,
    used_words: u64,
    mortal_count: usize,
}

impl Mirrors {
    pub fn new(capacity_bytes: u64) -> Self {
        let free_words = FreeList::starting_at(START as usize);
        Self {
            free_words,
            capacity_bytes,
            blocks: BTreeMap::new(),
            references: Vec::new(),
            used_words: 0,
            mortal_count: 0,
        }
    }

    pub fn range(&self) -> Range<u32> {
        START..self.free_words.get_top() as u32
    }

    pub fn used_bytes(&self) -> u64 {
        bytes_of(self.used_words)
    }

    pub fn is_mirror(&self, reference: u32) -> bool {
        self.blocks.contains_key(&reference)
    }

    /// The mirror that holds a word of this space.
    pub fn holder_of(&self, word: u32) -> u32 {
        *self.blocks.range(..=word).next_back().expect("the word lies in a mirror").0
    }

    pub fn allocate(&mut self, bytes: u32) -> Option<u32> {
        let words = words_of(bytes.into()).max(1);
        let mirror = self.free_words.allocate(words as usize, words_of(self.capacity_bytes) as usize)? as u32;
        self.blocks.insert(mirror, (mirror + words as u32, Lifetime::Permanent));
        self.references.resize(self.range().end.div_ceil(CARD_WORDS) as usize, 0);
        self.used_words += words;
        Some(mirror)
    }

    /// Zeroes a dead mirror, and lets another take its words.
    pub fn free(&mut self, memory: Memory, mirror: u32) {
        let Some((end, Lifetime::Dead)) = self.blocks.remove(&mirror) else { panic!("{mirror:#x} is no dead mirror") };
        (2 * mirror..2 * end)
            .for_each(|slot| self.references[(slot / CARD_SLOTS) as usize] &= !(1 << (slot % CARD_SLOTS)));
        // SAFETY: nothing refers to a dead mirror.
        unsafe { memory.header(mirror).write_bytes(0, (end - mirror) as usize) };
        self.free_words.release(mirror as usize, (end - mirror) as usize);
        self.used_words -= u64::from(end - mirror);
        self.mortal_count -= 1;
    }

    pub fn add_reference(&mut self, mirror: u32, offset: u32) {
        let slot = 2 * mirror + offset / 4;
        self.references[(slot / CARD_SLOTS) as usize] |= 1 << (slot % CARD_SLOTS);
    }

    pub fn make_mortal(&mut self, mirror: u32) {
        if let Some((_, lifetime @ Lifetime::Permanent)) = self.blocks.get_mut(&mirror) {
            *lifetime = Lifetime::Unloadable;
            self.mortal_count += 1;
        }
    }

    pub fn has_mortals(&self) -> bool {
        self.mortal_count > 0
    }

    fn list_with(&self, lifetime: Lifetime) -> impl Iterator<Item = u32> {
        self.blocks.iter().filter(move |(_, block)| block.1 == lifetime).map(|(&start, _)| start)
    }

    pub fn immortals(&self) -> impl Iterator<Item = u32> {
        self.list_with(Lifetime::Permanent)
    }

    /// Clears the references of each mortal mirror that is not live, and adds it to `died`.
    pub fn blank_dead(&mut self, memory: Memory, is_live: impl Fn(u32) -> bool, died: &mut Vec<u32>) {
        let first = died.len();
        died.extend(self.list_with(Lifetime::Unloadable).filter(|&mirror| !is_live(mirror)));
        for &mirror in &died[first..] {
            // SAFETY: these are slots for references, and no other thread runs.
            self.visit_slots_of(memory, mirror, |slot| unsafe { slot.write(0) });
            self.blocks.entry(mirror).and_modify(|block| block.1 = Lifetime::Dead);
        }
    }

    /// Visits the references of one mirror.
    pub fn visit_slots_of(&self, memory: Memory, mirror: u32, mut visit: impl FnMut(*mut u32)) {
        let end = self.blocks[&mirror].0;
        let own = memory.slots(mirror..end);
        self.visit_slots(memory, mirror..end, |slot| {
            if own.contains(&slot) {
                visit(slot);
            }
        });
    }

    /// Visits the references on the cards over these words.
    pub fn visit_slots(&self, memory: Memory, words: Range<u32>, mut visit: impl FnMut(*mut u32)) {
        for card in words.start / CARD_WORDS..words.end.div_ceil(CARD_WORDS) {
            let mut slots = self.references[card as usize];
            while slots != 0 {
                visit(memory.field(card * CARD_WORDS, 4 * slots.trailing_zeros()));
                slots &= slots - 1;
            }
        }
    }
}
