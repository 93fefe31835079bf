//! The collector's barriers, as compilers see them. A compiler describes a store, and the collector says what follows it.

/// What is known of a store of a reference into the heap. The default is that nothing is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReferenceStore {
    /// The object was allocated at the last safepoint.
    pub is_to_new_object: bool,
    /// The value is null or a mirror, so the collector never moves it.
    pub has_permanent_value: bool,
    /// Other threads are likely to store nearby.
    pub is_contended: bool,
}

/// The code that follows a store of a reference, with no safepoint between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteBarrier {
    None,
    /// Dirties the [card](crate::layout::CARD_TABLE) of the slot.
    CardMark,
    /// Reads the card first, and writes it only if it is clean.
    ConditionalCardMark,
}

/// The collector implements this. No compiler decides by itself that a store needs no barrier.
pub trait BarrierSet: Sync {
    fn select_write_barrier(&self, store: ReferenceStore) -> WriteBarrier;
}
