//! Pipes, and the selectors that watch them.

use std::io;
use std::time::{Duration, Instant};

use libc::*;
use sunda_runtime::{Env, Result};

use super::channels::counted;
use super::counted::CountedDescriptor;
use super::descriptor_flags::DescriptorFlags;
use super::socket_waiting::MAX_KERNEL_WAIT;
use super::{Descriptor, OrThrow, open_descriptor, perform_system_call, system, waiting};

natives! {
    "sun/nio/ch/IOUtil" {
        Free "makePipe" (env, blocks: bool) => create_pipe(env, blocks).or_throw(env)?;
        Free "configureBlocking" => configure_blocking;
        Free "write1" (env, file: i32, byte: i32) => send(env, file, &[byte as u8])?;
        Free "drain" => drain;
        Free "drain1" (env, file: i32) => {
            let mut byte = 0u8;
            waiting::until_readable(env, Descriptor(file.into()), || false)?;
            counted(env, system(env, SYS_read, [file.into(), &raw mut byte as i64, 1]), 0)?.max(0) as i32
        };
    }
    "sun/nio/ch/EventFD" {
        Free "eventfd0" (env) =>
            open_descriptor(env, SYS_eventfd2, [0, EFD_CLOEXEC.into()]).or_throw(env)?.0 as i32;
        // An event counter raises no signal, so this write needs none of the precautions of `system`.
        Free "set0" (env, file: i32) => {
            let arguments = [file.into(), std::ptr::from_ref::<u64>(&1) as i64, 8, 0, 0, 0];
            counted(env, perform_system_call(env, SYS_write, arguments), 0)? as i32
        };
    }
    "sun/nio/ch/EPoll" {
        Free "eventSize" () => size_of::<epoll_event>() as i32;
        Free "eventsOffset" () => std::mem::offset_of!(epoll_event, events) as i32;
        Free "dataOffset" () => std::mem::offset_of!(epoll_event, u64) as i32;
        Free "create" (env) =>
            open_descriptor(env, SYS_epoll_create1, [EPOLL_CLOEXEC.into()]).or_throw(env)?.0 as i32;
        Free "ctl" (env, set: i32, operation: i32, file: i32, events: i32) => {
            let event = epoll_event { events: events as u32, u64: file as u64 };
            let outcome =
                system(env, SYS_epoll_ctl, [set.into(), operation.into(), file.into(), &raw const event as i64]);
            outcome.err().and_then(|error| error.raw_os_error()).unwrap_or(0)
        };
        Free "wait" => select;
    }
}

/// Returns the descriptor of the source in the upper 32 bits, and that of the sink in the lower.
fn create_pipe(env: &Env, blocks: bool) -> io::Result<i64> {
    let (source, sink) = CountedDescriptor::create_pipe(env)?;
    if !blocks {
        [&source, &sink].into_iter().try_for_each(|end| rustix::io::ioctl_fionbio(end, true))?;
    }
    Ok(i64::from(source.pass_to_java(env)) << 32 | i64::from(sink.pass_to_java(env)))
}

fn configure_blocking(env: &Env, file: Descriptor, blocks: bool) -> Result<()> {
    // No other process can change the mode of a socket that is not shared.
    let (flags, mode) = (file.get_flags(env), DescriptorFlags::NONBLOCKING);
    if !flags.is_private_socket() || flags.contains(mode) == blocks {
        let is_nonblocking = c_int::from(!blocks);
        system(env, SYS_ioctl, [file.0, FIONBIO as i64, &raw const is_nonblocking as i64]).or_throw(env)?;
        file.set_flags(env, mode, !blocks);
    }
    Ok(())
}

fn send(env: &Env, file: i32, bytes: &[u8]) -> Result<i32> {
    Ok(counted(env, system(env, SYS_write, [file.into(), bytes.as_ptr() as i64, bytes.len() as i64]), 0)? as i32)
}

/// Empties a descriptor that does not block, and tells whether it held anything.
fn drain(env: &Env, file: i32) -> Result<bool> {
    let (mut bytes, mut held_any) = ([0u8; 64], false);
    loop {
        let count =
            counted(env, system(env, SYS_read, [file.into(), bytes.as_mut_ptr() as i64, bytes.len() as i64]), 0)?;
        held_any |= count > 0;
        if count < bytes.len() as i64 {
            return Ok(held_any);
        }
    }
}

/// A negative time has no end.
pub fn compute_deadline(millis: i64) -> Option<Instant> {
    Instant::now().checked_add(Duration::from_millis(millis.try_into().ok()?))
}

/// Waits in `epoll_wait` itself for at most [`MAX_KERNEL_WAIT`], so that a busy selector makes one system call.
fn select(env: &Env, set: i32, events: i64, most: i32, millis: i32) -> Result<i32> {
    const MAX_MILLIS: i32 = MAX_KERNEL_WAIT.as_millis() as i32;
    let wait = |millis: i32| system(env, SYS_epoll_wait, [set.into(), events, most.into(), millis.into()]);
    let is_short = (0..=MAX_MILLIS).contains(&millis);
    let count = counted(env, wait(if is_short { millis } else { MAX_MILLIS }), 0)?;
    if count != 0 || is_short {
        return Ok(count as i32);
    }
    let deadline = compute_deadline(i64::from(millis) - i64::from(MAX_MILLIS));
    // Another thread may take the event first.
    while env.park_on_file(set, POLLIN, deadline, || false)? != 0 {
        match counted(env, wait(0), 0)? {
            0 => {}
            count => return Ok(count as i32),
        }
    }
    Ok(0)
}
