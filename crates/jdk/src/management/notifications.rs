//! The notifications of collections and of memory thresholds, and the output that `setVerbose` turns on.
//!
//! A collection only queues its record. A daemon thread, which starts with the first listener or threshold, compares
//! usage with the thresholds and calls the listeners. It polls while a usage threshold is set, so allocation checks none.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sunda_heap::{CollectionRecord, Usage};
use sunda_runtime::{Class, Env, Result, Throw, Waker};

use super::collectors;
use super::pools::{Manager, POOL_CLASS, POOLS, Pool, USAGE_CLASS};
use crate::io::standard::print;
use crate::lang::threads;
use crate::support::objects::Objects;

const THREAD_NAME: &str = "Notification Thread";
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// While a listener does not return, the oldest records beyond this number are dropped.
const MAX_QUEUED_RECORDS: usize = 4096;
const MAX_QUEUED_OUTPUT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Notifier {
    state: Mutex<State>,
    prints_classes: AtomicBool,
}

#[derive(Default)]
struct State {
    has_thread: bool,
    waker: Option<Waker>,
    /// A setting has changed since the thread last read them.
    is_changed: bool,
    settings: Settings,
    records: VecDeque<CollectionRecord>,
    /// Lines for standard output.
    output: String,
}

#[derive(Clone, Copy, Default)]
struct Settings {
    /// Indexed by `is_full`.
    has_listeners: [bool; 2],
    /// The argument of the latest `setVerbose` for classes, and for collections.
    is_verbose_class: Option<bool>,
    is_verbose_gc: Option<bool>,
    /// In bytes, for each of [`POOLS`]. Zero disables a threshold.
    usage_thresholds: [u64; POOLS.len()],
    collection_thresholds: [u64; POOLS.len()],
}

natives! {
    "sun/management/VMManagementImpl" {
        Free "getVerboseClass" (env) => get_settings(env).is_verbose_class.unwrap_or_else(is_host_logging_classes);
        Free "getVerboseGC" (env) => get_settings(env).is_verbose_gc.unwrap_or_else(is_host_logging_collections);
    }
    "sun/management/ClassLoadingImpl" {
        Free "setVerboseClass" (env, is_enabled: bool) => {
            update_settings(env, |it| it.is_verbose_class = Some(is_enabled))?;
            let prints_classes = is_enabled && !is_host_logging_classes();
            env.library().get_state::<Notifier>().prints_classes.store(prints_classes, Ordering::Relaxed)
        };
    }
    "sun/management/MemoryImpl" {
        Free "setVerboseGC" (env, _: (), is_enabled: bool) => update_settings(env, |it| it.is_verbose_gc = Some(is_enabled))?;
    }
    "com/sun/management/internal/GarbageCollectorExtImpl" {
        Free "setNotificationEnabled" (env, _: (), collector: Manager, is_enabled: bool) =>
            update_settings(env, |it| it.has_listeners[usize::from(collectors::is_full(collector))] = is_enabled)?;
    }
    "sun/management/MemoryPoolImpl" {
        Free "setUsageThreshold0" (env, pool: Pool, _: (), bytes: i64) =>
            update_settings(env, |it| it.usage_thresholds[pool.get_index()] = bytes as u64)?;
        Free "setCollectionThreshold0" (env, pool: Pool, _: (), bytes: i64) =>
            update_settings(env, |it| it.collection_thresholds[pool.get_index()] = bytes as u64)?;
        // The thread reads the sensors from the pool's fields.
        Free "setPoolUsageSensor setPoolCollectionSensor" () => ();
    }
}

impl Notifier {
    pub fn add_collection(&self, record: &CollectionRecord) {
        let state = &mut *self.state.lock();
        if state.has_thread {
            if state.records.len() == MAX_QUEUED_RECORDS {
                state.records.pop_front();
            }
            state.records.push_back(*record);
            if state.settings.is_verbose_gc == Some(true) && !is_host_logging_collections() {
                state.add_line(format_args!("[gc] {record}"));
            }
            state.waker.iter().for_each(Waker::wake);
        }
    }

    pub fn add_class(&self, class: &Class) {
        if self.prints_classes.load(Ordering::Relaxed) && class.file().is_some() {
            self.state.lock().add_line(format_args!("[class,load] {}", class.java_name()));
        }
    }
}

