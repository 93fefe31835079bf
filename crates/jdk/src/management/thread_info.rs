//! `ThreadInfo`, deadlock detection, and the snapshots behind JDK 25's `HotSpotDiagnosticMXBean.dumpThreads`.
//!
//! All that one call reports is read at one safepoint. The Java objects are created after it.

use rustc_hash::{FxHashMap, FxHashSet};
use sunda_runtime::{Env, HeldMonitor, Object, Result, StackFrame, Value};

use super::threads::find_threads;
use crate::lang::backtrace::ELEMENT;
use crate::lang::threads::blockers::{StoppedThread, find_deadlocks, find_owned_synchronizers};
use crate::lang::threads::stack_traces::create_elements;
use crate::lang::threads::statistics::{LiveThread, Periods, is_timing_contention, list_platform_threads};
use crate::lang::threads::{RUNNABLE, THREAD, current};
use crate::support::annotations::is_hidden;
use crate::support::objects::{OBJECT, Objects};

const INFO_CLASS: &str = "java/lang/management/ThreadInfo";
const SNAPSHOT_CLASS: &str = "jdk/internal/vm/ThreadSnapshot";
const SNAPSHOT_LOCK_CLASS: &str = "jdk/internal/vm/ThreadSnapshot$ThreadLock";
/// The bit of a status for a thread that is running a native method.
const IN_NATIVE: i32 = 0x40_0000;

natives! {
    "sun/management/ThreadImpl" {
        Free "getThreadInfo1" (env, ids: Object, max_depth: i32, results: Object) => {
            let threads = find_threads(env, &env.array_to_vec(ids))?;
            let infos = create_infos(env, threads, Request { max_depth, has_monitors: false, has_synchronizers: false })?;
            env.array_copy(infos, 0, results, 0, env.array_length(infos) as i32)?
        };
        Free "dumpThreads0" => dump_threads;
        Free "findMonitorDeadlockedThreads0" (env) => find_deadlocked_threads(env, false)?;
        Free "findDeadlockedThreads0" (env) => find_deadlocked_threads(env, true)?;
    }
    "jdk/internal/vm/ThreadSnapshot" {
        Free "create" => create_snapshot;
    }
}

#[derive(Clone, Copy)]
struct Request {
    /// A negative depth selects all frames.
    max_depth: i32,
    has_monitors: bool,
    has_synchronizers: bool,
}

/// What a thread was doing. The default is that of one that has not begun to run.
#[derive(Clone, Default)]
struct Sample {
    status: Option<i32>,
    blocker: Option<Object>,
    blocker_owner: Option<Object>,
    /// The ordinal of a `ThreadSnapshot.BlockerLockType`.
    blocker_kind: i32,
    frames: Vec<StackFrame>,
    monitors: Vec<HeldMonitor>,
    synchronizers: Vec<Object>,
    /// The count and the milliseconds of its blocked periods, then of its waits.
    contention: [i64; 4],
}

/// Returns a sample for each of `threads` that is still alive.
fn take_samples(env: &Env, threads: &[Option<LiveThread>], request: Request) -> Vec<Option<Sample>> {
    env.inspect_world(|world| {
        let ids: FxHashSet<_> = threads.iter().flatten().filter_map(LiveThread::get_runtime_id).collect();
        let snapshots =
            world.take_snapshots(|id| ids.contains(&id), request.max_depth.try_into().unwrap_or(usize::MAX));
        let stopped: Vec<_> = snapshots.into_iter().map(|snapshot| StoppedThread::read(env, snapshot)).collect();
        let synchronizers = request.has_synchronizers.then(|| find_owned_synchronizers(env, world, &stopped));
        let indices: FxHashMap<_, _> = stopped.iter().map(|thread| thread.snapshot.id).zip(0..).collect();
        let take_sample = |thread: &LiveThread| {
            LiveThread::find(env, thread.object).ok()??;
            let contention = read_contention(env, thread);
            let Some(id) = thread.get_runtime_id() else { return Some(Sample { contention, ..Sample::default() }) };
            let index: usize = *indices.get(&id)?;
            let (thread, snapshot) = (&stopped[index], &stopped[index].snapshot);
            let blockers = [thread.park_blocker, snapshot.contended_monitor, snapshot.awaited_monitor];
            let is_in_native = thread.status == RUNNABLE
                && id != env.id()
                && snapshot.frames.first().is_some_and(|frame| frame.bci.is_none());
            Some(Sample {
                status: Some(thread.status | if is_in_native { IN_NATIVE } else { 0 }),
                blocker: thread.get_blocker(),
                blocker_owner: thread.get_blocker_owner(),
                blocker_kind: blockers.iter().position(Option::is_some).unwrap_or(0) as i32,
                frames: snapshot.frames.clone(),
                monitors: if request.has_monitors { snapshot.held_monitors.clone() } else { Vec::new() },
                synchronizers: synchronizers.as_ref().map(|owned| owned[index].clone()).unwrap_or_default(),
                contention,
            })
        };
        threads.iter().map(|thread| take_sample(thread.as_ref()?)).collect()
    })
}

