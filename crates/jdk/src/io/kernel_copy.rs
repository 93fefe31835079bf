//! Copying inside the kernel, with `copy_file_range` and `sendfile`.

use std::io;
use std::sync::atomic::{AtomicI32, Ordering};

use libc::*;
use sunda_runtime::{Env, Result};

use super::channels::{INTERRUPTED, counted};
use super::descriptor_flags::DescriptorFlags;
use super::interruption::take_signal;
use super::socket_waiting::{limit_send_wait, write_all};
use super::transfers::RetainedFile;
use super::write_signals::suppress_write_signals;
use super::{Descriptor, OrThrow, system, unix, waiting};

/// The `IOStatus` that makes the library copy through a buffer.
const UNSUPPORTED_CASE: i64 = -6;
/// A termination, an interrupt or a cancellation takes effect between chunks of this size.
const CHUNK_BYTES: i64 = 4 << 20;

natives! {
    "sun/nio/ch/FileChannelImpl" {
        Free "transferTo0" (env, _: (), source: Descriptor, position: i64, count: i64, target: Descriptor) =>
            transfer_to(env, source, position, count, target, false)?;
    }
    "sun/nio/ch/FileDispatcherImpl" {
        Free "transferTo0" => transfer_to;
        Free "transferFrom0" => transfer_from;
    }
}

/// Whether a transfer neither waits without end nor bypasses a stream of the host.
fn is_regular_file(env: &Env, file: Descriptor) -> bool {
    !waiting::is_emulated(env, file) && !waiting::may_wait(env, file)
}

fn is_unsupported(outcome: &io::Result<i64>) -> bool {
    outcome.as_ref().is_err_and(|error| matches!(error.raw_os_error(), Some(EINVAL | ENOSYS | EXDEV | EOPNOTSUPP)))
}

/// Copies up to `count` bytes from `position`, or from the current position of `source`, to that of `target`.
fn copy_chunk(
    env: &Env,
    source: Descriptor,
    mut position: Option<i64>,
    count: i64,
    target: Descriptor,
    is_socket: bool,
) -> io::Result<i64> {
    let position = position.as_mut().map_or(0, |position| &raw mut *position as i64);
    let copy = || {
        let copied = (!is_socket).then(|| system(env, SYS_copy_file_range, [source.0, position, target.0, 0, count]));
        // Some kernels copy nothing from files that report no size, such as those of `/proc`.
        let copied = copied.filter(|outcome| !is_unsupported(outcome) && !matches!(outcome, Ok(0)));
        copied.unwrap_or_else(|| system(env, SYS_sendfile, [target.0, source.0, position, count]))
    };
    suppress_write_signals(env, || is_socket, copy)
}

/// Calls `copy` with the count of bytes copied so far and the size of the next chunk, until it copies less or fails.
fn copy_in_chunks(env: &Env, count: i64, mut copy: impl FnMut(i64, i64) -> Result<io::Result<i64>>) -> Result<i64> {
    let mut total = 0;
    while total < count {
        env.poll()?;
        if take_signal(env) {
            return Ok(if total > 0 { total } else { INTERRUPTED });
        }
        match copy(total, CHUNK_BYTES.min(count - total))? {
            Ok(CHUNK_BYTES) => total += CHUNK_BYTES,
            Ok(copied) => return Ok(total + copied),
            // The caller's next transfer gets the error.
            _ if total > 0 => break,
            outcome if is_unsupported(&outcome) => return Ok(UNSUPPORTED_CASE),
            outcome => return counted(env, outcome, 0),
        }
    }
    Ok(total)
}

fn transfer_to(
    env: &Env,
    source: Descriptor,
    position: i64,
    count: i64,
    target: Descriptor,
    appends: bool,
) -> Result<i64> {
    let flags = target.get_flags(env);
    if appends || !is_regular_file(env, source) || !flags.is_private_socket() && !is_regular_file(env, target) {
        return Ok(UNSUPPORTED_CASE);
    }
    let is_socket = flags.is_private_socket();
    let blocks = is_socket && !flags.contains(DescriptorFlags::NONBLOCKING);
    if blocks {
        limit_send_wait(env, target).or_throw(env)?;
    }
    // Closing the other channel does not wait for a transfer, so between two calls its number could be reused.
    let retained = (blocks || count > CHUNK_BYTES).then(|| RetainedFile::new(env, target));
    let target = retained.as_ref().map_or(target, |it| it.descriptor);
    copy_in_chunks(env, count, |total, chunk_bytes| {
        let copy = |sent| copy_chunk(env, source, Some(position + total + sent), chunk_bytes - sent, target, is_socket);
        Ok(match if blocks { write_all(env, target, chunk_bytes, copy)? } else { copy(0) } {
            // JDK 17 does not say that the target appends.
            Err(error) if error.raw_os_error() == Some(EBADF) => Err(io::Error::from_raw_os_error(EINVAL)),
            outcome => outcome,
        })
    })
}

fn transfer_from(
    env: &Env,
    source: Descriptor,
    target: Descriptor,
    position: i64,
    count: i64,
    appends: bool,
) -> Result<i64> {
    if appends || !is_regular_file(env, source) || !is_regular_file(env, target) {
        return Ok(UNSUPPORTED_CASE);
    }
    let retained = (count > CHUNK_BYTES).then(|| RetainedFile::new(env, source));
    let source = retained.as_ref().map_or(source, |it| it.descriptor);
    copy_in_chunks(env, count, |total, chunk_bytes| {
        let mut position = position + total;
        let arguments = [source.0, 0, target.0, &raw mut position as i64, chunk_bytes];
        Ok(suppress_write_signals(env, || false, || system(env, SYS_copy_file_range, arguments)))
    })
}

/// Copies the rest of `source` for `Files.copy`. Returns 0, or `UNSUPPORTED_CASE` if the caller must go on through a
/// buffer. `cancel_flag` is zero, or the address of an `int` that another thread sets to cancel the copy.
pub(super) fn copy_file(env: &Env, target: i32, source: i32, cancel_flag: i64) -> Result<i32> {
    // SAFETY: the library keeps the aligned flag allocated until the copy has returned.
    let cancel_flag = unsafe { (cancel_flag as *const AtomicI32).as_ref() };
    loop {
        env.poll()?;
        let outcome = copy_chunk(env, Descriptor(source.into()), None, CHUNK_BYTES, Descriptor(target.into()), false);
        if is_unsupported(&outcome) {
            return Ok(UNSUPPORTED_CASE as i32);
        }
        if unix::checked(env, outcome)? == 0 {
            return Ok(0);
        }
        if cancel_flag.is_some_and(|flag| flag.load(Ordering::Relaxed) != 0) {
            return Err(unix::exception(env, ECANCELED));
        }
    }
}
