//! Sleeping, waiting and parking, and the interrupts and permits that end them.
//!
//! The interrupt status is the library's own field. A record's `nudged` flag only tells a sleeper to look at it again.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use sunda_runtime::{Env, Object, Result, Throw};

use super::{IN_OBJECT_WAIT, IN_OBJECT_WAIT_TIMED, PARKED, PARKED_TIMED, RUNNABLE, SLEEPING};
use super::{Record, THREAD, current, record, set_status};
use crate::support::objects::{Objects, illegal_argument};

natives! {
    "java/lang/Thread" {
        Free "sleep" (env, millis: i64) => sleep(env, duration(millis, Duration::from_millis)?)?;
        Free "sleep0 sleepNanos0" (env, nanos: i64) => sleep(env, duration(nanos, Duration::from_nanos)?)?;
        Free "interrupt0" (env, this: Object) => signal(env, this, |record| &record.nudged)?;
    }
    "java/lang/Object" { Free "wait wait0" => wait; }
    "jdk/internal/misc/Unsafe" {
        Free "park" => park;
        Free "unpark" (env, _: (), thread: Option<Object>) =>
            thread.map_or(Ok(()), |thread| signal(env, thread, |record| &record.permit))?;
    }
}

fn own_record(env: &Env) -> Result<Arc<Record>> {
    record(env, current(env)?)?.ok_or(Throw::Terminated)
}

fn signal(env: &Env, thread: Object, flag: fn(&Record) -> &AtomicBool) -> Result<()> {
    if let Some(record) = record(env, thread)?
        && !flag(&record).swap(true, SeqCst)
    {
        record.running.get().into_iter().for_each(|running| running.waker.wake());
    }
    Ok(())
}

/// Whether the calling thread is interrupted. A later interrupt sets the record's flag.
fn is_interrupted(env: &Env, record: &Record) -> Result<bool> {
    record.nudged.swap(false, SeqCst);
    Ok(env.read(current(env)?, THREAD, "interrupted")?.boolean())
}

fn throw_if_interrupted(env: &Env, record: &Record, message: Option<&str>) -> Result<()> {
    const EXCEPTION: &str = "java/lang/InterruptedException";
    if !is_interrupted(env, record)? {
        return Ok(());
    }
    env.write(current(env)?, THREAD, "interrupted", false)?;
    Err(message.map_or(Throw::bare(EXCEPTION), |message| Throw::new(EXCEPTION, message)))
}

fn idle<T>(env: &Env, record: &Record, status: i32, wait: impl FnOnce() -> T) -> T {
    set_status(env, status);
    record.waited.begin(env);
    let outcome = wait();
    record.waited.end();
    // A notification makes the thread block until it has the monitor again.
    record.blocked.end();
    set_status(env, RUNNABLE);
    outcome
}

fn duration(amount: i64, unit: fn(u64) -> Duration) -> Result<Duration> {
    amount.try_into().map(unit).map_err(|_| illegal_argument("timeout value is negative"))
}

fn sleep(env: &Env, time: Duration) -> Result<()> {
    let (record, deadline) = (own_record(env)?, Instant::now().checked_add(time));
    if time.is_zero() {
        env.blocking(std::thread::yield_now);
    }
    loop {
        throw_if_interrupted(env, &record, Some("sleep interrupted"))?;
        if !idle(env, &record, SLEEPING, || env.park_until(deadline, || record.nudged.load(SeqCst)))? {
            return Ok(());
        }
    }
}

fn wait(env: &Env, object: Object, millis: i64) -> Result<()> {
    let (record, timeout) = (own_record(env)?, (millis > 0).then_some(duration(millis, Duration::from_millis)?));
    if env.holds_lock(object) {
        throw_if_interrupted(env, &record, None)?;
    }
    let status = if millis > 0 { IN_OBJECT_WAIT_TIMED } else { IN_OBJECT_WAIT };
    let notified = idle(env, &record, status, || env.wait(object, timeout, &|| record.nudged.load(SeqCst)))?;
    // Throwing now would lose the notification.
    if notified { Ok(()) } else { throw_if_interrupted(env, &record, None) }
}

fn park(env: &Env, _: (), absolute: bool, time: i64) -> Result<()> {
    let record = own_record(env)?;
    if record.permit.swap(false, SeqCst) || is_interrupted(env, &record)? || time < 0 {
        return Ok(());
    }
    let timeout = match absolute {
        true => Some(
            Duration::from_millis(time as u64)
                .saturating_sub(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()),
        ),
        false => (time > 0).then(|| Duration::from_nanos(time as u64)),
    };
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    idle(env, &record, if timeout.is_some() { PARKED_TIMED } else { PARKED }, || {
        env.park_until(deadline, || record.permit.load(SeqCst) || record.nudged.load(SeqCst))
    })?;
    record.permit.swap(false, SeqCst);
    Ok(())
}
