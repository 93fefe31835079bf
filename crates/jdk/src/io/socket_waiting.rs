//! Blocking calls on sockets that a close, an interrupt or a termination can end, without a signal.
//!
//! A call on a blocking socket waits in the kernel for at most [`MAX_KERNEL_WAIT`], so under load it is one system
//! call, as on HotSpot. After that it fails with `EAGAIN`, and the caller waits in [`Env::park_on_file`]. For reads and
//! accepts the caller is the library, which retries through `Net.poll`.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::time::Duration;

use libc::*;
use sunda_runtime::{Env, Result};

use super::descriptor_flags::DescriptorFlags;
use super::interruption::take_signal;
use super::waiting::run_on_worker_thread;
use super::{Descriptor, system};

/// The longest delay of a termination. A timer that is shorter than the kernel's tick would cost more to set.
pub const MAX_KERNEL_WAIT: Duration = Duration::from_millis(10);

pub fn set_option<T>(env: &Env, socket: Descriptor, level: c_int, name: c_int, value: T) -> io::Result<()> {
    let arguments = [socket.0, level.into(), name.into(), &raw const value as i64, size_of::<T>() as i64];
    system(env, SYS_setsockopt, arguments).map(drop)
}

/// Sets the timeout option `name` of a blocking socket, unless `flag` records that it is set.
fn limit_wait(env: &Env, socket: Descriptor, name: c_int, flag: DescriptorFlags) -> io::Result<()> {
    if !socket.get_flags(env).intersects(flag | DescriptorFlags::NONBLOCKING) {
        set_option(env, socket, SOL_SOCKET, name, timeval { tv_sec: 0, tv_usec: MAX_KERNEL_WAIT.as_micros() as _ })?;
        socket.set_flags(env, flag, true);
    }
    Ok(())
}

/// Bounds the wait of `connect` and `sendfile`.
pub fn limit_send_wait(env: &Env, socket: Descriptor) -> io::Result<()> {
    limit_wait(env, socket, SO_SNDTIMEO, DescriptorFlags::HAS_SEND_TIMEOUT)
}

/// Bounds the wait of `accept` and `recv`.
pub fn limit_receive_wait(env: &Env, socket: Descriptor) -> io::Result<()> {
    limit_wait(env, socket, SO_RCVTIMEO, DescriptorFlags::HAS_RECEIVE_TIMEOUT)
}

/// Calls `receive` with the flags for `recv`. On a blocking socket too it may fail with `EAGAIN`.
pub fn receive(env: &Env, socket: Descriptor, receive: impl FnOnce(i64) -> io::Result<i64>) -> io::Result<i64> {
    if !socket.get_flags(env).is_private_socket() {
        return receive(MSG_DONTWAIT.into());
    }
    limit_receive_wait(env, socket)?;
    match receive(0)? {
        // This is the result of `prepare_close`, and not an empty datagram.
        0 if socket.get_flags(env).contains(DescriptorFlags::CLOSING) => Err(io::ErrorKind::Interrupted.into()),
        count => Ok(count),
    }
}

pub fn create_message(parts: *const iovec, part_count: usize) -> msghdr {
    // SAFETY: the structure holds only integers and pointers.
    msghdr { msg_iov: parts.cast_mut(), msg_iovlen: part_count, ..unsafe { std::mem::zeroed() } }
}

/// Sends what fits into the socket's buffer. It raises no `SIGPIPE`.
pub fn try_send(env: &Env, socket: Descriptor, parts: &[iovec], flags: c_int) -> io::Result<i64> {
    let flags = (flags | MSG_DONTWAIT | MSG_NOSIGNAL).into();
    if let [part] = parts {
        return system(env, SYS_sendto, [socket.0, part.iov_base as i64, part.iov_len as i64, flags]);
    }
    let message = create_message(parts.as_ptr(), parts.len());
    system(env, SYS_sendmsg, [socket.0, &raw const message as i64, flags])
}

/// Like [`try_send`], but a blocking socket waits until all is sent, or until a signal.
pub fn send_all(env: &Env, socket: Descriptor, parts: &[iovec], flags: c_int) -> Result<io::Result<i64>> {
    if socket.get_flags(env).contains(DescriptorFlags::NONBLOCKING) {
        return Ok(try_send(env, socket, parts, flags));
    }
    let length = parts.iter().map(|part| part.iov_len as i64).sum();
    write_all(env, socket, length, |sent| match sent {
        0 => try_send(env, socket, parts, flags),
        _ => try_send(env, socket, &skip_bytes(parts, sent as usize), flags),
    })
}

/// Calls `write` with the count of bytes written so far, and waits between calls, until the count is `length` or
/// a call writes nothing.
pub(super) fn write_all(
    env: &Env,
    socket: Descriptor,
    length: i64,
    mut write: impl FnMut(i64) -> io::Result<i64>,
) -> Result<io::Result<i64>> {
    let mut total = 0;
    let error = loop {
        match write(total) {
            Ok(count) if count == 0 || total + count == length => return Ok(Ok(total + count)),
            Ok(count) => total += count,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => break error,
        }
        if !wait_until_writable(env, socket)? {
            break io::ErrorKind::Interrupted.into();
        }
    };
    Ok(if total > 0 { Ok(total) } else { Err(error) })
}

/// Returns `false` if a signal ends the wait.
pub fn wait_until_writable(env: &Env, socket: Descriptor) -> Result<bool> {
    Ok(env.park_on_file(socket.0 as i32, POLLOUT, None, || take_signal(env))? != 0)
}

fn skip_bytes(parts: &[iovec], mut byte_count: usize) -> Vec<iovec> {
    let trim = |part: &iovec| {
        let skipped = byte_count.min(part.iov_len);
        byte_count -= skipped;
        iovec { iov_base: part.iov_base.wrapping_byte_add(skipped), iov_len: part.iov_len - skipped }
    };
    parts.iter().map(trim).collect()
}

/// Ends the waits in the kernel on a socket that is being closed, and frees a listener's port. Nothing is sent.
pub fn prepare_close(env: &Env, file: Descriptor) {
    if file.get_flags(env).is_private_socket() {
        file.set_flags(env, DescriptorFlags::CLOSING, true);
        // An unconnected socket reports `ENOTCONN`, but wakes its readers too.
        _ = system(env, SYS_shutdown, [file.0, SHUT_RD.into()]);
    }
}

/// Closes a socket whose `close` waits for the peer.
pub(super) fn close_lingering_socket(env: &Env, socket: Descriptor) {
    // SAFETY: Java code has given the descriptor up.
    let socket = unsafe { OwnedFd::from_raw_fd(socket.0 as i32) };
    // The closure closes the socket even if it never runs, and a termination stays pending.
    _ = run_on_worker_thread(env, || drop(socket));
}

/// Makes `close` return at once. The kernel still delivers the unsent data.
pub(super) fn disable_lingering(socket: i64) {
    let value = linger { l_onoff: 0, l_linger: 0 };
    // SAFETY: the pointer and the length describe `value`.
    unsafe { setsockopt(socket as i32, SOL_SOCKET, SO_LINGER, (&raw const value).cast(), size_of::<linger>() as _) };
}
