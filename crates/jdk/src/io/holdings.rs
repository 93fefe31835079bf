//! The descriptors, mappings and native memory that Java code holds. What is left is freed with the engine.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_runtime::Env;

use super::Resources;
use super::descriptor_flags::{DescriptorFlags, FlagTable};
use super::quota::{Reservation, ResourceKind, reserve};
use crate::support::objects::Objects;

/// What a block of native memory costs beyond its size: the allocator's header, and its entry in [`Holdings`].
const BLOCK_OVERHEAD_BYTES: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Holding {
    Descriptor(i64),
    /// Address and length.
    Mapping(i64, i64),
    Memory(i64),
}

/// A holding is removed before it is given up, as the system may hand its number out again at once.
#[derive(Default)]
pub(super) struct Holdings {
    held: Mutex<FxHashMap<Holding, Reservation>>,
    pub flags: FlagTable,
}

impl Holdings {
    pub fn add(&self, holding: Holding, reservation: Reservation) {
        self.held.lock().insert(holding, reservation);
    }

    pub fn remove(&self, holding: Holding) -> Option<Reservation> {
        if let Holding::Descriptor(file) = holding {
            self.flags.clear(file);
        }
        self.held.lock().remove(&holding)
    }
}

impl Drop for Holdings {
    fn drop(&mut self) {
        for (holding, _) in self.held.get_mut().drain() {
            if let Holding::Descriptor(file) = holding
                && self.flags.get(file).contains(DescriptorFlags::LINGERS)
            {
                super::socket_waiting::disable_lingering(file);
            }
            // SAFETY: each belongs to Java code, which has not given it up and will never run again.
            unsafe {
                match holding {
                    Holding::Descriptor(file) => _ = libc::close(file as i32),
                    Holding::Mapping(address, length) => _ = libc::munmap(address as *mut _, length as usize),
                    Holding::Memory(address) => libc::free(address as *mut _),
                }
            }
        }
    }
}

/// Resizes the block at `address`, or allocates one if that is zero. Returns zero, with the old block intact, if the
/// system or the engine's limit denies the memory. It is a safepoint.
///
/// # Safety
/// `address` is zero, or a block that this function returned and that has not been freed.
pub unsafe fn reallocate_memory(env: &Env, address: i64, bytes: u64) -> i64 {
    let holdings = &env.library().get_state::<Resources>().holdings;
    let Some(reservation) = reserve(env, ResourceKind::NativeBytes, bytes.saturating_add(BLOCK_OVERHEAD_BYTES)) else {
        return 0;
    };
    let old_reservation = holdings.remove(Holding::Memory(address));
    // SAFETY: the caller vouches for `address`.
    let new_address = unsafe { libc::realloc(address as *mut _, bytes.max(1) as usize) } as i64;
    if new_address != 0 {
        holdings.add(Holding::Memory(new_address), reservation);
    } else if let Some(old_reservation) = old_reservation {
        holdings.add(Holding::Memory(address), old_reservation);
    }
    new_address
}

/// # Safety
/// `address` is a block that [`reallocate_memory`] returned, and nothing uses it afterwards.
pub unsafe fn free_memory(env: &Env, address: i64) {
    let _reservation = env.library().get_state::<Resources>().holdings.remove(Holding::Memory(address));
    // SAFETY: the caller vouches for `address`.
    unsafe { libc::free(address as *mut _) };
}
