//! The live platform threads, and what is counted for each: how often and how long it has blocked and waited.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};

use sunda_runtime::{Env, Object, Result};

use super::{BLOCKED, RUNNABLE, Record, THREAD, Threads, details, record, write_status};
use crate::lang::language::nano_time;
use crate::support::objects::Objects;

/// Virtual threads are not counted.
#[derive(Clone, Copy, Default)]
pub struct ThreadCounts {
    pub live: u64,
    pub peak: u64,
    pub started: u64,
}

impl ThreadCounts {
    pub(super) fn add_thread(&mut self) {
        *self = Self { live: self.live + 1, peak: self.peak.max(self.live + 1), started: self.started + 1 };
    }
}

/// The periods that a thread has spent in one state.
#[derive(Default)]
pub struct Periods {
    count: AtomicU64,
    ended_nanos: AtomicI64,
    /// The [`nano_time`] at which the current period began, `UNTIMED`, or zero if there is none.
    start: AtomicI64,
}

const UNTIMED: i64 = -1;

impl Periods {
    /// Does nothing during a period.
    pub(super) fn begin(&self, env: &Env) {
        if self.start.load(Relaxed) == 0 {
            self.start.store(if is_timing_contention(env) { nano_time() } else { UNTIMED }, Relaxed);
            self.count.fetch_add(1, Relaxed);
        }
    }

    pub(super) fn end(&self) {
        if self.start.load(Relaxed) > 0 {
            self.ended_nanos.store(self.get_nanos(), Relaxed);
        }
        self.start.store(0, Relaxed);
    }

    pub fn get_count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// Includes the current period.
    pub fn get_nanos(&self) -> i64 {
        let start = self.start.load(Relaxed);
        self.ended_nanos.load(Relaxed) + if start > 0 { nano_time() - start } else { 0 }
    }

    pub fn reset_time(&self) {
        self.ended_nanos.store(0, Relaxed);
        _ = self.start.try_update(Relaxed, Relaxed, |start| (start != 0).then(nano_time));
    }
}

pub fn is_timing_contention(env: &Env) -> bool {
    env.library().get_state::<Threads>().times_contention.load(Relaxed)
}

pub fn set_timing_contention(env: &Env, is_enabled: bool) {
    env.library().get_state::<Threads>().times_contention.store(is_enabled, Relaxed);
}

/// Records that `thread` starts or stops waiting to enter a monitor.
pub fn set_blocked(env: &Env, thread: Object, is_blocked: bool) -> Result<()> {
    if let Some(record) = record(env, thread)? {
        record.waited.end();
        if is_blocked { record.blocked.begin(env) } else { record.blocked.end() }
    }
    write_status(env, thread, if is_blocked { BLOCKED } else { RUNNABLE })
}

pub fn get_thread_counts(env: &Env) -> ThreadCounts {
    *env.library().get_state::<Threads>().counts.lock()
}

pub fn reset_peak_count(env: &Env) {
    let counts = &mut *env.library().get_state::<Threads>().counts.lock();
    counts.peak = counts.live;
}

#[derive(Clone)]
pub struct LiveThread {
    pub object: Object,
    /// The result of `Thread.getId`.
    pub java_id: i64,
    record: Arc<Record>,
}

impl LiveThread {
    /// `None` if `thread` is not alive.
    pub fn find(env: &Env, thread: Object) -> Result<Option<Self>> {
        let java_id = env.read(thread, THREAD, "tid")?.long();
        Ok(record(env, thread)?.map(|record| Self { object: thread, java_id, record }))
    }

    /// Its [id in the runtime](Env::id). `None` until it begins to run.
    pub fn get_runtime_id(&self) -> Option<u64> {
        self.record.running.get().map(|running| running.id)
    }

    /// The kernel's id for it. `None` until it begins to run.
    pub fn get_native_id(&self) -> Option<i32> {
        self.record.running.get().map(|running| running.native_id)
    }

    pub fn get_blocked_periods(&self) -> &Periods {
        &self.record.blocked
    }

    pub fn get_waited_periods(&self) -> &Periods {
        &self.record.waited
    }

    pub fn is_daemon(&self, env: &Env) -> Result<bool> {
        let (holder, class) = details(env, self.object)?;
        Ok(env.read(holder, class, "daemon")?.boolean())
    }
}

/// Returns the live platform threads whose `java_id` `is_selected`, in ascending order of it.
pub fn list_platform_threads(env: &Env, is_selected: impl Fn(i64) -> bool) -> Result<Vec<LiveThread>> {
    let records: Vec<_> = env.library().get_state::<Threads>().live.lock().values().cloned().collect();
    let id_field = env.field(THREAD, "tid")?;
    let with_objects = records.into_iter().filter(|record| !record.is_virtual).filter_map(|record| {
        let object = env.local(&record.object)?;
        Some(LiveThread { object, java_id: env.get(object, id_field).long(), record })
    });
    // A thread that is being attached has no status until its constructor has returned.
    let has_status = |thread: &LiveThread| super::read_status(env, thread.object).is_ok_and(|status| status != 0);
    let mut threads: Vec<_> = with_objects.filter(|it| is_selected(it.java_id) && has_status(it)).collect();
    threads.sort_by_key(|thread| thread.java_id);
    Ok(threads)
}
