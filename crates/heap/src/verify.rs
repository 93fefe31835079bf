//! The heap verifier. It trusts nothing that it reads from an object, so it reports damage and does not crash on it.

use std::ops::Range;

use sunda_meta::layout::object::{AGE_MASK, CLASS, HEADER_BYTES, MARK};
use sunda_meta::layout::{OBJECT_ALIGNMENT, RECORDS, record};

use crate::bitmap::Bitmap;
use crate::cards::{CARD_WORDS, Cards};
use crate::heap::{Heap, State};
use crate::object::{FRESH_FIXED, Memory};
use crate::old::FirstObjects;
use crate::roots::{Roots, Visitor};

/// A broken invariant of the heap, which is a bug in Sunda or a misuse of `Unsafe`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Corruption {
    #[error("the object at {object:#x} has the class word {word:#x}, which names no class")]
    Class { object: u32, word: u32 },
    #[error("the object at {object:#x} runs past the end of its space")]
    Size { object: u32 },
    #[error("a root holds {reference:#x}, which is no object")]
    Root { reference: u32 },
    #[error(
        "offset {offset} of the object at {holder:#x} (class word {word:#x}) holds {reference:#x}, which is no object"
    )]
    Slot { holder: u32, word: u32, offset: u32, reference: u32 },
    #[error("offset {offset} of the old object at {holder:#x} (class word {word:#x}) was written with no card mark")]
    CleanCard { holder: u32, word: u32, offset: u32 },
    #[error("a card does not lead to the old object at {object:#x}, which holds its first word")]
    FirstObject { object: u32 },
}

/// Exists only inside [`verify`], so no other thread runs.
struct Verifier<'a> {
    memory: Memory,
    state: &'a State,
    cards: Cards,
    /// The first word of each object.
    starts: Bitmap,
    /// The old generation, the fixed space and the nursery's two ranges.
    spaces: [Range<u32>; 4],
}

/// # Safety
/// As for [`Heap::collect`].
pub(crate) unsafe fn verify(heap: &Heap, state: &State, roots: &mut dyn Roots) -> Result<(), Corruption> {
    let (memory, [lower, upper]) = (heap.memory(), state.nursery.occupied());
    // SAFETY: the caller has stopped all threads.
    let (cards, starts, first_objects) =
        unsafe { (Cards::new(memory), Bitmap::new(&heap.reservation), FirstObjects::new(&heap.reservation)) };
    let verifier =
        Verifier { memory, state, cards, starts, spaces: [state.old.range(), state.fixed.range(), lower, upper] };
    let result = verifier.find_objects(first_objects).and_then(|()| verifier.check_roots(roots));
    let result = result.and_then(|()| verifier.check_slots());
    verifier.spaces.into_iter().for_each(|space| starts.clear(space));
    result
}

impl Verifier<'_> {
    fn read(&self, object: u32, offset: i32) -> u32 {
        // SAFETY: only words of the spaces come here.
        unsafe { self.memory.field(object, offset as u32).read() }
    }

    fn find_objects(&self, first_objects: FirstObjects) -> Result<(), Corruption> {
        let [old, fixed, lower, upper] = &self.spaces;
        self.state.fixed.objects().try_for_each(|object| self.admit(object, fixed.end).map(drop))?;
        for space in [old, lower, upper] {
            let (mut object, has_gaps) = (space.start, *space == self.state.nursery.allocated());
            while object < space.end {
                if has_gaps && self.read(object, CLASS) | self.read(object, MARK) == 0 {
                    object += 1;
                    continue;
                }
                let end = self.admit(object, space.end)?;
                let mut cards = (object.next_multiple_of(CARD_WORDS)..end).step_by(CARD_WORDS as usize);
                if space == old && cards.any(|word| first_objects.of(word) != object) {
                    return Err(Corruption::FirstObject { object });
                }
                object = end;
            }
        }
        Ok(())
    }

    /// Checks an object's header, records its start, and returns its end.
    fn admit(&self, object: u32, space_end: u32) -> Result<u32, Corruption> {
        let word = self.read(object, CLASS);
        let is_in_range =
            (RECORDS.start..RECORDS.end - record::VTABLE as u32).contains(&word) && word.is_multiple_of(8);
        // SAFETY: all of the metadata can be read.
        let class = is_in_range.then(|| unsafe { self.memory.class(word) }).filter(|class| {
            if class.is_array() {
                matches!(class.element_bytes, 1 | 2 | 4 | 8) || class.element_bytes == 4 | record::REFERENCE_ELEMENTS
            } else {
                class.instance_bytes >= HEADER_BYTES
                    && class.instance_bytes.is_multiple_of(OBJECT_ALIGNMENT)
                    && class.element_bytes == 0
                    && class.reference_offsets < RECORDS.end
            }
        });
        let class = class.ok_or(Corruption::Class { object, word })?;
        // SAFETY: the word after a header is in the reservation, whether or not it is a length.
        let end = u64::from(object) + unsafe { self.memory.words_as(object, class) };
        self.starts.set(object, 1);
        if end <= space_end.into() { Ok(end as u32) } else { Err(Corruption::Size { object }) }
    }

    fn is_object(&self, reference: u32) -> bool {
        if self.spaces.iter().any(|space| space.contains(&reference)) {
            self.starts.get(reference)
        } else {
            reference == 0 || self.state.mirrors.is_mirror(reference)
        }
    }

    fn is_young(&self, object: u32) -> bool {
        let fixed = &self.spaces[1];
        object >= fixed.end || object >= fixed.start && self.read(object, MARK) & AGE_MASK == FRESH_FIXED
    }

    fn check_roots(&self, roots: &mut dyn Roots) -> Result<(), Corruption> {
        let mut result = Ok(());
        let mut check = |reference| {
            if result.is_ok() && !self.is_object(reference) {
                result = Err(Corruption::Root { reference });
            }
            reference
        };
        let visitor = &mut Visitor::new(self.memory.base, 1, &mut check).keeping_buffers();
        roots.strong(visitor);
        roots.weak(visitor);
        result
    }

    fn check_slots(&self) -> Result<(), Corruption> {
        let (memory, mirrors, mut fault) = (self.memory, &self.state.mirrors, None);
        let mut check = |slot: *mut u32, holder: &dyn Fn(u32) -> u32, needs_card: bool| {
            let place = (slot as usize - memory.base as usize) / OBJECT_ALIGNMENT as usize;
            // SAFETY: the slot lies in an object that was admitted.
            let reference = unsafe { slot.read() };
            let is_object = self.is_object(reference);
            if !is_object || needs_card && self.is_young(reference) && !self.cards.is_dirty(place as u32) {
                let holder = holder(place as u32);
                let (word, offset) =
                    (self.read(holder, CLASS), (slot as usize - memory.header(holder) as usize) as u32);
                fault.get_or_insert(match is_object {
                    true => Corruption::CleanCard { holder, word, offset },
                    false => Corruption::Slot { holder, word, offset, reference },
                });
            }
        };
        mirrors.visit_slots(memory, mirrors.range(), |slot| check(slot, &|word| mirrors.holder_of(word), true));
        for space in &self.spaces {
            let mut from = space.start;
            while let Some(object) = self.starts.find(from..space.end, true) {
                let needs_card = !self.is_young(object);
                // SAFETY: the object was admitted.
                unsafe {
                    memory.visit_all_slots(object, memory.class_of(object), |slot| check(slot, &|_| object, needs_card))
                };
                from = object + 1;
            }
        }
        fault.map_or(Ok(()), Err)
    }
}
