//! A cache of the module image's index, filled one block at a time.
//!
//! The index is over a megabyte, of which a short run needs a small part. Blocks overlap, so that a location or a
//! string of ordinary length lies within one.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::OnceLock;

use crate::contents::Contents;

const BLOCK_BYTES: usize = 1024;
/// More than the longest location, which has seven attributes of up to nine bytes.
const OVERLAP_BYTES: usize = 128;

#[derive(Debug)]
pub(super) struct Index {
    /// The index spans the file's first `size` bytes.
    size: usize,
    blocks: Box<[OnceLock<Box<[u8]>>]>,
    /// Read only for a string that exceeds its block.
    whole: OnceLock<Box<[u8]>>,
}

impl Index {
    pub fn new(size: usize) -> Self {
        Self {
            size,
            blocks: (0..size.div_ceil(BLOCK_BYTES)).map(|_| OnceLock::new()).collect(),
            whole: OnceLock::new(),
        }
    }

    /// Returns a prefix of `range`: all of it, or at least `OVERLAP_BYTES`. `None` if it cannot be read.
    pub fn read_short(&self, contents: &Contents, range: Range<usize>) -> Option<&[u8]> {
        let block_index = range.start / BLOCK_BYTES;
        let (block, start) = (self.blocks.get(block_index)?, block_index * BLOCK_BYTES);
        let bytes = read_once(block, contents, start..self.size.min(start + BLOCK_BYTES + OVERLAP_BYTES))?;
        bytes.get(range.start - start..bytes.len().min(range.end.checked_sub(start)?))
    }

    /// Returns the NUL-terminated string at the start of `range`, without its terminator.
    pub fn read_string(&self, contents: &Contents, range: Range<usize>) -> Option<&[u8]> {
        let in_block = CStr::from_bytes_until_nul(self.read_short(contents, range.clone())?).ok();
        let in_whole = || CStr::from_bytes_until_nul(read_once(&self.whole, contents, 0..self.size)?.get(range)?).ok();
        in_block.or_else(in_whole).map(CStr::to_bytes)
    }
}

fn read_once<'a>(cache: &'a OnceLock<Box<[u8]>>, contents: &Contents, range: Range<usize>) -> Option<&'a [u8]> {
    if let Some(bytes) = cache.get() {
        return Some(bytes);
    }
    let bytes = contents.read_range(range.start as u64, range.len() as u64).ok()?;
    Some(cache.get_or_init(|| bytes.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_read_whole_across_any_number_of_blocks() {
        let size = 3 * BLOCK_BYTES;
        let (contents, index) = (Contents::Owned([vec![b'a'; size - 1], vec![0]].concat()), Index::new(size));
        for start in [0, BLOCK_BYTES - 1, 2 * BLOCK_BYTES, size - 1] {
            assert_eq!(index.read_string(&contents, start..size).map(<[u8]>::len), Some(size - 1 - start));
        }
        assert_eq!([0..size - 1, size..size].map(|range| index.read_string(&contents, range)), [None, None]);
    }
}
