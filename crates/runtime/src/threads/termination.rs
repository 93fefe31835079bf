//! Ending Java code from outside. Each thread unwinds at its next poll, past every handler, to its Rust caller.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::os::linux::Placement;
use crate::{Runtime, Stop};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Termination {
    Timeout,
    Cancelled,
    /// A [`Stop`] dropped frames that may have been changing what all threads share.
    Damaged,
    /// A running frame could not go on, nor even be told so, for want of memory.
    Exhausted,
    /// `System.exit` or `Runtime.halt`, with its status.
    Exit(i32),
    Shutdown,
}

/// How long `shut_down` waits for threads. One that is stuck in a system call keeps the runtime until it returns.
const JOIN_PATIENCE: Duration = Duration::from_millis(500);

/// Whether and why a runtime has been terminated, and the deadlines that could terminate it.
#[derive(Default)]
pub(crate) struct Terminator {
    pub(super) is_terminating: AtomicBool,
    cause: Mutex<Option<Termination>>,
    watchdog: Watchdog,
}

#[derive(Default)]
struct Watchdog {
    alarm: Mutex<Alarm>,
    changed: Condvar,
    observer: OnceLock<Box<dyn Fn(Termination) + Send + Sync>>,
}

#[derive(Default)]
struct Alarm {
    deadline: Option<Instant>,
    /// By time, and by a number that tells equal times apart.
    stops: BTreeMap<(Instant, u64), Stop>,
    last_number: u64,
    /// When the watchdog will next look, if it has a plan to.
    wakes_at: Option<Instant>,
    has_thread: bool,
    is_closed: bool,
}

impl Runtime {
    /// Makes all Java code, running or yet to be called, end with [`Throw::Terminated`](crate::Throw::Terminated).
    /// The first cause stands.
    pub fn terminate(&self, cause: Termination) {
        let mut termination = self.terminator.cause.lock();
        let is_first = termination.is_none();
        termination.get_or_insert(cause);
        drop(termination);
        self.terminator.is_terminating.store(true, SeqCst);
        for thread in self.threads.list_attached() {
            thread.interrupt();
            thread.waker.wake();
        }
        self.terminator.watchdog.observer.get().filter(|_| is_first).into_iter().for_each(|observer| observer(cause));
    }

    /// Has the thread that terminates the runtime call this, once the others have been told. The first one set stays.
    pub fn observe_termination(&self, observer: Box<dyn Fn(Termination) + Send + Sync>) {
        self.terminator.watchdog.observer.get_or_init(|| observer);
    }

    pub fn termination(&self) -> Option<Termination> {
        *self.terminator.cause.lock()
    }

    /// Terminates with [`Termination::Timeout`] at this time. It replaces any earlier deadline.
    pub fn set_deadline(&self, deadline: Option<Instant>) {
        self.terminator.watchdog.alarm.lock().deadline = deadline;
        if deadline.is_some_and(|deadline| !self.look_at(deadline)) {
            self.terminate(Termination::Timeout);
        }
    }

    /// Fires the stop with [`Termination::Timeout`] if `work` is still running at the deadline.
    pub fn with_deadline<R>(&self, deadline: Instant, stop: &Stop, work: impl FnOnce() -> R) -> R {
        let mut alarm = self.terminator.watchdog.alarm.lock();
        alarm.last_number += 1;
        let key = (deadline, alarm.last_number);
        alarm.stops.insert(key, stop.clone());
        drop(alarm);
        if !self.look_at(deadline) {
            stop.fire(Termination::Timeout);
        }
        let result = work();
        self.terminator.watchdog.alarm.lock().stops.remove(&key);
        result
    }

    /// Makes sure that the watchdog is awake by this time. Calls that end in time thus seldom wake it.
    ///
    /// Returns `false` if its thread cannot be started. The caller must then time out at once, not run without a limit.
    fn look_at(&self, time: Instant) -> bool {
        let watchdog = &self.terminator.watchdog;
        let mut alarm = watchdog.alarm.lock();
        alarm.has_thread =
            alarm.has_thread || self.spawn_outside("sunda-watchdog", Some(0), Placement::Anywhere, Self::watch).is_ok();
        if alarm.has_thread && alarm.wakes_at.is_none_or(|planned| time < planned) {
            alarm.wakes_at = Some(time);
            watchdog.changed.notify_one();
        }
        alarm.has_thread
    }

    fn watch(&self) {
        let watchdog = &self.terminator.watchdog;
        let mut alarm = watchdog.alarm.lock();
        while !alarm.is_closed {
            let now = Instant::now();
            while let Some(due) = alarm.stops.first_entry().filter(|entry| entry.key().0 <= now) {
                due.remove().fire(Termination::Timeout);
            }
            if alarm.deadline.take_if(|deadline| *deadline <= now).is_some() {
                MutexGuard::unlocked(&mut alarm, || self.terminate(Termination::Timeout));
                continue;
            }
            let (planned, stop) =
                (alarm.wakes_at.filter(|&time| time > now), alarm.stops.keys().next().map(|key| key.0));
            alarm.wakes_at = [planned, stop, alarm.deadline].into_iter().flatten().min();
            match alarm.wakes_at {
                Some(time) => drop(watchdog.changed.wait_until(&mut alarm, time)),
                None => watchdog.changed.wait(&mut alarm),
            }
        }
    }

    /// Ends the threads that the runtime started, which all hold it alive.
    pub fn shut_down(&self) {
        self.broker.close();
        self.terminate(Termination::Shutdown);
        self.terminator.watchdog.alarm.lock().is_closed = true;
        self.terminator.watchdog.changed.notify_one();
        self.threads.join_spawned(Instant::now() + JOIN_PATIENCE);
        // A host thread keeps its attachment until it attaches again or ends.
        self.threads.list_attached().iter().for_each(|thread| thread.waker.close_event_counter());
    }
}
