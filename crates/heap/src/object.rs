//! What the collector reads of an object: its size and its reference slots, both through its class's record.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::ops::Range;

use sunda_meta::layout::{self, OBJECT_ALIGNMENT, REFERENCE_SHIFT, array, object, record};

/// The age of an object in the fixed space that no collection has seen.
pub(crate) const FRESH_FIXED: u32 = object::AGE_MASK;

/// Sizes and positions count in words, the unit of references.
#[inline(always)]
pub(crate) const fn bytes_of(words: u64) -> u64 {
    words << REFERENCE_SHIFT
}

#[inline(always)]
pub(crate) const fn words_of(bytes: u64) -> u64 {
    bytes.div_ceil(OBJECT_ALIGNMENT as u64)
}

/// How firmly a `java.lang.ref.Reference` holds its referent.
///
/// Such a class leaves the referent out of its list of reference offsets, and ends the list with
/// [`terminator`](Self::terminator) in place of zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// Cleared only when the alternative is to run out of memory.
    Soft,
    /// Cleared even if a finalizer can still reach the referent.
    Weak,
    /// Reported once, with the referent kept alive for its finalizer. The terminator is followed by the offset of a
    /// reference field that is null until then, and that the collector points at the `Reference` itself.
    Final,
    /// Cleared once no finalizer can reach the referent either.
    Phantom,
}

const IS_REFERENT: u32 = 1 << 31;
const STRENGTH_SHIFT: u32 = 29;

impl Strength {
    /// The word that ends the list of a class whose referent is at this offset. It is negative as an `i32`.
    pub const fn terminator(self, referent_offset: u32) -> u32 {
        IS_REFERENT | (self as u32) << STRENGTH_SHIFT | referent_offset
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Referent {
    pub offset: u32,
    pub strength: Strength,
    /// For [`Strength::Final`], the field that tells whether it has been reported.
    pub state_offset: u32,
}

/// The start of a class record.
#[derive(Clone, Copy)]
pub(crate) struct Class {
    pub instance_bytes: u32,
    pub element_bytes: u32,
    pub reference_offsets: u32,
}

impl Class {
    #[inline(always)]
    pub fn is_array(self) -> bool {
        self.instance_bytes == 0
    }

    #[inline(always)]
    pub fn has_reference_elements(self) -> bool {
        self.element_bytes & record::REFERENCE_ELEMENTS != 0
    }

    #[inline(always)]
    pub fn words(self, length: u32) -> u64 {
        if self.is_array() {
            words_of(array::ELEMENTS as u64 + u64::from(length) * u64::from(self.element_bytes as u8))
        } else {
            u64::from(self.instance_bytes >> REFERENCE_SHIFT)
        }
    }
}

/// Raw access to an engine's range. Making an address is safe; the methods that read need a valid object or record.
#[derive(Clone, Copy)]
pub(crate) struct Memory {
    pub base: *mut u8,
}

impl Memory {
    pub fn new(base: *mut u8) -> Self {
        Self { base }
    }

    /// The class word in the low half, the mark in the high.
    #[inline(always)]
    pub fn header(self, object: u32) -> *mut u64 {
        self.base.cast::<u64>().wrapping_add(object as usize)
    }

    #[inline(always)]
    pub fn field(self, object: u32, offset: u32) -> *mut u32 {
        self.header(object).wrapping_byte_add(offset as usize).cast()
    }

    #[inline(always)]
    pub fn prefetch(self, object: u32) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(self.header(object).cast()) }
    }

    /// The slots that lie in these words.
    pub fn slots(self, words: Range<u32>) -> Range<*mut u32> {
        self.field(words.start, 0)..self.field(words.end, 0)
    }

    #[inline(always)]
    pub fn metadata(self, offset: u32) -> *const u32 {
        self.base.wrapping_offset(layout::METADATA as isize + offset as isize).cast()
    }

    #[inline(always)]
    pub unsafe fn class(self, word: u32) -> Class {
        // SAFETY: the caller vouches for the record.
        let read = |offset: i32| unsafe { self.metadata(word).byte_add(offset as usize).read() };
        Class {
            instance_bytes: read(record::INSTANCE_BYTES),
            element_bytes: read(record::ELEMENT_BYTES),
            reference_offsets: read(record::REFERENCE_OFFSETS),
        }
    }

    #[inline(always)]
    pub unsafe fn class_of(self, object: u32) -> Class {
        // SAFETY: the caller vouches for the object.
        unsafe { self.class(self.field(object, object::CLASS as u32).read()) }
    }