fn read_contention(env: &Env, thread: &LiveThread) -> [i64; 4] {
    let get_millis = |periods: &Periods| if is_timing_contention(env) { periods.get_nanos() / 1_000_000 } else { -1 };
    let (blocked, waited) = (thread.get_blocked_periods(), thread.get_waited_periods());
    [blocked.get_count() as i64, get_millis(blocked), waited.get_count() as i64, get_millis(waited)]
}

/// Returns a `ThreadInfo[]` with null for each thread that is not alive.
fn create_infos(env: &Env, threads: Vec<Option<LiveThread>>, request: Request) -> Result<Object> {
    let samples = take_samples(env, &threads, request);
    env.array(INFO_CLASS, threads.into_iter().zip(samples), |(thread, sample)| {
        thread.zip(sample).map(|(thread, sample)| create_info(env, thread.object, sample)).transpose()
    })
}

fn create_info(env: &Env, thread: Object, sample: Sample) -> Result<Object> {
    let depths: Vec<_> = sample.monitors.iter().map(|it| it.depth.map_or(-1, |depth| depth as i32)).collect();
    let status = sample.status.unwrap_or(RUNNABLE);
    let state: [Value; _] = [thread.into(), status.into(), sample.blocker.into(), sample.blocker_owner.into()];
    let arrays = [
        create_elements(env, sample.frames)?,
        env.array(OBJECT, sample.monitors, |monitor| Ok(monitor.object))?,
        env.new_array_of(&depths)?,
        env.array(OBJECT, sample.synchronizers, Ok)?,
    ];
    let descriptor = format!("(L{THREAD};IL{OBJECT};L{THREAD};JJJJ[L{ELEMENT};[L{OBJECT};[I[L{OBJECT};)V");
    let arguments = [state, sample.contention.map(Value::from), arrays.map(Value::from)];
    env.new_object(INFO_CLASS, &descriptor, arguments.as_flattened())
}

/// Null for `ids` selects all threads.
fn dump_threads(
    env: &Env,
    ids: Option<Object>,
    has_monitors: bool,
    has_synchronizers: bool,
    max_depth: i32,
) -> Result<Object> {
    let request = Request { max_depth, has_monitors, has_synchronizers };
    if let Some(ids) = ids {
        return create_infos(env, find_threads(env, &env.array_to_vec(ids))?, request);
    }
    current(env)?;
    let infos = create_infos(env, list_platform_threads(env, |_| true)?.into_iter().map(Some).collect(), request)?;
    env.array(INFO_CLASS, env.elements(Some(infos)).into_iter().filter_map(Value::reference), Ok)
}

/// Returns a `Thread[]`, or `None` if there is no deadlock.
fn find_deadlocked_threads(env: &Env, includes_synchronizers: bool) -> Result<Option<Object>> {
    let deadlocked: Vec<_> = env.inspect_world(|world| {
        let snapshots = world.take_snapshots(|_| true, 0);
        let threads: Vec<_> = snapshots.into_iter().map(|snapshot| StoppedThread::read(env, snapshot)).collect();
        let edges = find_deadlocks(env, &threads, includes_synchronizers).into_iter().flatten();
        edges.filter_map(|edge| threads[edge.waiter].snapshot.object).collect()
    });
    (!deadlocked.is_empty()).then(|| env.array(THREAD, deadlocked, Ok)).transpose()
}

/// Returns a `ThreadSnapshot`, or `None` if `thread` is not alive. It omits hidden frames, and the monitors of no frame.
fn create_snapshot(env: &Env, thread: Object) -> Result<Option<Object>> {
    let request = Request { max_depth: -1, has_monitors: true, has_synchronizers: false };
    let Some(sample) = take_samples(env, &[LiveThread::find(env, thread)?], request).remove(0) else { return Ok(None) };
    let is_visible = |frame: &StackFrame| !is_hidden(env.runtime(), frame.method);
    let in_frames = sample.monitors.iter().filter_map(|monitor| Some((monitor.object, monitor.depth?)));
    let locks = env.array(SNAPSHOT_LOCK_CLASS, in_frames, |(object, depth)| {
        let visible_depth = sample.frames[..depth].iter().copied().filter(is_visible).count() as i32;
        env.build(SNAPSHOT_LOCK_CLASS, &[("depth", visible_depth.into()), ("obj", object.into())])
    })?;
    let elements = create_elements(env, sample.frames.iter().copied().filter(is_visible))?;
    let elements = env.call_static(ELEMENT, "of", &format!("([L{ELEMENT};)[L{ELEMENT};"), &[elements.into()])?;
    let fields = [
        ("name", env.read(thread, THREAD, "name")?),
        ("threadStatus", sample.status.unwrap_or(RUNNABLE).into()),
        ("stackTrace", elements),
        ("locks", locks.into()),
        ("blockerTypeOrdinal", sample.blocker_kind.into()),
        ("blockerObject", sample.blocker.into()),
    ];
    let snapshot = env.build(SNAPSHOT_CLASS, &fields)?;
    // The first updates of JDK 25 lack this field.
    if let Some(field) = env.classes().find_field(env.class_of(snapshot), "parkBlockerOwner") {
        env.set(snapshot, field, sample.blocker_owner);
    }
    Ok(Some(snapshot))
}
