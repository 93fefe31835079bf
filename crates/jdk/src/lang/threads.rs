//! `java.lang.Thread` on operating system threads: starting, attaching and ending.
//!
//! A live thread's `eetop` field is the key of its record here.

pub mod blockers;
pub mod dump;
pub mod idling;
pub mod scoped_values;
pub mod stack_traces;
pub mod statistics;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_runtime::{Env, Global, Object, RawReference, Result, Stop, Throw, Value, Waker};

use self::statistics::{Periods, ThreadCounts};
use crate::io::interruption::take_signal;
use crate::support::mirrors::CLASS_LOADER;
use crate::support::objects::unsupported;
use crate::support::objects::{NULL, Objects};

pub const THREAD: &str = "java/lang/Thread";
const GROUP: &str = "java/lang/ThreadGroup";

// The values of `threadStatus`, which are JVMTI's thread states.
pub const RUNNABLE: i32 = 0x005;
const BLOCKED: i32 = 0x401;
const TERMINATED: i32 = 0x002;
const SLEEPING: i32 = 0x0e1;
const IN_OBJECT_WAIT: i32 = 0x191;
const IN_OBJECT_WAIT_TIMED: i32 = 0x1a1;
const PARKED: i32 = 0x291;
const PARKED_TIMED: i32 = 0x2a1;

#[derive(Default)]
pub struct Threads {
    live: Mutex<FxHashMap<i64, Arc<Record>>>,
    last_key: AtomicI64,
    main_group: OnceLock<Global>,
    /// From JDK 21 on the library counts thread ids here, by address.
    next_id: Box<AtomicI64>,
    /// Who waits for the threads that keep a program alive.
    joiner: Mutex<Option<Waker>>,
    /// Each thread that was started after boot holds a clone while it lives.
    census: Arc<()>,
    counts: Mutex<ThreadCounts>,
    /// Whether the periods in which threads block and wait are timed, besides being counted.
    times_contention: AtomicBool,
}

struct Record {
    object: Global,
    keeps_alive: bool,
    /// The host started it, not `Thread.start`.
    is_attached: bool,
    is_virtual: bool,
    running: OnceLock<Running>,
    permit: AtomicBool,
    nudged: AtomicBool,
    blocked: Periods,
    waited: Periods,
}

/// What is known of a thread once it runs.
struct Running {
    /// The runtime's id for it.
    id: u64,
    native_id: i32,
    waker: Waker,
}

impl Record {
    fn set_running(&self, env: &Env) {
        _ = self.running.set(Running { id: env.id(), native_id: env.get_native_id(), waker: env.waker() });
    }
}

natives! {
    "java/lang/Thread" {
        Free "currentThread currentCarrierThread" [env] -> Option<RawReference> =>
            env.thread_object(), else |env, _| Ok(current(env)?.into());
        Free "start0" => start;
        Free "yield yield0" (env) => env.blocking(std::thread::yield_now);
        Free "isAlive" (env, this: Object) => record(env, this)?.is_some();
        Free "holdsLock" (env, object: Object) => env.holds_lock(object);
        Free "getThreads" (env) => {
            let records: Vec<_> = env.library().get_state::<Threads>().live.lock().values().cloned().collect();
            env.array(THREAD, records, |record| Ok(env.local(&record.object)))?
        };
        Free "getNextThreadIdOffset" (env) => env.library().get_state::<Threads>().next_id.as_ptr() as i64;
        Free "setNativeName" => set_native_name;
        Free "setPriority0 clearInterruptEvent" () => ();
        Free "stop0 suspend0 resume0" () => Err::<(), _>(unsupported("stopping or suspending a thread"))?;
    }
}

fn record(env: &Env, thread: Object) -> Result<Option<Arc<Record>>> {
    let key = env.read(thread, THREAD, "eetop")?.long();
    Ok(env.library().get_state::<Threads>().live.lock().get(&key).cloned())
}

fn register(env: &Env, thread: Object, keeps_alive: bool, is_attached: bool) -> Result<Arc<Record>> {
    let threads = env.library().get_state::<Threads>();
    let key = threads.last_key.fetch_add(1, SeqCst) + 1;
    let (running, permit, nudged, blocked, waited) = Default::default();
    let (object, is_virtual) = (env.global(thread), env.extends(env.class_of(thread), "java/lang/BaseVirtualThread"));
    let record =
        Arc::new(Record { object, keeps_alive, is_attached, is_virtual, running, permit, nudged, blocked, waited });
    if !is_virtual {
        threads.counts.lock().add_thread();
    }
    threads.live.lock().insert(key, record.clone());
    env.write(thread, THREAD, "eetop", key)?;
    Ok(record)
}

