//! The inflated monitors. An object's mark word says `INFLATED` exactly while it has one.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use parking_lot::Mutex;
use sunda_heap::Visitor;
use sunda_meta::layout::object::{INFLATED, LOCK_MASK, LOCKED};

use crate::{Result, Throw, Waker};

const SHARDS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Nobody,
    Anonymous,
    Thread(u64),
}

/// A thread in one of a monitor's queues.
pub(super) struct Waiter {
    pub id: u64,
    pub waker: Waker,
    /// A reference to its `Thread`, or null.
    pub thread_object: u32,
}

pub(super) struct Monitor {
    pub object: u32,
    pub owner: Owner,
    pub entries: usize,
    pub entering: VecDeque<Waiter>,
    pub waiting: VecDeque<Waiter>,
}

#[derive(Default)]
pub(crate) struct MonitorTable([Mutex<Vec<Monitor>>; SHARDS]);

impl MonitorTable {
    /// Inflates the monitor of the object with this identity `hash` and `mark` word, changes it, and deflates it if that
    /// leaves it idle.
    pub(super) fn update<R>(
        &self,
        reference: u32,
        hash: i32,
        mark: &AtomicU32,
        change: impl FnOnce(&mut Monitor) -> R,
    ) -> R {
        let mut shard = self.0[hash as usize % SHARDS].lock();
        let state = mark.update(AcqRel, Acquire, |mark| mark & !LOCK_MASK | INFLATED) & LOCK_MASK;
        if state != INFLATED {
            let owner = if state == LOCKED { Owner::Anonymous } else { Owner::Nobody };
            shard.push(Monitor {
                object: reference,
                owner,
                entries: 0,
                entering: VecDeque::new(),
                waiting: VecDeque::new(),
            });
        }
        let index = shard.iter().position(|it| it.object == reference).expect("an inflated monitor is in the table");
        let monitor = &mut shard[index];
        let result = change(monitor);
        if monitor.owner == Owner::Nobody && monitor.entering.is_empty() && monitor.waiting.is_empty() {
            shard.swap_remove(index);
            mark.fetch_and(!LOCK_MASK, Release);
        }
        result
    }

    /// The objects whose inflated monitors `thread` owns.
    pub(super) fn list_owned(&self, thread: u64) -> Vec<u32> {
        let mut owned = Vec::new();
        for shard in &self.0 {
            owned.extend(shard.lock().iter().filter(|it| it.owner == Owner::Thread(thread)).map(|it| it.object));
        }
        owned
    }

    /// The object whose monitor `thread` is queued on, and whether it is entering rather than waiting.
    pub fn find_awaited(&self, thread: u64) -> Option<(u32, bool)> {
        let is_in = |queue: &VecDeque<Waiter>| queue.iter().any(|waiter| waiter.id == thread);
        self.0.iter().find_map(|shard| {
            let shard = shard.lock();
            let monitor = shard.iter().find(|monitor| is_in(&monitor.entering) || is_in(&monitor.waiting))?;
            Some((monitor.object, is_in(&monitor.entering)))
        })
    }

    /// The thread that owns the inflated monitor of `object`, unless it is anonymous.
    pub fn find_owner(&self, object: u32) -> Option<u64> {
        match self.0.iter().find_map(|shard| Some(shard.lock().iter().find(|it| it.object == object)?.owner))? {
            Owner::Thread(thread) => Some(thread),
            Owner::Nobody | Owner::Anonymous => None,
        }
    }

    pub fn visit(&self, visitor: &mut Visitor<'_>) {
        for shard in &self.0 {
            for monitor in shard.lock().iter_mut() {
                visitor.reference(&mut monitor.object);
                let waiters = monitor.entering.iter_mut().chain(&mut monitor.waiting);
                waiters.for_each(|waiter| visitor.reference(&mut waiter.thread_object));
            }
        }
    }
}

impl Monitor {
    /// Gives `thread` the monitor `entries` more times, or else queues what `create_waiter` returns. Tells which.
    pub fn try_enter(&mut self, thread: u64, entries: usize, create_waiter: impl FnOnce() -> Waiter) -> bool {
        let is_free = self.owner == Owner::Nobody || self.owner == Owner::Thread(thread);
        if is_free {
            self.dequeue(thread);
            self.owner = Owner::Thread(thread);
            self.entries += entries;
        } else if !self.entering.iter().any(|waiter| waiter.id == thread) {
            self.dequeue(thread);
            self.entering.push_back(create_waiter());
        }
        is_free
    }

    pub fn exit(&mut self, thread: u64) -> Result<()> {
        self.require_owner(thread)?;
        self.entries -= 1;
        if self.entries == 0 {
            self.release();
        }
        Ok(())
    }

    pub fn release(&mut self) {
        (self.owner, self.entries) = (Owner::Nobody, 0);
        self.entering.front().iter().for_each(|waiter| waiter.waker.wake());
    }

    pub fn dequeue(&mut self, thread: u64) {
        self.entering.retain(|waiter| waiter.id != thread);
        self.waiting.retain(|waiter| waiter.id != thread);
    }

    /// For a thread that will not enter after all. It may have been woken in the next one's place.
    pub fn abandon(&mut self, thread: u64) {
        self.dequeue(thread);
        if self.owner == Owner::Nobody {
            self.release();
        }
    }

    pub fn require_owner(&self, thread: u64) -> Result<()> {
        match self.owner == Owner::Thread(thread) {
            true => Ok(()),
            false => Err(Throw::new("java/lang/IllegalMonitorStateException", "current thread is not owner")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OBJECT: u32 = 100;

    fn enter(table: &MonitorTable, mark: &AtomicU32, thread: u64) -> bool {
        let create_waiter = || Waiter { id: thread, waker: Waker::default(), thread_object: 0 };
        table.update(OBJECT, 1, mark, |monitor| monitor.try_enter(thread, 1, create_waiter))
    }

    #[test]
    fn a_monitor_passes_to_a_queued_thread_and_deflates_when_idle() {
        let (table, mark) = (MonitorTable::default(), AtomicU32::new(0));
        let exit = |thread| table.update(OBJECT, 1, &mark, |monitor| monitor.exit(thread)).is_ok();
        assert_eq!([1, 1, 2].map(|thread| enter(&table, &mark, thread)), [true, true, false]);
        assert_eq!((table.list_owned(1), table.find_awaited(2)), (vec![OBJECT], Some((OBJECT, true))));
        assert_eq!([2, 1, 1, 1].map(exit), [false, true, true, false]);
        assert_eq!(mark.load(Acquire), INFLATED);
        assert!(enter(&table, &mark, 2) && exit(2));
        assert_eq!((mark.load(Acquire), table.find_awaited(2)), (0, None));
    }

    #[test]
    fn a_thin_lock_keeps_its_anonymous_owner() {
        let (table, mark) = (MonitorTable::default(), AtomicU32::new(LOCKED));
        assert!(!enter(&table, &mark, 2));
        table.update(OBJECT, 1, &mark, |monitor| monitor.abandon(2));
        assert_eq!(mark.load(Acquire), INFLATED);
        assert!(table.update(OBJECT, 1, &mark, |monitor| monitor.owner == Owner::Anonymous));
    }
}
