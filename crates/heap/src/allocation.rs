//! Allocation: the buffers that machine code bumps, and the slow paths behind them.
//!
//! Every new object is young, even one in the fixed space, so it needs no card marks until a collection has seen it.
//! Memory is zeroed outside the lock and just ahead of its use, which also draws it into the cache.

use std::cell::Cell;
use std::mem::offset_of;

use sunda_meta::layout::{ALLOCATION_BUFFER_BYTES, array, thread};

use crate::fixed::FixedSpace;
use crate::heap::{Heap, State};
use crate::nursery::Chunk;
use crate::object::{FRESH_FIXED, bytes_of, words_of};

const BUFFER_BYTES: u64 = ALLOCATION_BUFFER_BYTES as u64;
/// A larger object gets memory of its own, so that a refill wastes little.
const LARGEST_BUFFERED_BYTES: u64 = BUFFER_BYTES / 8;

/// The first two fields of a thread's record. The default is an empty buffer.
#[derive(Debug, Default)]
#[repr(C)]
pub struct AllocationBuffer {
    pub top: u64,
    pub end: u64,
}

impl AllocationBuffer {
    pub fn get_unused_bytes(&self) -> u64 {
        bytes_of(self.end - self.top)
    }
}

const _: () = assert!(offset_of!(AllocationBuffer, top) == thread::ALLOCATION_TOP as usize);
const _: () = assert!(offset_of!(AllocationBuffer, end) == thread::ALLOCATION_END as usize);

/// An object to allocate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    class: u32,
    length: u32,
    pinned: bool,
}

impl Request {
    pub const fn instance(class_word: u32) -> Self {
        Self::array(class_word, 0)
    }

    pub const fn array(class_word: u32, length: u32) -> Self {
        Self { class: class_word, length, pinned: false }
    }

    /// The object will never move. It is still freed when it dies.
    pub const fn pinned(self) -> Self {
        Self { pinned: true, ..self }
    }
}

/// Where an object of some size goes, and how many bytes it takes there.
#[derive(Clone, Copy)]
pub(crate) enum Placement {
    Eden(u64),
    Fixed(u64),
}

impl Heap {
    /// A zeroed object with its header and length set, or `None` if it takes a [collection](Self::collect) with
    /// [`Goal::Room`](crate::Goal::Room) first.
    ///
    /// The object needs no card marks until the next collection. So a thread must not stop at a safepoint between
    /// this call and its return to machine code.
    ///
    /// `claimed_bytes` counts the objects that were allocated through `buffer`, and the unused part of it.
    ///
    /// # Safety
    /// The class word names a complete record, the buffer is empty or from this heap, and no collection runs during
    /// the call. Once used, the buffer is either shown to each collection or never used again.
    #[inline]
    pub unsafe fn allocate(
        &self,
        buffer: &mut AllocationBuffer,
        claimed_bytes: &Cell<u64>,
        request: Request,
    ) -> Option<u32> {
        let memory = self.memory();
        // SAFETY: the caller vouches for the record.
        let class = unsafe { memory.class(request.class) };
        let (words, padding) = padded(class.words(request.length), request);
        let (start, mark) = if buffer.end - buffer.top >= words && !request.pinned {
            buffer.top += words;
            ((buffer.top - words) as u32, 0)
        } else {
            self.allocate_slowly(buffer, claimed_bytes, bytes_of(words), request.pinned)?
        };
        let gap = (start + words_of(array::ELEMENTS as u64) as u32).wrapping_neg() & padding as u32;
        let object = if mark == FRESH_FIXED { start } else { start + gap };
        // SAFETY: the memory was just set aside for this object.
        unsafe {
            memory.header(object).write(u64::from(request.class) | u64::from(mark) << 32);
            if class.is_array() {
                memory.field(object, array::LENGTH as u32).write(request.length);
            }
        }
        Some(object)
    }

    /// A zeroed block below `MIRROR_RANGE` that never moves, nor dies unless it is made mortal, or `None` if that range is used up.
    ///
    /// The heap never reads a mirror's header: the runtime writes it when it likes, and names the slots that hold
    /// references with [`add_mirror_references`](Self::add_mirror_references). Stores to them need card marks.
    pub fn allocate_mirror(&self, bytes: u32) -> Option<u32> {
        self.state.lock().mirrors.allocate(bytes)
    }

