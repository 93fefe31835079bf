//! The full collection: marks everything, then slides the old generation and the nursery's survivors together.
//!
//! Every word of a live object is marked, so its new place is its card's destination plus a population count, and one
//! pass both moves objects and updates their slots (Kermany and Petrank, "The Compressor"). Order is kept, and the
//! nursery ends up empty, so all cards end up clean.

use std::ops::Range;

use sunda_meta::layout::object::{AGE_MASK, CLASS, MARK};
use sunda_meta::layout::record;

use crate::bitmap::Bitmap;
use crate::cards::{CARD_WORDS, Cards};
use crate::heap::{Heap, State};
use crate::mirrors::Mirrors;
use crate::object::{Memory, Referent, Strength};
use crate::old::FirstObjects;
use crate::references::{Tracer, settle_references};
use crate::roots::{Roots, Visitor};

const _: () = assert!(CARD_WORDS == u64::BITS);

/// Exists only inside [`compact`], so every reference that it meets is a valid object, and no other thread runs.
struct Marker<'a> {
    memory: Memory,
    bitmap: Bitmap,
    mirrors: &'a Mirrors,
    /// Null lies below this, and so do the mirrors unless some are mortal.
    floor: u32,
    fixed: Range<u32>,
    clear_soft: bool,
    kept_soft: bool,
    /// Objects that may not be marked yet.
    pending: Vec<u32>,
    /// `Reference` objects, and their referents.
    discovered: Vec<(u32, Referent)>,
}

/// Maps old places to new ones, without reading objects.
struct Forwarding {
    bitmap: Bitmap,
    destinations: *mut u32,
    /// Nothing below this moves.
    first_gap: u32,
    fixed: Range<u32>,
}

/// Returns whether a soft reference still has its referent. What is in `cleared` already is kept alive and updated.
///
/// # Safety
/// As for [`Heap::collect`].
pub(crate) unsafe fn compact(
    heap: &Heap,
    state: &mut State,
    roots: &mut dyn Roots,
    clear_soft: bool,
    cleared: &mut Vec<u32>,
    dead_mirrors: &mut Vec<u32>,
) -> bool {
    let (memory, reservation) = (heap.memory(), &heap.reservation);
    // SAFETY: the caller has stopped all threads.
    let (bitmap, cards, first_objects) =
        unsafe { (Bitmap::new(reservation), Cards::new(memory), FirstObjects::new(reservation)) };
    let (old, fixed, [lower, upper]) = (state.old.range(), state.fixed.range(), state.nursery.occupied());
    let movable = [old.clone(), lower, upper];

    let (mirrors, has_mortals) = (&state.mirrors, state.mirrors.has_mortals());
    let (floor, pending, discovered) = (if has_mortals { 1 } else { old.start }, cleared.clone(), Vec::new());
    let mut marker = Marker {
        memory,
        bitmap,
        mirrors,
        floor,
        fixed: fixed.clone(),
        clear_soft,
        kept_soft: false,
        pending,
        discovered,
    };
    if has_mortals {
        marker.pending.extend(mirrors.immortals());
    } else {
        mirrors.visit_slots(memory, mirrors.range(), |slot| marker.enqueue(slot));
    }
    let mut add_root = |reference| {
        marker.pending.push(reference);
        reference
    };
    let visitor = &mut Visitor::new(memory.base, floor, &mut add_root);
    roots.strong(visitor);
    if has_mortals {
        roots.visit_mirrors(visitor);
    }
    marker.mark_pending();
    // SAFETY: the marker has met only objects, and the caller has stopped all threads.
    unsafe { settle_references(&mut marker, memory, cleared) };
    let kept_soft = marker.kept_soft;
    state.mirrors.blank_dead(memory, |mirror| bitmap.get(mirror), dead_mirrors);
    state.fixed.sweep(|object| bitmap.get(object));

    let first_gap = bitmap.find(old.clone(), false).unwrap_or(old.end);
    let forwarding = Forwarding { bitmap, destinations: reservation.destinations(), first_gap, fixed: fixed.clone() };
    let top = forwarding.plan(&movable);
    roots.strong(&mut Visitor::new(memory.base, first_gap, &mut |reference| forwarding.place_of(reference)));
    let mut place_or_null = |reference| if bitmap.get(reference) { forwarding.place_of(reference) } else { 0 };
    roots.weak(&mut Visitor::new(memory.base, if has_mortals { 1 } else { first_gap }, &mut place_or_null));
    cleared.iter_mut().for_each(|holder| *holder = forwarding.place_of(*holder));
    state.mirrors.visit_slots(memory, state.mirrors.range(), |slot| forwarding.update(slot));
    // SAFETY: each object visited is live and not yet overwritten, as objects only move down, in order. The old
    // generation has addresses for the whole nursery.
    unsafe {
        for object in state.fixed.objects() {
            *memory.field(object, MARK as u32) &= !AGE_MASK;
            memory.visit_all_slots(object, memory.class_of(object), |slot| forwarding.update(slot));
        }
        let mut next = old.start;
        for space in &movable {
            let mut from = space.start;
            while let Some(object) = bitmap.find(from..space.end, true) {
                let class = memory.class_of(object);
                let words = memory.words_as(object, class) as u32;
                memory.visit_all_slots(object, class, |slot| forwarding.update(slot));
                if next != object {
                    memory.copy(object, next, words);
                    first_objects.record(next, words);
                }
                (from, next) = (object + words, next + words);
            }
        }
        [top..old.end, movable[1].clone(), movable[2].clone()].into_iter().for_each(|range| heap.poison(range));
    }

    let marked_mirrors = has_mortals.then(|| state.mirrors.range());
    movable.into_iter().chain([fixed.clone()]).chain(marked_mirrors).for_each(|space| bitmap.clear(space));
    [state.mirrors.range(), old, fixed].into_iter().for_each(|space| cards.clean(space));
    state.old.set_top(top);
    state.nursery.reset(state.nursery.survivors.start..state.nursery.survivors.start);
    kept_soft
}