    #[inline(always)]
    pub unsafe fn words(self, object: u32) -> u64 {
        // SAFETY: the caller vouches for the object.
        unsafe { self.words_as(object, self.class_of(object)) }
    }

    #[inline(always)]
    pub unsafe fn words_as(self, object: u32, class: Class) -> u64 {
        // SAFETY: the caller vouches for the object, and an array has a length.
        class.words(if class.is_array() { unsafe { self.field(object, array::LENGTH as u32).read() } } else { 0 })
    }

    /// Copies an object to a place that is lower, or does not overlap it.
    #[inline(always)]
    pub unsafe fn copy(self, from: u32, to: u32, words: u32) {
        let (from, to, words) = (self.header(from), self.header(to), words as usize);
        // SAFETY: the caller vouches for both places. Most objects take two moves, which may overlap each other.
        unsafe {
            match words {
                ..=2 => copy_ends::<1>(from, to, words),
                3..=4 => copy_ends::<2>(from, to, words),
                5..=8 => copy_ends::<4>(from, to, words),
                _ => to.copy_from(from, words),
            }
        }
    }

    /// Visits the strong slots of an object, and returns its referent if it has one.
    #[inline(always)]
    pub unsafe fn visit_slots(self, object: u32, class: Class, mut visit: impl FnMut(*mut u32)) -> Option<Referent> {
        // SAFETY: the caller vouches for the object, so its elements lie in it and its class's list has an end.
        unsafe {
            if class.is_array() {
                if class.has_reference_elements() {
                    each_slot(self.elements(object), visit);
                }
                return None;
            }
            let mut entry = self.metadata(class.reference_offsets);
            while entry.read().cast_signed() > 0 {
                visit(self.field(object, entry.read()));
                entry = entry.add(1);
            }
            let end = entry.read();
            if end == 0 {
                return None;
            }
            let strengths = [Strength::Soft, Strength::Weak, Strength::Final, Strength::Phantom];
            let (offset, strength) = (end % (1 << STRENGTH_SHIFT), strengths[(end >> STRENGTH_SHIFT) as usize % 4]);
            let state_offset = if strength == Strength::Final { entry.add(1).read() } else { 0 };
            if strength == Strength::Final && self.field(object, state_offset).read() != 0 {
                visit(self.field(object, offset));
                return None;
            }
            Some(Referent { offset, strength, state_offset })
        }
    }

    /// Visits every slot of an object, its referent too.
    #[inline(always)]
    pub unsafe fn visit_all_slots(self, object: u32, class: Class, mut visit: impl FnMut(*mut u32)) {
        // SAFETY: the caller vouches for the object.
        if let Some(referent) = unsafe { self.visit_slots(object, class, &mut visit) } {
            visit(self.field(object, referent.offset));
        }
    }

    /// Visits the slots of an object that lie in a window, its referent too, in time that the window bounds if the
    /// object is an array.
    #[inline(always)]
    pub unsafe fn visit_slots_in(
        self,
        object: u32,
        class: Class,
        window: &Range<*mut u32>,
        mut visit: impl FnMut(*mut u32),
    ) {
        // SAFETY: the caller vouches for the object.
        unsafe {
            if class.has_reference_elements() {
                let elements = self.elements(object);
                each_slot(elements.start.max(window.start)..elements.end.min(window.end), visit);
            } else {
                self.visit_all_slots(object, class, |slot| {
                    if window.contains(&slot) {
                        visit(slot);
                    }
                });
            }
        }
    }

    #[inline(always)]
    unsafe fn elements(self, array: u32) -> Range<*mut u32> {
        let start = self.field(array, array::ELEMENTS as u32);
        // SAFETY: the caller vouches for the array of references.
        start..unsafe { start.add(self.field(array, array::LENGTH as u32).read() as usize) }
    }
}

/// Copies between `N` and twice `N` words.
#[inline(always)]
unsafe fn copy_ends<const N: usize>(from: *const u64, to: *mut u64, words: usize) {
    // SAFETY: the caller vouches for the words at both places.
    unsafe {
        let ends = [from.cast::<[u64; N]>().read(), from.add(words - N).cast::<[u64; N]>().read()];
        to.cast::<[u64; N]>().write(ends[0]);
        to.add(words - N).cast::<[u64; N]>().write(ends[1]);
    }
}

#[inline(always)]
fn each_slot(slots: Range<*mut u32>, mut visit: impl FnMut(*mut u32)) {
    let mut slot = slots.start;
    while slot < slots.end {
        visit(slot);
        slot = slot.wrapping_add(1);
    }
}