    /// Lets a mirror die when no reference leads to it, and no instance of a class whose record names it. Its
    /// references then become null, and it is [reported](crate::Collection::dead_mirrors).
    pub fn make_mortal(&self, mirror: u32) {
        self.state.lock().mirrors.make_mortal(mirror);
    }

    /// Frees a mirror that a collection has reported as dead, once the runtime has read it.
    pub fn free_mirror(&self, mirror: u32) {
        self.state.lock().mirrors.free(self.memory(), mirror);
    }

    /// Makes roots of the fields at these offsets of a mirror. It may be called many times for one mirror.
    ///
    /// # Safety
    /// Each field lies in the mirror, and holds null or a reference from now on.
    pub unsafe fn add_mirror_references(&self, mirror: u32, offsets: impl IntoIterator<Item = u32>) {
        let mirrors = &mut self.state.lock().mirrors;
        offsets.into_iter().for_each(|offset| mirrors.add_reference(mirror, offset));
    }

    /// Returns the zeroed memory and the object's first mark word.
    #[cold]
    fn allocate_slowly(
        &self,
        buffer: &mut AllocationBuffer,
        claimed_bytes: &Cell<u64>,
        bytes: u64,
        pinned: bool,
    ) -> Option<(u32, u32)> {
        let mut state = self.state.lock();
        let placement = state.place(bytes, pinned);
        if !self.has_room(&state, placement) {
            return None;
        }
        let is_buffered = bytes <= LARGEST_BUFFERED_BYTES && !pinned;
        let (chunk, mark) = match placement {
            Placement::Eden(_) => {
                (state.nursery.claim(&self.reservation, if is_buffered { BUFFER_BYTES } else { bytes }), 0)
            }
            Placement::Fixed(_) => {
                let (block, old_touched) = (state.fixed.find(bytes, state.fixed_floor())?, state.old.touched());
                (state.fixed.allocate(&self.reservation, block, old_touched), FRESH_FIXED)
            }
        };
        state.statistics.allocated_bytes += bytes_of(chunk.range.len() as u64);
        drop(state);
        self.zero(&chunk);
        claimed_bytes.update(|total| total + bytes_of(chunk.range.len() as u64));
        if is_buffered {
            claimed_bytes.update(|total| total - buffer.get_unused_bytes());
            let start = u64::from(chunk.range.start);
            *buffer = AllocationBuffer { top: start + words_of(bytes), end: chunk.range.end.into() };
        }
        Some((chunk.range.start, mark))
    }

    fn zero(&self, chunk: &Chunk) {
        if chunk.is_dirty {
            // SAFETY: the chunk was just claimed, so it lies in the reservation and nothing else uses it.
            unsafe { self.memory().header(chunk.range.start).write_bytes(0, chunk.range.len()) };
        } else if chunk.is_wanted_soon {
            self.reservation.populate(chunk.range.clone());
        }
    }

    pub(crate) fn has_room(&self, state: &State, placement: Placement) -> bool {
        match placement {
            Placement::Eden(bytes) => state.nursery.free_bytes() >= bytes,
            Placement::Fixed(bytes) => {
                let tenured = state.tenured_bytes() + bytes;
                state.policy.admits_fixed(state.fixed.fresh_bytes(), bytes, tenured)
                    && self.limit.admits(tenured + state.nursery.survivor_bytes() + state.nursery.eden_bytes())
                    && state.fixed.find(bytes, state.fixed_floor()).is_some()
            }
        }
    }

    /// # Safety
    /// The class word names a complete record.
    pub(crate) unsafe fn place(&self, state: &State, request: Request) -> Placement {
        // SAFETY: the caller vouches for the record.
        let words = unsafe { self.memory().class(request.class) }.words(request.length);
        state.place(bytes_of(padded(words, request).0), request.pinned)
    }
}

/// The words to set aside for an object, and how many of them are there only so that a long array can be aligned.
fn padded(words: u64, request: Request) -> (u64, u64) {
    let is_long = request.length > 0 && !request.pinned && bytes_of(words) >= array::LONG_BYTES.into();
    let padding = if is_long { words_of(array::VECTOR_ALIGNMENT.into()) - 1 } else { 0 };
    (words + padding, padding)
}

impl State {
    fn place(&self, bytes: u64, pinned: bool) -> Placement {
        if pinned || bytes > self.policy.largest_movable_bytes().max(LARGEST_BUFFERED_BYTES) {
            Placement::Fixed(FixedSpace::footprint(bytes))
        } else {
            Placement::Eden(bytes)
        }
    }
}
