//! Reads and writes that may wait without end, as on a pipe or a terminal.
//!
//! HotSpot ends such a system call with a signal. Here the thread waits before the call, in a way that a termination or
//! the library's `NativeThread.signal` can end, and then asks for no more than is sure to be done at once.

use std::io;
use std::sync::mpsc;
use std::time::Instant;

use libc::{F_GETFL, O_NONBLOCK, PIPE_BUF, POLLIN, POLLOUT, S_IFMT, S_IFREG, SYS_fcntl, SYS_write};
use sunda_runtime::{Env, Result, Throw};

use super::descriptor_flags::DescriptorFlags;
use super::interruption::take_signal;
use super::{Descriptor, file_status, standard, system};

pub(super) fn may_wait(env: &Env, file: Descriptor) -> bool {
    let mut flags = file.get_flags(env);
    if !flags.contains(DescriptorFlags::CLASSIFIED)
        && !is_emulated(env, file)
        && let Ok(status) = file_status(env, file)
    {
        flags.set(DescriptorFlags::MAY_WAIT, status.st_mode & S_IFMT != S_IFREG);
        file.set_flags(env, flags | DescriptorFlags::CLASSIFIED, true);
    }
    flags.contains(DescriptorFlags::MAY_WAIT)
}

/// Whether `file` is a standard stream that the host supplies, and not the process's descriptor of that number.
pub fn is_emulated(env: &Env, file: Descriptor) -> bool {
    file.0 <= 2 && standard::of(env).is_some()
}

fn blocks(env: &Env, file: Descriptor) -> bool {
    system(env, SYS_fcntl, [file.0, F_GETFL.into()]).is_ok_and(|flags| flags as i32 & O_NONBLOCK == 0)
}

/// Whether a read would return at once.
pub(super) fn is_readable(env: &Env, file: Descriptor) -> Result<bool> {
    Ok(!may_wait(env, file) || env.park_on_file(file.0 as i32, POLLIN, Some(Instant::now()), || false)? != 0)
}

/// Waits until a read would not, or else gives `false` once the condition holds.
pub(super) fn until_readable(env: &Env, file: Descriptor, condition: impl FnMut() -> bool) -> Result<bool> {
    Ok(is_readable(env, file)? || !blocks(env, file) || env.park_on_file(file.0 as i32, POLLIN, None, condition)? != 0)
}

/// A channel's read. A signal makes it fail as interrupted.
pub(super) fn read(env: &Env, file: Descriptor, call: impl FnOnce() -> io::Result<i64>) -> Result<io::Result<i64>> {
    Ok(if until_readable(env, file, || take_signal(env))? { call() } else { Err(io::ErrorKind::Interrupted.into()) })
}

/// A channel's write of these addresses and lengths, which `call` does if it cannot wait.
pub(super) fn write(
    env: &Env,
    file: Descriptor,
    parts: impl IntoIterator<Item = (i64, i64)>,
    call: impl FnOnce() -> io::Result<i64>,
) -> Result<io::Result<i64>> {
    if may_wait(env, file) && blocks(env, file) { write_in_pieces(env, file, parts) } else { Ok(call()) }
}

fn write_in_pieces(
    env: &Env,
    file: Descriptor,
    parts: impl IntoIterator<Item = (i64, i64)>,
) -> Result<io::Result<i64>> {
    let mut total = 0;
    for (mut address, mut length) in parts {
        while length > 0 {
            let outcome = match env.park_on_file(file.0 as i32, POLLOUT, None, || take_signal(env))? {
                0 => Err(io::ErrorKind::Interrupted.into()),
                _ => system(env, SYS_write, [file.0, address, length.min(PIPE_BUF as i64)]),
            };
            let Ok(count) = outcome else { return Ok(if total > 0 { Ok(total) } else { outcome }) };
            (address, length, total) = (address + count, length - count, total + count);
        }
    }
    Ok(Ok(total))
}

/// Runs `work`, which blocks in a way that cannot be interrupted, on a thread of its own. A termination ends the
/// caller's wait, and leaves that thread to finish by itself.
pub fn run_on_worker_thread<T: Send + 'static>(env: &Env, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let ((sender, receiver), waker) = (mpsc::channel(), env.waker());
    let worker = std::thread::Builder::new().name("sunda-blocking".into()).spawn(move || {
        _ = sender.send(work());
        waker.wake();
    });
    let worker = worker
        .map_err(|error| Throw::new("java/lang/OutOfMemoryError", format!("cannot start a native thread: {error}")))?;
    let mut output = None;
    env.park_until(None, || {
        output = receiver.try_recv().ok();
        output.is_some()
    })?;
    _ = env.blocking(|| worker.join());
    Ok(output.expect("the wait has no deadline"))
}