impl Marker<'_> {
    #[inline(always)]
    fn enqueue(&mut self, slot: *mut u32) {
        // SAFETY: only slots of objects come here.
        let reference = unsafe { slot.read() };
        if reference >= self.floor && !self.bitmap.get(reference) {
            self.memory.prefetch(reference);
            self.pending.push(reference);
        }
    }

    fn mark_pending(&mut self) {
        if self.mirrors.has_mortals() { self.drain::<true>() } else { self.drain::<false>() }
    }

    fn drain<const MORTALS: bool>(&mut self) {
        let (memory, mirrors) = (self.memory, self.mirrors);
        while let Some(object) = self.pending.pop() {
            if self.bitmap.get(object) {
                continue;
            }
            if MORTALS && mirrors.range().contains(&object) {
                self.bitmap.set(object, 1);
                mirrors.visit_slots_of(memory, object, |slot| self.enqueue(slot));
                continue;
            }
            // SAFETY: see the type.
            unsafe {
                if MORTALS {
                    let record = memory.metadata(memory.field(object, CLASS as u32).read());
                    self.enqueue(record.byte_add(record::MIRROR as usize).cast_mut());
                }
                let class = memory.class_of(object);
                let words = if self.fixed.contains(&object) { 1 } else { memory.words_as(object, class) as u32 };
                self.bitmap.set(object, words);
                match memory.visit_slots(object, class, |slot| self.enqueue(slot)) {
                    Some(referent) if referent.strength == Strength::Soft && !self.clear_soft => {
                        let slot = memory.field(object, referent.offset);
                        self.kept_soft |= slot.read() >= self.floor;
                        self.enqueue(slot);
                    }
                    Some(referent) => self.discovered.push((object, referent)),
                    None => {}
                }
            }
        }
    }
}

impl Tracer for Marker<'_> {
    fn get_discovered(&mut self) -> &mut Vec<(u32, Referent)> {
        &mut self.discovered
    }

    fn find_survivor(&self, object: u32) -> u32 {
        if object < self.floor || self.bitmap.get(object) { object } else { 0 }
    }

    fn write_slot(&self, slot: *mut u32, reference: u32) {
        // SAFETY: only slots of objects come here.
        unsafe { slot.write(reference) };
    }

    fn trace_slot(&mut self, slot: *mut u32) {
        self.enqueue(slot);
        self.mark_pending();
    }
}

impl Forwarding {
    /// Fills in the destinations, and returns the end of the last object.
    fn plan(&self, spaces: &[Range<u32>]) -> u32 {
        let mut next = spaces[0].start;
        for card in spaces.iter().flat_map(|space| space.start / CARD_WORDS..space.end.div_ceil(CARD_WORDS)) {
            let bits = self.bitmap.card(card);
            if bits != 0 {
                // SAFETY: the table has an entry for each card.
                unsafe { self.destinations.add(card as usize).write(next) };
                next += bits.count_ones();
            }
        }
        next
    }

    #[inline(always)]
    fn place_of(&self, object: u32) -> u32 {
        if object < self.first_gap || self.fixed.contains(&object) {
            return object;
        }
        // SAFETY: the table has an entry for each card.
        self.bitmap.rank_in_card(object) + unsafe { self.destinations.add((object / CARD_WORDS) as usize).read() }
    }

    #[inline(always)]
    fn update(&self, slot: *mut u32) {
        // SAFETY: only slots of live objects come here.
        unsafe {
            if slot.read() >= self.first_gap {
                slot.write(self.place_of(slot.read()));
            }
        }
    }
}
