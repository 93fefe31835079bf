//! Byte ranges that natives process in place, a chunk at a time.
//!
//! A thread polls between chunks, so a collection or a termination waits for one chunk at most. The collection may move
//! an array, so a [`Buffer`] holds a handle, and each chunk's address is computed anew.

use sunda_meta::layout::array;
use sunda_runtime::{Env, Object, Result};

use crate::support::objects::Objects;

/// A few milliseconds of compression.
pub const CHUNK_BYTES: u32 = 128 << 10;

/// A range of a `byte[]` or of native memory.
#[derive(Clone, Copy)]
pub struct Buffer {
    array: Option<Object>,
    /// From the start of the array object, or an address if there is no array.
    offset: usize,
    pub length: u32,
}

impl Buffer {
    pub fn in_array(env: &Env, array: Object, start: i32, length: i32) -> Result<Self> {
        let range = env.range(array, start, length, "java/lang/ArrayIndexOutOfBoundsException")?;
        Ok(Self { array: Some(array), offset: array::ELEMENTS as usize + range.start, length: length as u32 })
    }

    /// The class library vouches for the range, and keeps it allocated during the call.
    pub fn at_address(address: i64, length: i32) -> Self {
        Self { array: None, offset: address as usize, length: length as u32 }
    }

    /// The address of the first byte, valid until the next safepoint.
    pub fn get_address(self, env: &Env) -> *mut u8 {
        self.array.map_or(self.offset as *mut u8, |array| env.address(array).wrapping_add(self.offset))
    }

    pub fn get_first_chunk(self) -> Self {
        Self { length: self.length.min(CHUNK_BYTES), ..self }
    }

    pub fn skip_bytes(self, count: u32) -> Self {
        Self { offset: self.offset + count as usize, length: self.length - count, ..self }
    }

    /// Calls `visit` with the address and length of each chunk. `visit` must not reach a safepoint.
    pub fn visit_chunks(mut self, env: &Env, mut visit: impl FnMut(*const u8, u32)) -> Result<()> {
        while self.length > 0 {
            let length = self.get_first_chunk().length;
            visit(self.get_address(env), length);
            self = self.skip_bytes(length);
            env.poll()?;
        }
        Ok(())
    }

    pub fn copy_to_vec(self, env: &Env) -> Result<Vec<u8>> {
        let mut bytes = Vec::<u8>::with_capacity(self.length as usize);
        // SAFETY: each chunk is readable, and the lengths of all chunks add up to the capacity.
        self.visit_chunks(env, |address, length| unsafe {
            bytes.as_mut_ptr().add(bytes.len()).copy_from_nonoverlapping(address, length as usize);
            bytes.set_len(bytes.len() + length as usize);
        })?;
        Ok(bytes)
    }
}
