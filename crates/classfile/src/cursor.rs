//! Bounds-checked reading of big-endian items.

use crate::{FormatError, Result};

/// The unread rest of one structure, which errors name.
#[derive(Clone, Debug)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    structure: &'static str,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], structure: &'static str) -> Self {
        Cursor { rest: bytes, structure }
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or(FormatError::Truncated(self.structure))
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let Some((first, rest)) = self.rest.split_first_chunk() else {
            return Err(FormatError::Truncated(self.structure));
        };
        self.rest = rest;
        Ok(*first)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    /// Reads a 16-bit count and that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = usize::from(self.u16()?);
        let mut items = Vec::with_capacity(count.min(self.rest.len()));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Runs one of `classfile-parser`'s structure parsers, which fail only when the input ends early.
    pub(crate) fn parse<T, E>(&mut self, parser: impl FnOnce(&'a [u8]) -> Result<(&'a [u8], T), E>) -> Result<T> {
        let (rest, item) = parser(self.rest).map_err(|_| FormatError::Truncated(self.structure))?;
        self.rest = rest;
        Ok(item)
    }

    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// Checks that nothing is left.
    pub fn finish(self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(FormatError::ExtraBytes(self.structure)) }
    }
}
