//! Monitors. An uncontended lock is a bit in the header and an entry on its owner's lock stack.
//!
//! Contention, `wait` and a full lock stack *inflate* it into a side table, keyed by identity hash so that collections
//! leave the table's shape alone. A contender cannot tell whose lock stack holds the object, so it leaves the owner
//! anonymous, and the owner claims the monitor when its own unlock fails. An idle monitor deflates at once.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use sunda_meta::layout::object::{INFLATED, LOCK_MASK, LOCKED};
use sunda_meta::layout::thread::LOCK_STACK;

use super::monitor_table::{Monitor, Owner, Waiter};
use crate::{Env, Object, Result, Throw};

/// How often to look whether a held lock has come free, before inflating it.
const SPINS: u32 = 100;

impl Env {
    pub(crate) fn locked_objects(&self) -> &[Cell<u32>] {
        &self.lock_stack[..(self.lock_top.get() as usize - LOCK_STACK as usize) / 4]
    }

    fn set_lock_count(&self, count: usize) {
        self.lock_top.set(LOCK_STACK as u64 + 4 * count as u64);
    }

    /// Takes an object's entries off the lock stack, and counts them.
    fn forget_locks(&self, reference: u32) -> usize {
        let locked = self.locked_objects();
        let mut kept = 0;
        for other in locked.iter().map(Cell::get).filter(|&other| other != reference) {
            locked[kept].set(other);
            kept += 1;
        }
        self.set_lock_count(kept);
        locked.len() - kept
    }

    /// Inflates the object's monitor, changes it, and deflates it if that leaves it idle.
    fn with_monitor<R>(&self, object: Object, change: impl FnOnce(&mut Monitor) -> R) -> R {
        let reference = self.reference(Some(object));
        let hash = self.identity_hash(object);
        self.runtime().monitors.update(reference, hash, self.mark(object), |monitor| {
            if monitor.owner == Owner::Anonymous
                && let entries @ 1.. = self.forget_locks(reference)
            {
                (monitor.owner, monitor.entries) = (Owner::Thread(self.id()), entries);
            }
            change(monitor)
        })
    }

    pub fn lock(&self, object: Object) -> Result<()> {
        let (reference, mark) = (self.reference(Some(object)), self.mark(object));
        let locked = self.locked_objects();
        if let Some(slot) = self.lock_stack.get(locked.len()) {
            let take = |_| {
                std::hint::spin_loop();
                mark.try_update(Acquire, Relaxed, |mark| (mark & LOCK_MASK == 0).then_some(mark | LOCKED))
            };
            let is_recursive = locked.last().is_some_and(|top| top.get() == reference);
            let mut attempts = (0..SPINS).map(take).take_while(|it| !it.is_err_and(|mark| mark & INFLATED != 0));
            if is_recursive || attempts.any(|attempt| attempt.is_ok()) {
                slot.set(reference);
                self.set_lock_count(locked.len() + 1);
                return Ok(());
            }
        }
        self.enter_monitor(object, 1)
    }

    fn create_waiter(&self) -> Waiter {
        Waiter { id: self.id(), waker: self.waker(), thread_object: self.thread_object.get() }
    }

    fn report_blocked(&self, thread: Option<Object>, is_blocked: bool) {
        thread.inspect(|&thread| self.runtime().library.thread_blocked(self, thread, is_blocked));
    }

    fn enter_monitor(&self, object: Object, entries: usize) -> Result<()> {
        let me = self.id();
        let try_to_enter =
            || self.with_monitor(object, |monitor| monitor.try_enter(me, entries, || self.create_waiter()));
        if try_to_enter() {
            return Ok(());
        }
        self.report_blocked(self.thread_object(), true);
        let outcome = self.park_until(None, try_to_enter);
        self.report_blocked(self.thread_object(), false);
        outcome.map(drop).inspect_err(|_| self.with_monitor(object, |monitor| monitor.abandon(me)))
    }

    pub fn unlock(&self, object: Object) -> Result<()> {
        let reference = self.reference(Some(object));
        if let [below @ .., top] = self.locked_objects()
            && top.get() == reference
        {
            let clear = |mark| (mark & LOCK_MASK == LOCKED).then_some(mark & !LOCK_MASK);
            let is_recursive = below.last().is_some_and(|next| next.get() == reference);
            if is_recursive || self.mark(object).try_update(Release, Relaxed, clear).is_ok() {
                self.set_lock_count(below.len());
                return Ok(());
            }
        }
        self.with_monitor(object, |monitor| monitor.exit(self.id()))
    }

    fn holds_thin_lock(&self, object: Object) -> bool {
        self.locked_objects().iter().any(|slot| slot.get() == self.reference(Some(object)))
    }

    fn is_inflated(&self, object: Object) -> bool {
        self.mark(object).load(Acquire) & INFLATED != 0
    }

    /// Whether any thread holds the object's monitor or waits on it. Earlier stores are seen by all who lock it later.
    pub fn is_monitor_in_use(&self, object: Object) -> bool {
        self.mark(object).fetch_or(0, SeqCst) & LOCK_MASK != 0
    }

    pub fn holds_lock(&self, object: Object) -> bool {
        let owns = |monitor: &mut Monitor| monitor.owner == Owner::Thread(self.id());
        self.holds_thin_lock(object) || (self.is_inflated(object) && self.with_monitor(object, owns))
    }

    /// `Object.wait`. Tells whether it was notified; the caller turns an interrupt into its exception.
    pub fn wait(&self, object: Object, timeout: Option<Duration>, interrupted: &dyn Fn() -> bool) -> Result<bool> {
        let me = self.id();
        let entries = self.with_monitor(object, |monitor| {
            monitor.require_owner(me)?;
            let entries = monitor.entries;
            monitor.waiting.push_back(self.create_waiter());
            monitor.release();
            Ok::<_, Throw>(entries)
        })?;
        let is_notified = |monitor: &mut Monitor| !monitor.waiting.iter().any(|waiter| waiter.id == me);
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let outcome = self.park_until(deadline, || interrupted() || self.with_monitor(object, is_notified));
        let notified = self.with_monitor(object, |monitor| {
            let notified = is_notified(monitor);
            if outcome.is_ok() {
                monitor.dequeue(me)
            } else {
                monitor.abandon(me)
            }
            notified
        });
        outcome?;
        self.enter_monitor(object, entries).map(|()| notified)
    }

    pub fn notify(&self, object: Object, all: bool) -> Result<()> {
        if self.holds_thin_lock(object) && !self.is_inflated(object) {
            return Ok(());
        }
        self.with_monitor(object, |monitor| {
            monitor.require_owner(self.id())?;
            let count = if all { monitor.waiting.len() } else { monitor.waiting.len().min(1) };
            for waiter in monitor.waiting.drain(..count) {
                // It is not woken until the monitor is free, so it cannot report this itself.
                self.report_blocked(self.hold_nullable(waiter.thread_object), true);
                monitor.entering.push_back(waiter);
            }
            Ok(())
        })
    }

    /// The objects that this thread has locked.
    pub(crate) fn held_monitors(&self) -> Vec<u32> {
        self.locked_objects().iter().map(Cell::get).chain(self.runtime().monitors.list_owned(self.id())).collect()
    }

    /// Gives up every lock, after termination has skipped the code that would have.
    pub(crate) fn release_monitors(&self) {
        let me = Owner::Thread(self.id());
        for reference in self.held_monitors() {
            self.with_monitor(self.hold(reference), |monitor| (monitor.owner == me).then(|| monitor.release()));
        }
    }
}
