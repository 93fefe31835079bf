//! The young collection: copies what lives in the nursery, depth first, so that an object lands beside its children.
//!
//! It cannot fail, because the old generation always has addresses for the whole nursery. Updating a slot twice is
//! harmless, since nothing is copied into the range being emptied.

use std::ops::Range;

use sunda_meta::layout::object::{AGE_MASK, AGE_SHIFT, MARK};

use crate::cards::{CARD_WORDS, Cards, mark_card};
use crate::heap::{Heap, State};
use crate::object::{Class, FRESH_FIXED, Memory, Referent, Strength, bytes_of};
use crate::old::FirstObjects;
use crate::references::{Tracer, settle_references};
use crate::roots::{Roots, Visitor};

/// In place of a class word, which is even. The other half of the header is then the copy.
const FORWARDED: u64 = 1;
/// Bytes of copying that cost about as much as a root, a frame's share of the stack walk included.
const ROOT_COST: u64 = 32;

pub(crate) struct Survival {
    /// How much of eden was in use.
    pub eden_bytes: u64,
    pub copied_bytes: u64,
    pub promoted_bytes: u64,
    /// The work on roots and cards, as the bytes that could have been copied in its time.
    pub scanned_bytes: u64,
}

/// Exists only inside [`scavenge`], so every reference that it meets is a valid object, and no other thread runs.
struct Scavenger {
    memory: Memory,
    first_objects: FirstObjects,
    /// Eden and the occupied survivor space.
    from_start: u32,
    from_words: u32,
    /// Nothing below this is young.
    floor: u32,
    /// Nothing below this is in the nursery.
    nursery_start: u32,
    /// What is left of the other survivor space.
    to: Range<u32>,
    old_top: u32,
    /// In its place in the header.
    tenuring_age: u64,
    /// The addresses of slots that may refer to young objects.
    pending: Vec<usize>,
    /// `Reference` objects that are young themselves, and their referents.
    discovered: Vec<(u32, Referent)>,
}

/// # Safety
/// As for [`Heap::collect`].
pub(crate) unsafe fn scavenge(
    heap: &Heap,
    state: &mut State,
    roots: &mut dyn Roots,
    cleared: &mut Vec<u32>,
) -> Survival {
    let (memory, reservation) = (heap.memory(), &heap.reservation);
    let (occupied, spare, old) = (state.nursery.occupied(), state.nursery.spare(reservation), state.old.range());
    let nursery_start = reservation.survivors[0].start;
    let floor = state.fixed.lowest_fresh().unwrap_or(nursery_start);
    let mut scavenger = Scavenger {
        memory,
        // SAFETY: the caller has stopped all threads.
        first_objects: unsafe { FirstObjects::new(reservation) },
        from_start: occupied[0].start,
        from_words: occupied[1].end - occupied[0].start,
        floor,
        nursery_start,
        to: spare.clone(),
        old_top: old.end,
        tenuring_age: u64::from(state.policy.tenuring_age << AGE_SHIFT) << 32,
        pending: std::mem::take(&mut state.pending_slots),
        discovered: Vec::new(),
    };
    let card_bytes = scavenger.scan_cards(state);
    let mut evacuate = |reference| {
        let copy = scavenger.evacuate(reference);
        scavenger.drain();
        copy
    };
    let mut visitor = Visitor::new(memory.base, floor, &mut evacuate);
    roots.strong(&mut visitor);
    let root_slots = visitor.slots as u64;
    // SAFETY: the scavenger has met only objects, and the caller has stopped all threads.
    unsafe { settle_references(&mut scavenger, memory, cleared) };
    roots.weak(&mut Visitor::new(memory.base, floor, &mut |reference| scavenger.survivor(reference)));
    state.fixed.sweep_fresh(|object| !scavenger.is_fresh(object));

    let promoted_bytes = bytes_of((scavenger.old_top - old.end).into());
    let survival = Survival {
        eden_bytes: bytes_of(state.nursery.allocated().len() as u64),
        copied_bytes: promoted_bytes + bytes_of((scavenger.to.start - spare.start).into()),
        promoted_bytes,
        scanned_bytes: ROOT_COST * root_slots + card_bytes / 4 + u64::from(old.len() as u32 / CARD_WORDS / 32),
    };
    // SAFETY: everything that lived there has been copied out.
    occupied.into_iter().for_each(|range| unsafe { heap.poison(range) });
    state.old.set_top(scavenger.old_top);
    state.nursery.reset(spare.start..scavenger.to.start);
    state.pending_slots = scavenger.pending;
    survival
}

impl Scavenger {
    /// Returns how many bytes lay on dirty cards.
    fn scan_cards(&mut self, state: &State) -> u64 {
        let (memory, old, mut words) = (self.memory, state.old.range(), 0);
        // SAFETY: see the type.
        let cards = unsafe { Cards::new(memory) };
        // Promoted objects will share the last card, so it is cleaned before anything can dirty it for them.
        let last_card = old.end / CARD_WORDS * CARD_WORDS;
        for part in [last_card..old.end, old.start..last_card].into_iter().filter(|part| !part.is_empty()) {
            cards.take_dirty(part, |run| {
                words += run.len();
                let (window, mut object) = (memory.slots(run.clone()), self.first_objects.of(run.start));
                while object < run.end {
                    // SAFETY: the old generation has no gaps.
                    object += unsafe { self.scan_window(object, &window) };
                }
                self.drain();
            });
        }
        cards.take_dirty(state.mirrors.range(), |run| {
            words += run.len();
            state.mirrors.visit_slots(memory, run, |slot| self.enqueue(slot));
            self.drain();
        });
        cards.take_dirty(state.fixed.range(), |run| {
            words += run.len();
            for object in state.fixed.objects_over(run.clone()) {
                if !self.is_fresh(object) {
                    // SAFETY: the space lists its objects.
                    unsafe { self.scan_window(object, &memory.slots(run.clone())) };
                }
            }
            self.drain();
        });
        bytes_of(words as u64)
    }