fn unregister(env: &Env, thread: Object) -> Result<()> {
    let threads = env.library().get_state::<Threads>();
    let key = env.read(thread, THREAD, "eetop")?.long();
    env.write(thread, THREAD, "eetop", 0i64)?;
    if threads.live.lock().remove(&key).is_some_and(|record| !record.is_virtual) {
        threads.counts.lock().live -= 1;
    }
    take_signal(env);
    threads.joiner.lock().iter().for_each(Waker::wake);
    Ok(())
}

/// The object and class with a thread's status, priority and stack size, which JDK 21 moved to a holder.
fn details(env: &Env, thread: Object) -> Result<(Object, &'static str)> {
    if env.release() < 21 {
        return Ok((thread, THREAD));
    }
    Ok((env.read(thread, THREAD, "holder")?.object()?, "java/lang/Thread$FieldHolder"))
}

fn read_status(env: &Env, thread: Object) -> Result<i32> {
    details(env, thread).and_then(|(holder, class)| env.read(holder, class, "threadStatus")).map(Value::int)
}

fn write_status(env: &Env, thread: Object, status: i32) -> Result<()> {
    details(env, thread).and_then(|(holder, class)| env.write(holder, class, "threadStatus", status))
}

fn set_status(env: &Env, status: i32) {
    // A thread that is still being constructed has nowhere to keep it.
    _ = env.thread_object().map(|thread| write_status(env, thread, status));
}

/// The calling thread's object. A host thread gets one at first need.
pub fn current(env: &Env) -> Result<Object> {
    if env.thread_object().is_none() {
        // The constructor would start the module system with the thread half made.
        env.boot_library()?;
    }
    env.thread_object().map_or_else(|| attach(env, &format!("host-{}", rustix::thread::gettid())), Ok)
}

/// Whether the calling thread is one of the host's.
pub fn is_host_thread(env: &Env) -> Result<bool> {
    Ok(record(env, current(env)?)?.is_some_and(|record| record.is_attached))
}

/// Names the native thread, if `thread` is the calling one and not the host's.
fn set_native_name(env: &Env, thread: Object, name: String) -> Result<()> {
    if env.same(thread, env.thread_object()) && !is_host_thread(env)? {
        sunda_runtime::set_native_thread_name(&name);
    }
    Ok(())
}

pub fn create_main_thread(env: &Env) -> Result<Object> {
    let system = env.new_object(GROUP, "()V", &[])?.into();
    let name = env.new_string("main")?.into();
    let group = match env.release() {
        ..21 => {
            env.new_object(GROUP, "(Ljava/lang/Void;Ljava/lang/ThreadGroup;Ljava/lang/String;)V", &[NULL, system, name])
        }
        _ => env.new_object(
            GROUP,
            "(Ljava/lang/ThreadGroup;Ljava/lang/String;IZ)V",
            &[system, name, 10.into(), false.into()],
        ),
    };
    let threads = env.library().get_state::<Threads>();
    // The ids below are those that the library gives its first thread itself.
    threads.next_id.store(if env.release() < 25 { 2 } else { 4 }, SeqCst);
    _ = threads.main_group.set(env.global(group?));
    attach(env, "main")
}

/// Boot gives its context class loader to whichever thread runs it, but means the main thread.
pub fn hand_over_context_loader(env: &Env, main: &Global) -> Result<()> {
    let loader = env.read(current(env)?, THREAD, "contextClassLoader")?;
    env.local(main).map_or(Ok(()), |main| env.write(main, THREAD, "contextClassLoader", loader))
}

/// Gives the calling thread a `Thread` in the main group, whose context class loader is the system class loader.
pub fn attach(env: &Env, name: &str) -> Result<Object> {
    attach_to_group(env, Some(name), get_main_group(env).into(), false)
}

/// Gives the calling thread, which is the VM's own, a daemon `Thread` in the system group, unless it has one.
pub fn attach_daemon(env: &Env, name: &str) -> Result<()> {
    if env.thread_object().is_none() {
        env.boot_library()?;
        let system_group = get_main_group(env).map_or(Ok(NULL), |group| env.read(group, GROUP, "parent"))?;
        let (holder, class) = details(env, attach_to_group(env, Some(name), system_group, false)?)?;
        env.write(holder, class, "daemon", true)?;
    }
    Ok(())
}

/// `AttachCurrentThread`. Unless the thread is a daemon, the program does not end before it detaches.
pub fn attach_native(env: &Env, name: Option<&str>, group: Option<Object>, is_daemon: bool) -> Result<()> {
    let thread = attach_to_group(env, name, group.or_else(|| get_main_group(env)).into(), !is_daemon)?;
    details(env, thread).and_then(|(holder, class)| env.write(holder, class, "daemon", is_daemon))
}

fn get_main_group(env: &Env) -> Option<Object> {
    env.local(env.library().get_state::<Threads>().main_group.get()?)
}

