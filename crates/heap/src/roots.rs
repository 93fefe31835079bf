//! How the runtime shows the collector the references that lie outside the heap.

use sunda_meta::layout::REFERENCE_SHIFT;

use crate::AllocationBuffer;

/// Everything outside the heap that refers into it. Mirrors are roots already.
///
/// One collection may call each method several times. Every call must show the same slots, each exactly once.
pub trait Roots {
    /// Shows frames, handles, lock stacks, the table of constants, and every thread's allocation buffer.
    fn strong(&mut self, visitor: &mut Visitor<'_>);

    /// Shows the mortal mirrors that frames and compilations use. Only a full collection asks, and mirrors never move.
    fn visit_mirrors(&mut self, _visitor: &mut Visitor<'_>) {}

    /// Shows the slots that keep nothing alive. One whose object has died becomes null.
    fn weak(&mut self, _visitor: &mut Visitor<'_>) {}
}

/// Takes the slots of [`Roots`], and may rewrite them. Any slot may hold null.
pub struct Visitor<'a> {
    base: u64,
    /// References below this are left as they are.
    floor: u32,
    update: &'a mut dyn FnMut(u32) -> u32,
    retires_buffers: bool,
    pub(crate) slots: usize,
}

impl<'a> Visitor<'a> {
    pub(crate) fn new(base: *mut u8, floor: u32, update: &'a mut dyn FnMut(u32) -> u32) -> Self {
        Self { base: base as u64, floor, update, retires_buffers: true, slots: 0 }
    }

    pub(crate) fn keeping_buffers(self) -> Self {
        Self { retires_buffers: false, ..self }
    }

    #[inline]
    pub fn reference(&mut self, slot: &mut u32) {
        self.slots += 1;
        if *slot >= self.floor {
            *slot = (self.update)(*slot);
        }
    }

    /// Like [`reference`](Self::reference) for each slot, but quick over objects that this collection leaves alone.
    pub fn references(&mut self, slots: &mut [u32]) {
        for chunk in slots.chunks_mut(32) {
            self.slots += 1;
            if chunk.iter().fold(false, |any, &slot| any | (slot >= self.floor)) {
                chunk.iter_mut().for_each(|slot| self.reference(slot));
            }
        }
    }

    /// A slot that holds the address of an object's start. Both zero and the base stand for null.
    #[inline]
    pub fn address(&mut self, slot: &mut u64) {
        if *slot != 0 {
            let mut reference = (slot.wrapping_sub(self.base) >> REFERENCE_SHIFT) as u32;
            self.reference(&mut reference);
            *slot = self.base + (u64::from(reference) << REFERENCE_SHIFT);
        }
    }

    /// A thread's allocation buffer, which a collection empties.
    pub fn buffer(&mut self, buffer: &mut AllocationBuffer) {
        if self.retires_buffers {
            *buffer = AllocationBuffer::default();
        }
    }
}