    /// Enqueues the slots of a tenured object that lie in a window, and returns its words.
    #[inline(always)]
    unsafe fn scan_window(&mut self, object: u32, window: &Range<*mut u32>) -> u32 {
        let memory = self.memory;
        // SAFETY: the caller vouches for the object.
        unsafe {
            let class = memory.class_of(object);
            memory.visit_slots_in(object, class, window, |slot| self.enqueue(slot));
            memory.words_as(object, class) as u32
        }
    }

    #[inline(always)]
    fn enqueue(&mut self, slot: *mut u32) {
        // SAFETY: only slots of objects come here.
        let reference = unsafe { slot.read() };
        if reference >= self.floor {
            self.memory.prefetch(reference);
            self.pending.push(slot as usize);
        }
    }

    #[inline(never)]
    fn drain(&mut self) {
        while let Some(slot) = self.pending.pop() {
            let slot = slot as *mut u32;
            // SAFETY: only slots of objects are pending.
            let copy = self.evacuate(unsafe { slot.read() });
            self.store(slot, copy);
        }
    }

    #[inline(always)]
    fn store(&self, slot: *mut u32, reference: u32) {
        // SAFETY: only slots of objects come here.
        unsafe {
            slot.write(reference);
            if slot < self.memory.field(self.nursery_start, 0) && reference >= self.nursery_start {
                mark_card(self.memory.base, slot);
            }
        }
    }

    #[inline(always)]
    fn is_emptied(&self, reference: u32) -> bool {
        reference.wrapping_sub(self.from_start) < self.from_words
    }

    /// Whether this is a fresh object of the fixed space that has not been reached.
    fn is_fresh(&self, reference: u32) -> bool {
        // SAFETY: see the type.
        (self.floor..self.nursery_start).contains(&reference)
            && unsafe { self.memory.field(reference, MARK as u32).read() } & AGE_MASK == FRESH_FIXED
    }

    /// Where an object will be, after making sure that it survives.
    #[inline(always)]
    fn evacuate(&mut self, object: u32) -> u32 {
        if !self.is_emptied(object) {
            self.keep_in_place(object);
            return object;
        }
        let memory = self.memory;
        // SAFETY: see the type. The copy goes to free memory: see the module.
        unsafe {
            let mut header = memory.header(object).read();
            if header & FORWARDED != 0 {
                return (header >> 32) as u32;
            }
            let class = memory.class(header as u32);
            let words = memory.words_as(object, class) as u32;
            let copy;
            if header & u64::from(AGE_MASK) << 32 < self.tenuring_age && words <= self.to.end - self.to.start {
                (copy, self.to.start) = (self.to.start, self.to.start + words);
                header += 1 << AGE_SHIFT << 32;
            } else {
                (copy, self.old_top) = (self.old_top, self.old_top + words);
                self.first_objects.record(copy, words);
            }
            memory.copy(object, copy, words);
            memory.header(copy).write(header);
            memory.header(object).write(u64::from(copy) << 32 | FORWARDED);
            self.scan(copy, class);
            copy
        }
    }

    #[cold]
    fn keep_in_place(&mut self, object: u32) {
        if self.is_fresh(object) {
            // SAFETY: see the type.
            unsafe {
                *self.memory.field(object, MARK as u32) &= !AGE_MASK;
                self.scan(object, self.memory.class_of(object));
            }
        }
    }

    #[inline(always)]
    unsafe fn scan(&mut self, object: u32, class: Class) {
        let memory = self.memory;
        // SAFETY: the caller vouches for the object.
        match unsafe { memory.visit_slots(object, class, |slot| self.enqueue(slot)) } {
            Some(referent) if referent.strength == Strength::Soft => {
                self.enqueue(memory.field(object, referent.offset))
            }
            Some(referent) => self.discovered.push((object, referent)),
            None => {}
        }
    }

    /// Where an object is now that tracing is over, or null if it has died.
    fn survivor(&self, object: u32) -> u32 {
        if self.is_emptied(object) {
            // SAFETY: see the type.
            let header = unsafe { self.memory.header(object).read() };
            if header & FORWARDED != 0 { (header >> 32) as u32 } else { 0 }
        } else if self.is_fresh(object) {
            0
        } else {
            object
        }
    }
}

impl Tracer for Scavenger {
    fn get_discovered(&mut self) -> &mut Vec<(u32, Referent)> {
        &mut self.discovered
    }

    fn find_survivor(&self, object: u32) -> u32 {
        self.survivor(object)
    }

    fn write_slot(&self, slot: *mut u32, reference: u32) {
        self.store(slot, reference);
    }

    fn trace_slot(&mut self, slot: *mut u32) {
        self.enqueue(slot);
        self.drain();
    }
}
