//! Interface dispatch. A *selector* numbers a method together with the interface through which it was resolved.
//!
//! A class record has a few slots for selectors, and the first to need one keeps it. The others go in one hash table,
//! keyed by class and selector, which a stub searches without entering the runtime.

use std::sync::atomic::Ordering::{Relaxed, Release};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use sunda_meta::layout::record;
use sunda_meta::{CallInfo, ClassId, Dispatch, MethodId};

use super::{ClassTable, FreedMetadata, Metadata, SlotTable};
use crate::Result;
use crate::arch::x64::stubs::{
    BUCKET_BITS, HASH_FACTOR, LINK_BYTES, LINK_CLASS, LINK_ENTRY, LINK_SELECTOR, SELECTOR_BUCKETS, SELECTOR_FACTOR,
};

#[derive(Default)]
pub(crate) struct Dispatcher {
    /// Indexed by selector less one.
    calls: SlotTable<(ClassId, MethodId)>,
    selectors: Mutex<FxHashMap<(ClassId, MethodId), u32>>,
    /// The receivers and selectors that have a slot or a link. Held to add one.
    filled: Mutex<FxHashSet<(ClassId, u32)>>,
}

impl Dispatcher {
    pub fn selector(&self, interface: ClassId, method: MethodId) -> u32 {
        *self
            .selectors
            .lock()
            .entry((interface, method))
            .or_insert_with(|| self.calls.insert_with(|_| (interface, method)) + 1)
    }

    /// Drops the selectors of unloaded interfaces and the links of unloaded receivers. The world is stopped.
    pub fn remove_classes(&self, metadata: &Metadata, is_unloaded: impl Fn(ClassId) -> bool, freed: &FreedMetadata) {
        for (_, selector) in self.selectors.lock().extract_if(|&(interface, _), _| is_unloaded(interface)) {
            // SAFETY: only classes that kept the interface alive had the selector, and nothing iterates over these.
            unsafe { self.calls.remove(selector - 1) };
        }
        self.filled.lock().retain(|&(receiver, _)| !is_unloaded(receiver));
        let buckets = metadata.word(SELECTOR_BUCKETS).load(Relaxed);
        for mut previous in metadata.get_words(buckets..buckets + (4 << BUCKET_BITS)) {
            while let link @ 1.. = previous.load(Relaxed) {
                if freed.contains(link) {
                    previous.store(metadata.word(link).load(Relaxed), Relaxed);
                } else {
                    previous = metadata.word(link);
                }
            }
        }
    }

    pub fn call_of(&self, selector: u32) -> CallInfo {
        let (interface, method) = *self.calls.get(selector - 1);
        CallInfo { method, dispatch: Dispatch::Interface { selector, interface } }
    }
}

impl ClassTable {
    /// Gives `receiver` a slot or a link for `selector`, unless it has one. `bind_slot` gets the metadata offset of its
    /// code address, and must fill that in.
    pub(crate) fn add_selector_slot(
        &self,
        selector: u32,
        receiver: ClassId,
        bind_slot: impl FnOnce(u32),
    ) -> Result<()> {
        let metadata = &self.metadata;
        let mut filled = self.dispatcher.filled.lock();
        if !filled.insert((receiver, selector)) {
            return Ok(());
        }
        let (word, slot) = (self.class(receiver).word, selector % record::SELECTOR_SLOTS);
        let owner = metadata.record(word + 4 * slot, record::SELECTORS);
        if owner.load(Relaxed) == 0 {
            bind_slot(word + record::SELECTOR_ENTRIES as u32 + 8 * slot);
            owner.store(selector, Release);
            return Ok(());
        }
        let hash = selector.wrapping_mul(SELECTOR_FACTOR).wrapping_add(word).wrapping_mul(HASH_FACTOR);
        let bucket = metadata.word(metadata.word(SELECTOR_BUCKETS).load(Relaxed) + 4 * (hash >> (32 - BUCKET_BITS)));
        let link = self.allocate_metadata(self.class(receiver), LINK_BYTES)?;
        metadata.word(link).store(bucket.load(Relaxed), Relaxed);
        metadata.word(link + LINK_CLASS).store(word, Relaxed);
        metadata.word(link + LINK_SELECTOR).store(selector, Relaxed);
        bind_slot(link + LINK_ENTRY);
        bucket.store(link, Release);
        Ok(())
    }
}