impl State {
    fn add_line(&mut self, line: std::fmt::Arguments<'_>) {
        if self.output.len() < MAX_QUEUED_OUTPUT_BYTES {
            self.output += &format!("{line}\n");
            self.waker.iter().for_each(Waker::wake);
        }
    }
}

fn is_host_logging_classes() -> bool {
    tracing::enabled!(target: "sunda::class::load", tracing::Level::TRACE)
}

fn is_host_logging_collections() -> bool {
    tracing::enabled!(target: "sunda::gc::pause", tracing::Level::TRACE)
}

fn get_settings(env: &Env) -> Settings {
    env.library().get_state::<Notifier>().state.lock().settings
}

fn update_settings(env: &Env, update: impl FnOnce(&mut Settings)) -> Result<()> {
    let state = &mut *env.library().get_state::<Notifier>().state.lock();
    if !state.has_thread {
        env.runtime().spawn(THREAD_NAME, None, |env| _ = deliver_notifications(env)).map_err(|error| {
            Throw::new("java/lang/OutOfMemoryError", format!("unable to create the notification thread: {error}"))
        })?;
        state.has_thread = true;
    }
    update(&mut state.settings);
    state.is_changed = true;
    state.waker.iter().for_each(Waker::wake);
    Ok(())
}

/// Returns when the engine ends.
fn deliver_notifications(env: &Env) -> Result<()> {
    let Notifier { state, .. } = env.library().get_state();
    state.lock().waker = Some(env.waker());
    loop {
        let (settings, record, output) = {
            let state = &mut *state.lock();
            state.is_changed = false;
            (state.settings, state.records.pop_front(), std::mem::take(&mut state.output))
        };
        // No safepoint has come since the queue was read, so the sensors see each usage in chronological order.
        let snapshots = record.map_or_else(|| vec![env.runtime().heap().get_usage()], |it| vec![it.before, it.after]);
        if !output.is_empty() {
            env.scope(|| _ = print(env, &output));
        }
        // An exception, from a listener or from a full heap, loses only these notifications.
        env.scope(|| _ = check_usage(env, &settings, &snapshots, record.as_ref()));
        let is_polling = settings.usage_thresholds.iter().any(|&bytes| bytes > 0);
        env.poll()?;
        env.park_until(is_polling.then(|| Instant::now() + POLL_INTERVAL), || {
            let state = state.lock();
            state.is_changed || !state.output.is_empty() || !state.records.is_empty()
        })?;
    }
}

fn check_usage(
    env: &Env,
    settings: &Settings,
    snapshots: &[[Usage; 3]],
    record: Option<&CollectionRecord>,
) -> Result<()> {
    threads::attach_daemon(env, THREAD_NAME)?;
    for (index, (pool, _)) in POOLS.into_iter().enumerate() {
        for spaces in snapshots {
            let usage = pool.select_usage(env, spaces);
            update_sensor(env, pool, Sensor::Usage, usage, settings.usage_thresholds[index])?;
        }
        if let Some(record) = record.filter(|it| Manager::Collector { is_full: it.is_full }.manages(pool)) {
            let usage = pool.select_usage(env, &record.after);
            update_sensor(env, pool, Sensor::Collection, usage, settings.collection_thresholds[index])?;
        }
    }
    let observed = record.filter(|record| settings.has_listeners[usize::from(record.is_full)]);
    observed.map_or(Ok(()), |record| collectors::send_notification(env, record))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sensor {
    /// It triggers when usage crosses the threshold upward.
    Usage,
    /// It triggers after each collection that leaves usage at the threshold or above.
    Collection,
}

fn update_sensor(env: &Env, pool: Pool, kind: Sensor, usage: Usage, threshold_bytes: u64) -> Result<()> {
    let field = if kind == Sensor::Usage { "usageSensor" } else { "gcSensor" };
    let sensor = env.read(pool.get_bean(env)?, POOL_CLASS, field)?;
    let is_on = env.read(sensor.object()?, "sun/management/Sensor", "on")?.boolean();
    let is_exceeded = threshold_bytes > 0 && usage.used_bytes >= threshold_bytes;
    if is_exceeded && (!is_on || kind == Sensor::Collection) {
        let arguments = [sensor, 1.into(), pool.create_usage(env, usage)?.into()];
        env.call_method("trigger", &format!("(IL{USAGE_CLASS};)V"), &arguments)?;
    } else if is_on && !is_exceeded {
        env.call_method("clear", "()V", &[sensor])?;
    }
    Ok(())
}
