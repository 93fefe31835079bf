//! Which parts of a range of offsets are free. A request takes the smallest block that fits, and neighbours are joined.

use std::collections::{BTreeMap, BTreeSet};

use crate::usage::Usage;

#[derive(Default)]
pub struct FreeList {
    start: usize,
    /// Nothing from here on has ever been used.
    top: usize,
    /// The size of each free block, by its offset.
    sizes: BTreeMap<usize, usize>,
    /// The same blocks, as a size and an offset.
    blocks: BTreeSet<(usize, usize)>,
    /// The sum of their sizes.
    free_bytes: usize,
    /// The most that was in use before any release.
    peak_bytes: u64,
}

impl FreeList {
    /// A list that gives out offsets from `start` on.
    pub fn starting_at(start: usize) -> Self {
        Self { start, top: start, ..Self::default() }
    }

    /// The end of all that has ever been allocated.
    pub fn get_top(&self) -> usize {
        self.top
    }

    pub fn get_usage(&self) -> Usage {
        let committed_bytes = (self.top - self.start) as u64;
        Usage { used_bytes: committed_bytes - self.free_bytes as u64, committed_bytes }
    }

    pub fn get_peak_usage(&self) -> Usage {
        let usage = self.get_usage();
        Usage { used_bytes: usage.used_bytes.max(self.peak_bytes), ..usage }
    }

    pub fn reset_peak_usage(&mut self) {
        self.peak_bytes = 0;
    }

    /// The offset of a block that ends at `limit` or before.
    pub fn allocate(&mut self, bytes: usize, limit: usize) -> Option<usize> {
        let Some(&(size, offset)) = self.blocks.range((bytes, 0)..).find(|&&(_, offset)| offset + bytes <= limit)
        else {
            self.top = Some(self.top + bytes).filter(|&end| end <= limit)?;
            return Some(self.top - bytes);
        };
        self.remove(offset, size);
        if size > bytes {
            self.insert(offset + bytes, size - bytes);
        }
        Some(offset)
    }

    pub fn release(&mut self, mut offset: usize, mut bytes: usize) {
        self.peak_bytes = self.get_peak_usage().used_bytes;
        if let Some(&following) = self.sizes.get(&(offset + bytes)) {
            self.remove(offset + bytes, following);
            bytes += following;
        }
        if let Some((&start, &size)) = self.sizes.range(..offset).next_back().filter(|it| it.0 + it.1 == offset) {
            self.remove(start, size);
            (offset, bytes) = (start, size + bytes);
        }
        self.insert(offset, bytes);
    }

    fn insert(&mut self, offset: usize, bytes: usize) {
        self.free_bytes += bytes;
        self.sizes.insert(offset, bytes);
        self.blocks.insert((bytes, offset));
    }

    fn remove(&mut self, offset: usize, bytes: usize) {
        self.free_bytes -= bytes;
        self.sizes.remove(&offset);
        self.blocks.remove(&(bytes, offset));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_free_block_that_fits_is_split() {
        let mut space = FreeList::default();
        let [large, _, small] = [512, 64, 192].map(|bytes| space.allocate(bytes, 1024).unwrap());
        space.release(large, 512);
        space.release(small, 192);
        assert_eq!([space.get_usage(), space.get_peak_usage()].map(|usage| usage.used_bytes), [64, 768]);
        let taken = [128, 64, 512, 64].map(|bytes| space.allocate(bytes, 1024).unwrap());
        assert_eq!(taken, [small, small + 128, large, 768]);
        assert_eq!(space.allocate(256, 1024), None);
    }

    #[test]
    fn neighbours_are_joined_and_the_limit_holds_for_them() {
        let mut space = FreeList::default();
        let [first, second, third] = [64; 3].map(|bytes| space.allocate(bytes, 192).unwrap());
        [first, third, second].into_iter().for_each(|offset| space.release(offset, 64));
        assert_eq!([128, 192].map(|limit| space.allocate(192, limit)), [None, Some(0)]);
    }
}
