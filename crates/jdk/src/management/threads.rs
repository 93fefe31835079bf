//! The counters of `ThreadMXBean`: thread counts, CPU time, allocated bytes and contention.

use rustc_hash::{FxHashMap, FxHashSet};
use sunda_runtime::{Env, Object, Result};

use crate::lang::threads::statistics::{self, LiveThread, get_thread_counts, list_platform_threads};
use crate::lang::threads::{THREAD, current};
use crate::support::objects::Objects;

/// The result for a thread that is not alive.
const NOT_ALIVE: i64 = -1;
/// The id that stands for the current thread, or for all threads in `resetContentionTimes0`.
const DEFAULT_ID: i64 = 0;

// The low bits of the id of a thread's CPU clock in Linux. The others are the complement of the thread's id.
const USER_CLOCK: i32 = 0b101;
const TOTAL_CLOCK: i32 = 0b110;

natives! {
    "sun/management/VMManagementImpl" {
        Free "getTotalThreadCount" (env) => get_thread_counts(env).started as i64;
        Free "getLiveThreadCount" (env) => get_thread_counts(env).live as i32;
        Free "getPeakThreadCount" (env) => get_thread_counts(env).peak as i32;
        Free "getDaemonThreadCount" (env) => {
            let threads = list_platform_threads(env, |_| true)?;
            threads.iter().map(|thread| thread.is_daemon(env).map(i32::from)).sum::<Result<i32>>()?
        };
        Free "isThreadContentionMonitoringEnabled" (env) => statistics::is_timing_contention(env);
        // These measurements cost nothing, so they are always taken. The library keeps the switches that hide them.
        Free "isThreadCpuTimeEnabled isThreadAllocatedMemoryEnabled" () => true;
    }
    "sun/management/ThreadImpl" {
        Free "setThreadCpuTimeEnabled0 setThreadAllocatedMemoryEnabled0" () => ();
        Free "setThreadContentionMonitoringEnabled0" (env, is_enabled: bool) =>
            statistics::set_timing_contention(env, is_enabled);
        Free "resetContentionTimes0" (env, id: i64) =>
            for thread in list_platform_threads(env, |other| id == DEFAULT_ID || id == other)? {
                thread.get_blocked_periods().reset_time();
                thread.get_waited_periods().reset_time();
            };
        Free "resetPeakThreadCount0" (env) => statistics::reset_peak_count(env);
        Free "getThreads" (env) => env.array(THREAD, list_platform_threads(env, |_| true)?, |it| Ok(it.object))?;
        Free "getThreadTotalCpuTime0" (env, id: i64) => get_cpu_nanos(env, id, TOTAL_CLOCK)?;
        Free "getThreadUserCpuTime0" (env, id: i64) => get_cpu_nanos(env, id, USER_CLOCK)?;
        Free "getThreadTotalCpuTime1" (env, ids: Object, results: Object) =>
            env.write_array(results, 0, &list_cpu_nanos(env, &env.array_to_vec(ids), TOTAL_CLOCK)?);
        Free "getThreadUserCpuTime1" (env, ids: Object, results: Object) =>
            env.write_array(results, 0, &list_cpu_nanos(env, &env.array_to_vec(ids), USER_CLOCK)?);
        Free "getThreadAllocatedMemory0" (env, id: i64) => match id {
            DEFAULT_ID => env.get_allocated_bytes() as i64,
            _ => list_allocated_bytes(env, &[id])?[0],
        };
        Free "getThreadAllocatedMemory1" (env, ids: Object, results: Object) =>
            env.write_array(results, 0, &list_allocated_bytes(env, &env.array_to_vec(ids))?);
        Free "getTotalThreadAllocatedMemory" (env) => env.runtime().heap().statistics().allocated_bytes as i64;
    }
}

/// Returns the platform thread with each of `ids`, or `None` where none is alive.
pub fn find_threads(env: &Env, ids: &[i64]) -> Result<Vec<Option<LiveThread>>> {
    // A host thread is listed only once it has a `Thread`.
    current(env)?;
    let selected: FxHashSet<_> = ids.iter().collect();
    let threads = list_platform_threads(env, |id| selected.contains(&id))?;
    let find = |id| threads.binary_search_by_key(id, |thread| thread.java_id).ok();
    Ok(ids.iter().map(|id| find(id).map(|index| threads[index].clone())).collect())
}

/// `None` if the thread has ended.
fn read_cpu_clock(native_id: i32, clock: i32) -> Option<i64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    let status = unsafe { libc::clock_gettime(!native_id << 3 | clock, &mut time) };
    let nanos = (status == 0).then_some(time.tv_sec * 1_000_000_000 + time.tv_nsec)?;
    // User time is sampled at timer ticks, so it can be ahead of the exact total.
    Some(if clock == USER_CLOCK { nanos.min(read_cpu_clock(native_id, TOTAL_CLOCK)?) } else { nanos })
}

fn get_cpu_nanos(env: &Env, id: i64, clock: i32) -> Result<i64> {
    match id {
        DEFAULT_ID => Ok(read_cpu_clock(env.get_native_id(), clock).unwrap_or(NOT_ALIVE)),
        _ => Ok(list_cpu_nanos(env, &[id], clock)?[0]),
    }
}

fn list_cpu_nanos(env: &Env, ids: &[i64], clock: i32) -> Result<Vec<i64>> {
    let read = |thread: LiveThread| thread.get_native_id().map_or(Some(0), |id| read_cpu_clock(id, clock));
    Ok(find_threads(env, ids)?.into_iter().map(|thread| thread.and_then(read).unwrap_or(NOT_ALIVE)).collect())
}

fn list_allocated_bytes(env: &Env, ids: &[i64]) -> Result<Vec<i64>> {
    let threads = find_threads(env, ids)?;
    let runtime_ids: Vec<_> = threads.iter().map(|it| it.as_ref().map(LiveThread::get_runtime_id)).collect();
    let sizes: FxHashMap<_, _> = env.inspect_world(|world| world.list_allocated_bytes().collect());
    let read = |runtime_id: Option<u64>| runtime_id.map_or(Some(0), |id| Some(*sizes.get(&id)? as i64));
    Ok(runtime_ids.into_iter().map(|runtime_id| runtime_id.and_then(read).unwrap_or(NOT_ALIVE)).collect())
}
