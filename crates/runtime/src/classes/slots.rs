//! A table whose entries never move, are read without a lock, and give their indices to later ones when removed.

use std::cell::UnsafeCell;
use std::sync::OnceLock;

use parking_lot::Mutex;

pub(crate) struct SlotTable<T> {
    slots: boxcar::Vec<UnsafeCell<OnceLock<T>>>,
    free_indices: Mutex<Vec<u32>>,
}

// SAFETY: a slot is shared as its `OnceLock` is, except by `remove`, whose caller rules out all other access to it.
unsafe impl<T: Send + Sync> Sync for SlotTable<T> {}

impl<T> Default for SlotTable<T> {
    fn default() -> Self {
        Self { slots: boxcar::Vec::new(), free_indices: Mutex::default() }
    }
}

impl<T> SlotTable<T> {
    #[inline]
    fn get_slot(&self, index: u32) -> &OnceLock<T> {
        // SAFETY: only `remove` makes a mutable reference.
        unsafe { &*self.slots[index as usize].get() }
    }

    #[inline]
    #[track_caller]
    pub fn get(&self, index: u32) -> &T {
        self.get_slot(index).get().expect("an id is not used after its class is unloaded")
    }

    /// Adds the entry that `create` returns for its index, and returns that index.
    pub fn insert_with(&self, create: impl FnOnce(u32) -> T) -> u32 {
        let free_index = self.free_indices.lock().pop();
        let index = free_index.unwrap_or_else(|| self.slots.push(UnsafeCell::default()) as u32);
        self.get_slot(index).get_or_init(|| create(index));
        index
    }

    /// # Safety
    /// No reference to the entry is used again, and no other thread iterates during the call.
    pub unsafe fn remove(&self, index: u32) {
        // SAFETY: the caller's promise.
        let entry = unsafe { &mut *self.slots[index as usize].get() }.take();
        assert!(entry.is_some(), "the entry at index {index} is removed once");
        self.free_indices.lock().push(index);
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.slots.iter().filter_map(|(index, _)| Some((index as u32, self.get_slot(index as u32).get()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_entry_gives_its_index_to_the_next() {
        let table = SlotTable::default();
        assert_eq!([10, 20, 30].map(|value| table.insert_with(|index| value + index)), [0, 1, 2]);
        // SAFETY: no reference to the entry exists.
        unsafe { table.remove(1) };
        assert!(table.iter().eq([(0, &10), (2, &32)]));
        assert_eq!([40, 50].map(|value| table.insert_with(|_| value)), [1, 3]);
        assert_eq!(*table.get(1), 40);
    }
}
