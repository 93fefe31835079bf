//! One stop of the world: which collections run, in what order, and how the heap is sized afterwards.

use std::time::Instant;

use crate::allocation::{Placement, Request};
use crate::compact::compact;
use crate::heap::{Heap, State};
use crate::object::bytes_of;
use crate::roots::Roots;
use crate::scavenge::scavenge;
use crate::usage::CollectionRecord;
use crate::verify::{Corruption, verify};

/// What a collection is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Do as little as lets this allocation succeed. As a last resort, that clears soft references.
    Room(Request),
    /// Collect the nursery, and the rest only if it is due.
    Young,
    /// Collect everything, to find the classes that can be unloaded.
    Unload,
    /// Collect everything, as `System.gc` asks, and shrink the nursery to suit what is left.
    Full,
    /// Like `Full`, and clear soft references too.
    Exhaustive,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Collection {
    /// The allocation of [`Goal::Room`] cannot succeed: throw `OutOfMemoryError`. The heap stays usable.
    pub out_of_memory: bool,
    /// The whole heap was collected.
    pub is_full: bool,
    /// The `Reference` objects whose referents were cleared or await their finalizers, at their new places, for the pending list.
    pub cleared: Vec<u32>,
    /// The [mortal](Heap::make_mortal) mirrors that died, for the runtime to [free](Heap::free_mirror).
    pub dead_mirrors: Vec<u32>,
    /// The young and full collections that ran, in order.
    pub records: Vec<CollectionRecord>,
}

impl Heap {
    /// Collects. It fails only under [`Options::check`](crate::Options::check), and the heap is then beyond use.
    ///
    /// # Safety
    /// No other thread touches the heap during the call. `roots` shows every reference held outside the heap and
    /// every allocation buffer, and does not call the heap. A request's class word names a complete record.
    pub unsafe fn collect(&self, roots: &mut dyn Roots, goal: Goal) -> Result<Collection, Corruption> {
        let state = &mut *self.state.lock();
        let (start, earlier_full_collections) = (Instant::now(), state.statistics.full_collections);
        let (cleared, dead_mirrors, records) = Default::default();
        let mut collector = Collector { heap: self, state, roots, goal, cleared, dead_mirrors, records };
        self.reservation.use_huge_pages();
        collector.check()?;
        let out_of_memory = !collector.run();
        collector.check()?;
        let Collector { cleared, dead_mirrors, records, .. } = collector;
        state.statistics.longest_pause = state.statistics.longest_pause.max(start.elapsed());
        let is_full = state.statistics.full_collections > earlier_full_collections;
        Ok(Collection { out_of_memory, is_full, cleared, dead_mirrors, records })
    }
}

/// Exists only inside [`Heap::collect`], whose caller vouches for the roots, the request and the stopped threads.
struct Collector<'a> {
    heap: &'a Heap,
    state: &'a mut State,
    roots: &'a mut dyn Roots,
    goal: Goal,
    cleared: Vec<u32>,
    dead_mirrors: Vec<u32>,
    records: Vec<CollectionRecord>,
}

