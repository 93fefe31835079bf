//! The write barrier. Both compilers and the runtime store references by these rules, which keep the invariant of the
//! card table.

use sunda_meta::layout::CARD_SHIFT;
use sunda_meta::{BarrierSet, ReferenceStore, WriteBarrier};

use crate::cards::mark_card;

/// The barriers of the generational collector: those that compilers select, and those that Rust code calls.
pub struct CardTableBarrierSet;

impl BarrierSet for CardTableBarrierSet {
    fn select_write_barrier(&self, store: ReferenceStore) -> WriteBarrier {
        if store.is_to_new_object || store.has_permanent_value {
            // The store cannot make a tenured object refer to a young one.
            WriteBarrier::None
        } else if store.is_contended {
            // One cache line of cards covers 32 KiB of objects, and threads that keep writing it take it from each other.
            WriteBarrier::ConditionalCardMark
        } else {
            WriteBarrier::CardMark
        }
    }
}

impl CardTableBarrierSet {
    /// The barrier for a store of a reference to `slot`. No safepoint may come between the two.
    ///
    /// # Safety
    /// `base` is that of a live heap, and `slot` lies in one of its objects.
    #[inline(always)]
    pub unsafe fn record_write(base: *mut u8, slot: *const u32) {
        // SAFETY: the contract is the same.
        unsafe { mark_card(base, slot) }
    }

    /// The barrier for stores to `count` slots from `first` on.
    ///
    /// # Safety
    /// As for [`record_write`](Self::record_write), for each slot.
    #[inline]
    pub unsafe fn record_writes(base: *mut u8, first: *const u32, count: usize) {
        let Some(last) = count.checked_sub(1) else { return };
        // SAFETY: the caller vouches for the slots. The steps reach every card but perhaps the last.
        unsafe {
            (0..last).step_by((1 << CARD_SHIFT) / size_of::<u32>()).for_each(|index| mark_card(base, first.add(index)));
            mark_card(base, first.add(last));
        }
    }
}
