//! The heap as a whole: its spaces behind one lock, and what can be asked of it at any time.

use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;
use sunda_meta::layout::REFERENCE_SHIFT;

use crate::address_space::get_mappable_bytes;
use crate::fixed::FixedSpace;
use crate::mirrors::Mirrors;
use crate::nursery::Nursery;
use crate::object::{Memory, bytes_of, words_of};
use crate::old::OldSpace;
use crate::policy::{Limit, Policy};
use crate::reservation::{Reservation, ReserveError, page_ceiling};
use crate::usage::History;

/// Neither a class word nor, in any but the largest heap, a reference.
const POISON: u8 = 0xfb;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// `-Xmx`. The default is a quarter of the memory of the machine, or of the process's control group.
    pub max_bytes: Option<u64>,
    /// Verify the heap before and after each collection, and overwrite what the collection vacated.
    pub check: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub young_collections: u64,
    pub full_collections: u64,
    pub young_time: Duration,
    pub full_time: Duration,
    pub longest_pause: Duration,
    /// All that was ever handed out, the unused ends of allocation buffers included.
    pub allocated_bytes: u64,
    /// What young collections copied, to a survivor space or to the old generation.
    pub copied_bytes: u64,
    pub promoted_bytes: u64,
    /// What objects, dead or alive, take up now.
    pub used_bytes: u64,
    /// How far `used_bytes` may grow before the heap itself must.
    pub capacity_bytes: u64,
    pub nursery_bytes: u64,
}

/// One engine's address range and the objects in it. Dropping it returns all of its memory.
pub struct Heap {
    pub(crate) reservation: Reservation,
    pub(crate) check: bool,
    pub(crate) limit: Limit,
    mappable_bytes: Option<u64>,
    pub(crate) state: Mutex<State>,
}

pub(crate) struct State {
    pub mirrors: Mirrors,
    pub old: OldSpace,
    pub fixed: FixedSpace,
    pub nursery: Nursery,
    pub policy: Policy,
    /// The counts and times; sizes are filled in on demand.
    pub statistics: Statistics,
    pub history: History,
    /// The scavenger's work list, kept for its capacity.
    pub pending_slots: Vec<usize>,
}

impl State {
    /// What only a full collection can free, and the fixed objects that are still young.
    pub fn tenured_bytes(&self) -> u64 {
        self.mirrors.used_bytes() + self.old.used_bytes() + self.fixed.used_bytes()
    }

    pub fn used_bytes(&self) -> u64 {
        self.tenured_bytes() + self.nursery.used_bytes()
    }

    /// How far down the fixed space may grow, and still leave the old generation addresses for the whole nursery.
    pub fn fixed_floor(&self) -> u32 {
        self.eden_floor() + words_of(self.nursery.eden_bytes()) as u32
    }

    /// The largest eden that the old generation has addresses for.
    pub fn promotable_bytes(&self) -> u64 {
        bytes_of(self.fixed.range().start.saturating_sub(self.eden_floor()).into())
    }

    /// A page keeps the two tenured spaces from sharing a card.
    fn eden_floor(&self) -> u32 {
        self.old.top + self.nursery.survivors.len() as u32 + page_ceiling(1)
    }
}

impl Heap {
    /// Reserves addresses, and touches no page.
    pub fn new(options: Options) -> Result<Self, ReserveError> {
        let mappable_bytes = get_mappable_bytes();
        let limit = Limit::new(options.max_bytes, mappable_bytes);
        let reservation = Reservation::new(limit.upper_bound(), mappable_bytes)?;
        let policy = Policy::new(limit.upper_bound());
        let state = State {
            mirrors: Mirrors::new(reservation.mirror_bytes),
            old: OldSpace::new(&reservation),
            fixed: FixedSpace::new(reservation.tenured.end),
            nursery: Nursery::new(&reservation, policy.eden_bytes),
            policy,
            statistics: Statistics::default(),
            history: History::default(),
            pending_slots: Vec::new(),
        };
        Ok(Self { reservation, check: options.check, limit, mappable_bytes, state: Mutex::new(state) })
    }

    /// How many bytes the process could map before this heap was created. `None` if it has no such limit.
    pub fn get_mappable_bytes(&self) -> Option<u64> {
        self.mappable_bytes
    }

    /// The metadata offset up to which class records and method data may be stored.
    pub fn get_records_end(&self) -> u32 {
        self.reservation.records_end
    }

    /// The value of the base register. The tables below it start as zeros, and can be read and written up to
    /// [the end of the records](Self::get_records_end).
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.reservation.base()
    }

    /// Where an object is, until the next collection.
    #[inline]
    pub fn address(&self, reference: u32) -> *mut u8 {
        self.base().wrapping_add((reference as usize) << REFERENCE_SHIFT)
    }

    /// The size of an object, header and padding included.
    ///
    /// # Safety
    /// `reference` is an object of this heap other than a mirror, and no collection is running.
    #[inline]
    pub unsafe fn object_bytes(&self, reference: u32) -> u64 {
        // SAFETY: the caller vouches for the object.
        bytes_of(unsafe { self.memory().words(reference) })
    }

    /// Whether an object stays at its address for life: a mirror, or a pinned or large object.
    pub fn is_fixed(&self, reference: u32) -> bool {
        reference < self.reservation.tenured.start || self.state.lock().fixed.range().contains(&reference)
    }

    /// `Runtime.maxMemory`.
    pub fn max_bytes(&self) -> u64 {
        self.limit.bytes()
    }

    /// Raises the limit for an allocation that must not fail. Returns `false` once that reserve is used up.
    pub fn extend_limit(&self) -> bool {
        self.limit.extend()
    }

    /// How many collections have ended. A thread that finds it changed since its allocation failed tries again
    /// before it collects.
    pub fn collections(&self) -> u64 {
        let statistics = &self.state.lock().statistics;
        statistics.young_collections + statistics.full_collections
    }

    pub(crate) fn compute_capacity_bytes(&self, state: &State) -> u64 {
        (state.policy.full_threshold + state.nursery.eden_bytes()).min(self.limit.upper_bound()).max(state.used_bytes())
    }

    pub fn statistics(&self) -> Statistics {
        let state = self.state.lock();
        let (used_bytes, nursery_bytes) = (state.used_bytes(), state.nursery.eden_bytes());
        Statistics {
            used_bytes,
            capacity_bytes: self.compute_capacity_bytes(&state),
            nursery_bytes,
            ..state.statistics
        }
    }

    /// Under [`Options::check`], makes a stale reference to these words fail soon.
    ///
    /// # Safety
    /// They hold no object.
    pub(crate) unsafe fn poison(&self, words: Range<u32>) {
        if self.check {
            // SAFETY: the caller vouches for the words.
            unsafe { self.memory().header(words.start).write_bytes(POISON, words.len()) };
        }
    }

    pub(crate) fn memory(&self) -> Memory {
        Memory::new(self.base())
    }
}
