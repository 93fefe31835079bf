//! What is known about each open descriptor. Every read and write asks, so the table takes no lock.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU16, Ordering};

use sunda_runtime::Env;

use super::{Descriptor, Resources};
use crate::support::objects::Objects;

const FIRST_SEGMENT_LENGTH: usize = 64;
/// Enough for each non-negative `i32`.
const SEGMENT_COUNT: usize = 26;

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub struct DescriptorFlags: u16 {
        /// `MAY_WAIT` has been determined.
        const CLASSIFIED = 1;
        /// It is not a regular file, so a read or write may wait without end.
        const MAY_WAIT = 1 << 1;
        const SOCKET = 1 << 2;
        /// Other processes may use the socket, so it must not be given timeouts or be shut down.
        const SHARED = 1 << 3;
        const NONBLOCKING = 1 << 4;
        const HAS_RECEIVE_TIMEOUT = 1 << 5;
        const HAS_SEND_TIMEOUT = 1 << 6;
        /// The library has closed the socket, and waits for blocked threads before it releases the descriptor.
        const CLOSING = 1 << 7;
        /// `SO_LINGER` is positive, so `close` may block.
        const LINGERS = 1 << 8;

        const NEW_SOCKET = Self::CLASSIFIED.bits() | Self::MAY_WAIT.bits() | Self::SOCKET.bits();
    }
}

impl DescriptorFlags {
    pub fn is_private_socket(self) -> bool {
        self.contains(Self::SOCKET) && !self.contains(Self::SHARED)
    }
}

/// An array by descriptor, in segments that double in length and never move.
#[derive(Default)]
pub(super) struct FlagTable([OnceLock<Box<[AtomicU16]>>; SEGMENT_COUNT]);

impl FlagTable {
    /// Returns `None` for a negative `file`.
    fn get_entry(&self, file: i64) -> Option<&AtomicU16> {
        let index = usize::try_from(file).ok()? + FIRST_SEGMENT_LENGTH;
        let length = 1 << index.ilog2();
        let segment = &self.0[(index.ilog2() - FIRST_SEGMENT_LENGTH.ilog2()) as usize];
        Some(&segment.get_or_init(|| (0..length).map(|_| AtomicU16::new(0)).collect())[index - length])
    }

    pub fn get(&self, file: i64) -> DescriptorFlags {
        DescriptorFlags::from_bits_retain(self.get_entry(file).map_or(0, |entry| entry.load(Ordering::Acquire)))
    }

    pub fn clear(&self, file: i64) {
        self.get_entry(file).inspect(|entry| entry.store(0, Ordering::Release));
    }
}

impl Descriptor {
    pub fn get_flags(self, env: &Env) -> DescriptorFlags {
        env.library().get_state::<Resources>().holdings.flags.get(self.0)
    }

    /// Inserts or removes `flags`, and keeps the others.
    pub fn set_flags(self, env: &Env, flags: DescriptorFlags, is_set: bool) {
        match env.library().get_state::<Resources>().holdings.flags.get_entry(self.0) {
            Some(entry) if is_set => _ = entry.fetch_or(flags.bits(), Ordering::AcqRel),
            Some(entry) => _ = entry.fetch_and(!flags.bits(), Ordering::AcqRel),
            None => {}
        }
    }

    pub fn replace_flags(self, env: &Env, flags: DescriptorFlags) {
        self.set_flags(env, !flags, false);
        self.set_flags(env, flags, true);
    }
}