impl Collector<'_> {
    /// Returns whether the goal was met.
    fn run(&mut self) -> bool {
        if matches!(self.goal, Goal::Room(_) | Goal::Young) {
            self.record(false, Self::collect_young);
            if self.state.tenured_bytes() <= self.state.policy.full_threshold && self.resize() {
                return true;
            }
        }
        let kept_soft_references = self.record(true, |this| this.collect_fully(this.goal == Goal::Exhaustive));
        if self.resize() || !matches!(self.goal, Goal::Room(_)) {
            return true;
        }
        kept_soft_references && {
            self.record(true, |this| this.collect_fully(true));
            self.resize()
        }
    }

    /// Runs `collect`, which is one collection, and adds it to the history.
    fn record<R>(&mut self, is_full: bool, collect: impl FnOnce(&mut Self) -> R) -> R {
        let (start, before) = (Instant::now(), self.heap.measure_spaces(self.state));
        let result = collect(self);
        let (statistics, after) = (&self.state.statistics, self.heap.measure_spaces(self.state));
        let ordinal = if is_full { statistics.full_collections } else { statistics.young_collections };
        let record = CollectionRecord { is_full, ordinal, goal: self.goal, start, end: Instant::now(), before, after };
        let index = statistics.young_collections + statistics.full_collections - 1;
        tracing::trace!(target: "sunda::gc::pause", "GC({index}) {record}");
        self.state.history.add(record);
        self.records.push(record);
        result
    }

    fn check(&mut self) -> Result<(), Corruption> {
        // SAFETY: see the type.
        if self.heap.check { unsafe { verify(self.heap, self.state, self.roots) } } else { Ok(()) }
    }

    fn collect_young(&mut self) {
        let start = Instant::now();
        // SAFETY: see the type.
        let survival = unsafe { scavenge(self.heap, self.state, self.roots, &mut self.cleared) };
        let State { policy, statistics, .. } = self.state;
        policy.after_young(&survival, bytes_of(self.heap.reservation.eden.len() as u64));
        statistics.young_collections += 1;
        statistics.copied_bytes += survival.copied_bytes;
        statistics.promoted_bytes += survival.promoted_bytes;
        let time = start.elapsed();
        statistics.young_time += time;
        let (eden, copied, promoted) = (survival.eden_bytes, survival.copied_bytes, survival.promoted_bytes);
        tracing::debug!(target: "sunda::gc", eden, copied, promoted, ?time, "young collection");
    }

    /// Returns whether a soft reference still has its referent.
    fn collect_fully(&mut self, clear_soft: bool) -> bool {
        let (start, before) = (Instant::now(), self.state.used_bytes());
        // SAFETY: see the type.
        let kept_soft = unsafe {
            compact(self.heap, self.state, self.roots, clear_soft, &mut self.cleared, &mut self.dead_mirrors)
        };
        let live = self.state.tenured_bytes();
        let wanted = match self.placement() {
            Some(Placement::Fixed(bytes)) if self.heap.limit.admits(live + bytes) => bytes,
            _ => 0,
        };
        if matches!(self.goal, Goal::Full | Goal::Exhaustive) {
            self.state.policy.shrink_eden(live);
            self.state.pending_slots = Vec::new();
        }
        let State { policy, statistics, old, fixed, .. } = self.state;
        policy.after_full(live + wanted, self.heap.limit.bytes());
        let headroom = policy.full_threshold.saturating_sub(live);
        old.trim(&self.heap.reservation, headroom, fixed.range().start);
        fixed.trim(&self.heap.reservation, headroom, old.top);
        statistics.full_collections += 1;
        let time = start.elapsed();
        statistics.full_time += time;
        tracing::info!(target: "sunda::gc", before, live, clear_soft, ?time, "full collection");
        kept_soft
    }

    fn placement(&self) -> Option<Placement> {
        let Goal::Room(request) = self.goal else { return None };
        // SAFETY: see the type.
        Some(unsafe { self.heap.place(self.state, request) })
    }

    /// Gives the empty eden the size that the policy wants and the limit allows. Returns whether the goal is met.
    fn resize(&mut self) -> bool {
        let placement = self.placement();
        let (in_eden, in_fixed) = match placement {
            Some(Placement::Eden(bytes)) => (bytes, 0),
            Some(Placement::Fixed(bytes)) => (0, bytes),
            None => (0, 0),
        };
        let (used, limit) = (self.state.used_bytes(), self.heap.limit.bytes());
        // A request that can never fit must not starve those that follow it.
        let free = limit.checked_sub(used + in_fixed).unwrap_or(limit.saturating_sub(used));
        let eden_bytes = self.state.policy.eden_bytes.max(in_eden).min(free).min(self.state.promotable_bytes());
        self.state.nursery.resize(&self.heap.reservation, eden_bytes);
        placement.is_none_or(|placement| self.heap.has_room(self.state, placement))
    }
}
