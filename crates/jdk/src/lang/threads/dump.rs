//! The thread dump that `SIGQUIT` prints, in HotSpot's format, with the deadlocks among monitors and locks.
//!
//! It runs no Java code and allocates no object, so it works before boot and with a full heap.

use std::fmt::Write;

use sunda_meta::MetadataProvider;
use sunda_runtime::{Env, Object, Result};

use super::blockers::{StoppedThread, WaitEdge, find_deadlocks, find_owned_synchronizers};
use super::{BLOCKED, IN_OBJECT_WAIT, IN_OBJECT_WAIT_TIMED, PARKED, PARKED_TIMED, SLEEPING, THREAD, details};
use crate::lang::backtrace::describe_source;
use crate::support::objects::Objects;

/// Writes the dump to the engine's standard output.
pub fn print_thread_dump(env: &Env) -> Result<()> {
    crate::io::standard::print(env, &format_thread_dump(env, false))
}

/// With `lists_synchronizers`, each thread is followed by the ownable synchronizers that it holds.
pub fn format_thread_dump(env: &Env, lists_synchronizers: bool) -> String {
    let mut text =
        format!("{}\nFull thread dump Sunda 64-Bit VM ({}):\n", format_local_time(), env!("CARGO_PKG_VERSION"));
    env.inspect_world(|world| {
        let snapshots = world.take_snapshots(|_| true, usize::MAX);
        // The compilers' threads have neither.
        let of_java = snapshots.into_iter().filter(|it| it.object.is_some() || !it.frames.is_empty());
        let threads: Vec<_> = of_java.map(|snapshot| StoppedThread::read(env, snapshot)).collect();
        let synchronizers = lists_synchronizers.then(|| find_owned_synchronizers(env, world, &threads));
        for (index, thread) in threads.iter().enumerate() {
            write_thread(env, thread, &mut text);
            synchronizers.iter().for_each(|owned| write_synchronizers(env, &owned[index], &mut text));
        }
        write_deadlocks(env, &threads, &mut text);
    });
    text + "\n"
}

fn format_local_time() -> String {
    let mut buffer = [0u8; 32];
    // SAFETY: zeros are a valid `tm`, and `strftime` writes no more than the buffer's size.
    let length = unsafe {
        let mut time = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut time);
        libc::strftime(buffer.as_mut_ptr().cast(), buffer.len(), c"%F %T".as_ptr(), &time)
    };
    String::from_utf8_lossy(&buffer[..length]).into_owned()
}

/// Returns the thread's name, and a text with its id, whether it is a daemon, and its priority.
fn describe_thread(env: &Env, thread: &StoppedThread) -> (String, String) {
    let read_fields = |thread| -> Result<_> {
        let (holder, class) = details(env, thread)?;
        let attributes = format!(
            " #{}{} prio={}",
            env.read(thread, THREAD, "tid")?.long(),
            if env.read(holder, class, "daemon")?.boolean() { " daemon" } else { "" },
            env.read(holder, class, "priority")?.int()
        );
        Ok((env.string(env.read(thread, THREAD, "name")?.object()?), attributes))
    };
    // A host thread has no `Thread` until it needs one, and an incomplete one while it is being attached.
    thread.snapshot.object.and_then(|thread| read_fields(thread).ok()).unwrap_or_else(|| {
        let native_id = thread.snapshot.native_id;
        (if env.library().is_booted() { format!("host-{native_id}") } else { "main".into() }, String::new())
    })
}

fn describe_object(env: &Env, object: Object) -> String {
    format!("<{:#018x}> (a {})", env.address(object).addr(), env.runtime().class(env.class_of(object)).java_name())
}

fn write_thread(env: &Env, thread: &StoppedThread, text: &mut String) {
    let (snapshot, (name, attributes)) = (&thread.snapshot, describe_thread(env, thread));
    let (activity, state) = match thread.status {
        BLOCKED => ("waiting for monitor entry", "BLOCKED (on object monitor)"),
        SLEEPING => ("waiting on condition", "TIMED_WAITING (sleeping)"),
        IN_OBJECT_WAIT => ("in Object.wait()", "WAITING (on object monitor)"),
        IN_OBJECT_WAIT_TIMED => ("in Object.wait()", "TIMED_WAITING (on object monitor)"),
        PARKED => ("waiting on condition", "WAITING (parking)"),
        PARKED_TIMED => ("waiting on condition", "TIMED_WAITING (parking)"),
        _ => ("runnable", "RUNNABLE"),
    };
    _ = writeln!(text, "\n\"{name}\"{attributes} tid={:#018x} nid={} {activity}", snapshot.id, snapshot.native_id);
    _ = writeln!(text, "   java.lang.Thread.State: {state}");
    let awaited = [
        ("waiting to lock", snapshot.contended_monitor),
        ("waiting on", snapshot.awaited_monitor),
        ("parking to wait for ", thread.park_blocker),
    ];
    let write_monitors = |depth, text: &mut String| {
        for monitor in snapshot.held_monitors.iter().filter(|monitor| monitor.depth == depth) {
            _ = writeln!(text, "\t- locked {}", describe_object(env, monitor.object));
        }
    };
    for (depth, &frame) in snapshot.frames.iter().enumerate() {
        let (module, source) = describe_source(env, frame);
        _ = writeln!(text, "\tat {}({module}{source})", env.runtime().method_name(frame.method));
        for (verb, object) in awaited.iter().filter_map(|&(verb, object)| Some((verb, object.filter(|_| depth == 0)?)))
        {
            _ = writeln!(text, "\t- {verb} {}", describe_object(env, object));
        }
        write_monitors(Some(depth), text);
    }
    write_monitors(None, text);
}

fn write_synchronizers(env: &Env, synchronizers: &[Object], text: &mut String) {
    text.push_str("\n   Locked ownable synchronizers:\n");
    synchronizers.iter().for_each(|&lock| _ = writeln!(text, "\t- {}", describe_object(env, lock)));
    if synchronizers.is_empty() {
        text.push_str("\t- None\n");
    }
}

fn write_deadlocks(env: &Env, threads: &[StoppedThread], text: &mut String) {
    let deadlocks = find_deadlocks(env, threads, true);
    for cycle in &deadlocks {
        text.push_str("\nFound one Java-level deadlock:\n=============================\n");
        for &WaitEdge { waiter, lock, owner } in cycle {
            let [waiter, owner] = [waiter, owner].map(|index| describe_thread(env, &threads[index]).0);
            let lock = describe_object(env, lock);
            _ = writeln!(text, "\"{waiter}\":\n  waiting to lock {lock},\n  which is held by \"{owner}\"");
        }
    }
    if let count @ 1.. = deadlocks.len() {
        _ = writeln!(text, "\nFound {count} deadlock{}.", if count == 1 { "" } else { "s" });
    }
}