/// Without a `name` the library numbers the thread.
fn attach_to_group(env: &Env, name: Option<&str>, group: Value, keeps_alive: bool) -> Result<Object> {
    // The constructor cannot run again if it fails.
    let thread = env.with_reserves(|| construct_current(env, name, group, keeps_alive))?;
    // Until then there is no such loader, and boot sets the field.
    if env.library().boot.modules.is_done() {
        env.write(thread, THREAD, "contextClassLoader", env.read_static(CLASS_LOADER, "scl")?)?;
    }
    Ok(thread)
}

fn construct_current(env: &Env, name: Option<&str>, group: Value, keeps_alive: bool) -> Result<Object> {
    // The constructor asks for the current thread, and inherits from it.
    let thread = env.build(THREAD, &[])?;
    if env.release() < 21 {
        env.write(thread, THREAD, "priority", 5)?;
    }
    env.set_thread_object(thread);
    register(env, thread, keeps_alive, true)?.set_running(env);
    let second_type = if name.is_some() { "String" } else { "Runnable" };
    let constructor = env.method(THREAD, "<init>", &format!("(Ljava/lang/ThreadGroup;Ljava/lang/{second_type};)V"))?;
    env.call(constructor, &[thread.into(), group, env.optional_string(name)?.into()])?;
    write_status(env, thread, RUNNABLE)?;
    Ok(thread)
}

fn start(env: &Env, thread: Object) -> Result<()> {
    let library = env.library();
    let counted = library.is_booted().then(|| library.get_state::<Threads>().census.clone());
    if let Some(most) = library.config.confinement.max_threads
        && Arc::strong_count(&library.get_state::<Threads>().census) - 1 > most
    {
        return Err(Throw::new(
            "java/lang/OutOfMemoryError",
            format!("unable to create native thread: the host allows {most}"),
        ));
    }
    let (holder, class) = details(env, thread)?;
    let record = register(env, thread, !env.read(holder, class, "daemon")?.boolean(), false)?;
    let stack = u64::try_from(env.read(holder, class, "stackSize")?.long()).ok().filter(|&bytes| bytes > 0);
    write_status(env, thread, RUNNABLE)?;
    let name = env.string(env.read(thread, THREAD, "name")?.object()?);
    let body = move |env: &Env| {
        let Some(thread) = env.local(&record.object) else { return };
        env.set_thread_object(thread);
        record.set_running(env);
        let outcome = env.call_method("run", "()V", &[thread.into()]);
        _ = finish(env, thread, outcome.err());
        drop(counted);
    };
    env.runtime().spawn(&name, stack, body).or_else(|error| {
        tracing::warn!(name, %error, "cannot start a thread");
        unregister(env, thread)?;
        write_status(env, thread, 0)?;
        let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
        Err(Throw::new("java/lang/OutOfMemoryError", message))
    })
}

/// Ends the calling thread as Java sees it, and reports the exception that ended it.
pub fn finish(env: &Env, thread: Object, uncaught: Option<Throw>) -> Result<()> {
    if let Some(thrown) = uncaught {
        let dispatch = env.method(THREAD, "dispatchUncaughtException", "(Ljava/lang/Throwable;)V")?;
        if let Err(again) = env.call(dispatch, &[thread.into(), env.exception(thrown)?.into()]) {
            let class = env.runtime().class(env.class_of(env.exception(again)?)).java_name();
            let name = env.string(env.read(thread, THREAD, "name")?.object()?);
            let text = format!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"\n");
            crate::io::standard::report(env, &text);
        }
    }
    _ = env.call(env.method(THREAD, "exit", "()V")?, &[thread.into()]);
    env.lock(thread)?;
    write_status(env, thread, TERMINATED)?;
    unregister(env, thread)?;
    env.notify(thread, true)?;
    // A host thread that calls in again gets a new `Thread`.
    env.clear_thread_object();
    env.unlock(thread)
}

/// Ends the `Thread` of a host thread that is ending. No Java code runs, and none can hold the host up for long.
pub fn detach(env: &Env) -> Result<()> {
    let Some(thread) = env.thread_object() else { return Ok(()) };
    if record(env, thread)?.is_none() {
        return Ok(());
    }
    unregister(env, thread)?;
    write_status(env, thread, TERMINATED)?;
    // Whoever joins the thread from now on finds it dead.
    if !env.is_monitor_in_use(thread) {
        return Ok(());
    }
    let (stop, deadline) = (Stop::default(), Instant::now() + Duration::from_secs(1));
    env.runtime().with_deadline(deadline, &stop, || env.stoppable(&stop, || env.lock(thread)))?;
    env.notify(thread, true).and(env.unlock(thread))
}

/// Waits until only daemon threads and the host's are left.
pub fn join_all(env: &Env) -> Result<()> {
    let threads = env.library().get_state::<Threads>();
    *threads.joiner.lock() = Some(env.waker());
    env.park_until(None, || !threads.live.lock().values().any(|record| record.keeps_alive)).map(drop)
}
