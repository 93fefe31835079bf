//! The table of interned strings. It holds hashes and weak references; the text itself is only on the heap.

use hashbrown::HashTable;
use sunda_heap::Visitor;

#[derive(Default)]
pub(crate) struct InternedStrings {
    /// A hash, and a position among the references.
    entries: HashTable<(u32, u32)>,
    /// Side by side, so that a young collection passes quickly over the old ones. Null for a string that has died.
    references: Vec<u32>,
}

/// The table takes both the highest and the lowest bits.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl InternedStrings {
    /// The reference of the live string that has this hash and passes the test.
    pub fn find(&self, hash: u32, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        let alike = self.entries.iter_hash(spread(hash)).filter(|entry| entry.0 == hash);
        alike.map(|entry| self.references[entry.1 as usize]).find(|&reference| reference != 0 && is_it(reference))
    }

    /// The dead are dropped whenever the table would otherwise grow.
    pub fn insert(&mut self, hash: u32, reference: u32) {
        if self.references.len() == self.references.capacity() && self.references.contains(&0) {
            let old = std::mem::take(&mut self.references);
            self.entries.retain(|entry| old[entry.1 as usize] != 0);
            self.references.reserve(2 * self.entries.len());
            for (_, position) in &mut self.entries {
                self.references.push(old[std::mem::replace(position, self.references.len() as u32) as usize]);
            }
        }
        self.entries.insert_unique(spread(hash), (hash, self.references.len() as u32), |entry| spread(entry.0));
        self.references.push(reference);
    }

    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.references(&mut self.references);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dead_strings_make_room_and_the_others_stay() {
        let (mut table, hash) = (InternedStrings::default(), |reference| reference % 7);
        for reference in 1..1000 {
            table.insert(hash(reference), reference);
            if reference % 10 != 0 {
                *table.references.last_mut().unwrap() = 0;
            }
        }
        assert!(table.references.len() < 300);
        let is_found = |reference| table.find(hash(reference), |other| other == reference).is_some();
        assert!((1..1000).all(|reference| is_found(reference) == (reference % 10 == 0)));
    }
}
