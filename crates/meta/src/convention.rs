//! The calling convention that both tiers share. Registers go by their x86-64 encoding.
//!
//! - No register survives a call, except the two pinned ones. There is no frame pointer.
//! - A frame is the `frame_bytes` below its return address, an odd multiple of 8, so that the stack pointer is a
//!   multiple of 16 at every call.
//! - Arguments fill [`INTEGER_ARGUMENTS`] and the first [`FLOAT_ARGUMENTS`] vector registers; the rest lie in 8-byte
//!   slots at the bottom of the caller's frame. A callee copies them before its first safepoint.
//! - An `int` or a reference in a general register has its upper 32 bits clear. In a stack slot they are undefined.
//! - The result is in `rax` or `xmm0`, already narrowed to the declared type and widened to `int`.
//! - A call through a cell, a vtable or a selector slot has in [`CALLEE`] the id of the method that the site resolved
//!   to, or its selector, so that one stub serves every cell that is not yet filled. Compiled code ignores it.
//! - A method that calls others, or whose frame exceeds [`UNCHECKED_FRAME_BYTES`], first compares the stack pointer
//!   (less its frame, if it exceeds that size) with the thread's limit, and jumps to
//!   [`Routine::Enter`](crate::Routine::Enter) if it is below.

use crate::Kind;

pub const RAX: u8 = 0;
pub const STACK_POINTER: u8 = 4;
/// Holds the engine's base: see [`layout`](crate::layout).
pub const BASE: u8 = 14;
pub const THREAD: u8 = 15;
pub const CALLEE: u8 = RAX;
/// `r10` and `r11`, free at calls and at method entry.
pub const CALL_SCRATCH: [u8; 2] = [10, 11];

/// `rdi`, `rsi`, `rdx`, `rcx`, `r8`, `r9`, `rbx`, `rbp`: C's registers and two more.
pub const INTEGER_ARGUMENTS: [u8; 8] = [7, 6, 2, 1, 8, 9, 3, 5];
pub const FLOAT_ARGUMENTS: u8 = 8;

/// The stack limit leaves room for two frames of this size, besides what the runtime needs.
pub const UNCHECKED_FRAME_BYTES: u32 = 4096;
/// Optimized code whose deoptimization may take more stack than this checks for that much, as if it were its frame.
pub const UNCHECKED_DEOPTIMIZATION_BYTES: u32 = 16 << 10;

/// `cmp byte [r15 + THROWN], 0`. A call that is followed by this instruction *listens*: an exception may come back by
/// an ordinary return, in the thread's first argument slot and its result slot, with
/// [`THROWN`](crate::layout::thread::THROWN) set. That needs no tables and keeps the processor's return predictor in
/// step. The site must still be described as any other, since the unwinder may come first.
pub const LISTENER: [u8; 8] = [0x41, 0x80, 0xbf, crate::layout::thread::THROWN as u8, 0, 0, 0, 0];

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    General(u8),
    Vector(u8),
    /// Bytes above the stack pointer of the frame.
    Stack(u32),
}

/// Hands out the places where a caller puts its arguments, in their order.
#[derive(Default)]
pub struct Places {
    integers: usize,
    floats: u8,
    slots: u32,
}

impl Places {
    #[inline(always)]
    pub fn take(&mut self, kind: Kind) -> Location {
        if kind.is_floating() && self.floats < FLOAT_ARGUMENTS {
            self.floats += 1;
            Location::Vector(self.floats - 1)
        } else if !kind.is_floating() && self.integers < INTEGER_ARGUMENTS.len() {
            self.integers += 1;
            Location::General(INTEGER_ARGUMENTS[self.integers - 1])
        } else {
            self.slots += 1;
            Location::Stack(8 * (self.slots - 1))
        }
    }
}

/// Where the caller puts each argument, the receiver being the first.
pub fn arguments(kinds: impl IntoIterator<Item = Kind>) -> impl Iterator<Item = (Kind, Location)> {
    let mut places = Places::default();
    kinds.into_iter().map(move |kind| (kind, places.take(kind)))
}

/// The frame that holds `slots` 8-byte slots and keeps the stack aligned.
pub const fn frame_bytes(slots: u32) -> u32 {
    8 * (slots | 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_register_class_overflows_to_the_stack_on_its_own() {
        let kinds = [Kind::Int; 9].into_iter().chain([Kind::Double; 9]);
        let locations: Vec<_> = arguments(kinds).map(|(_, location)| location).collect();
        assert_eq!(locations[7..10], [Location::General(5), Location::Stack(0), Location::Vector(0)]);
        assert_eq!(locations[17], Location::Stack(8));
    }
}
