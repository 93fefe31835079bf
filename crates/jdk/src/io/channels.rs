//! File channels.

use std::io;
use std::time::{Duration, Instant};

use libc::*;
use rustix::process::{Resource, getrlimit};
use sunda_runtime::{Env, Object, Result};

use super::descriptor_flags::DescriptorFlags;
use super::{Descriptor, OrThrow, close, file_status, get_file_size, seek, streams, system, waiting};
use super::{interruption, socket_waiting};

// What `IOStatus` defines in place of a count.
pub const END_OF_FILE: i64 = -1;
pub const UNAVAILABLE: i64 = -2;
pub const INTERRUPTED: i64 = -3;
/// The most that one system call of Linux transfers.
const MAX_TRANSFER_BYTES: i32 = 0x7fff_f000;
/// How often a thread that waits for a lock on a file tries again. The kernel's own wait could not be ended.
const LOCK_RETRY: Duration = Duration::from_millis(5);

natives! {
    // From JDK 25 on, pipes use the last of these.
    "sun/nio/ch/FileDispatcherImpl" | "sun/nio/ch/UnixFileDispatcherImpl" | "sun/nio/ch/UnixDispatcher" {
        Free "init init0" () => ();
        Free "read0" (env, file: Descriptor, address: i64, length: i32) => {
            let read = || system(env, SYS_read, [file.0, address, length.into()]);
            counted(env, waiting::read(env, file, read)?, END_OF_FILE)? as i32
        };
        Free "pread0" (env, file: Descriptor, address: i64, length: i32, position: i64) =>
            counted(env, system(env, SYS_pread64, [file.0, address, length.into(), position]), END_OF_FILE)? as i32;
        Free "readv0" (env, file: Descriptor, address: i64, length: i32) => {
            let read = || system(env, SYS_readv, [file.0, address, length.into()]);
            counted(env, waiting::read(env, file, read)?, END_OF_FILE)?
        };
        Free "pwrite0" (env, file: Descriptor, address: i64, length: i32, position: i64) =>
            counted(env, system(env, SYS_pwrite64, [file.0, address, length.into(), position]), 0)? as i32;
        Free "seek0" (env, file: Descriptor, offset: i64) =>
            seek(env, file, offset.max(0), if offset < 0 { SEEK_CUR } else { SEEK_SET })?;
        Free "size0" => get_file_size;
        Free "available0" (env, file: Descriptor) => streams::available(env, file).unwrap_or(0);
        Free "isOther0" (env, file: Descriptor) =>
            !matches!(file_status(env, file).or_throw(env)?.st_mode & S_IFMT, S_IFREG | S_IFDIR | S_IFLNK);
        Free "truncate0" (env, file: Descriptor, size: i64) =>
            counted(env, system(env, SYS_ftruncate, [file.0, size]), 0)? as i32;
        Free "force0" (env, file: Descriptor, has_metadata: bool) =>
            counted(env, system(env, if has_metadata { SYS_fsync } else { SYS_fdatasync }, [file.0]), 0)? as i32;
        Free "setDirect0" (env, file: Descriptor) => enable_direct_io(env, file).or_throw(env)?;
        Free "lock0" (env, file: Descriptor, wait: bool, start: i64, size: i64, shared: bool) =>
            lock(env, file, wait, if shared { F_RDLCK } else { F_WRLCK }, start, size)?;
        Free "release0" (env, file: Descriptor, start: i64, size: i64) =>
            lock(env, file, false, F_UNLCK, start, size).map(drop)?;
        // A termination ends the wait of a lingering socket.
        Free "close0" (env, file: Descriptor) => close(env, file).and_then(|()| env.poll())?;
        Free "closeIntFD" (env, file: i32) => close(env, Descriptor(file.into()))?;
        Free "preClose0" (env, file: Descriptor) => socket_waiting::prepare_close(env, file);
        Free "canTransferToFromOverlappedMap0" () => true;
    }
    // JDK 17 writes to sockets through the first of these too.
    "sun/nio/ch/FileDispatcherImpl" | "sun/nio/ch/UnixFileDispatcherImpl" | "sun/nio/ch/SocketDispatcher" {
        Free "write0" (env, file: Descriptor, address: i64, length: i32) =>
            write(env, file, &[create_part(address, length)])? as i32;
        Free "writev0" (env, file: Descriptor, address: i64, length: i32) =>
            // SAFETY: the library passes a native array of so many parts.
            write(env, file, unsafe { std::slice::from_raw_parts(address as *const iovec, length as usize) })?;
    }
    "sun/nio/ch/FileChannelImpl" {
        Free "maxDirectTransferSize0" () => MAX_TRANSFER_BYTES;
    }
    "sun/nio/ch/FileKey" {
        Free "init(Ljava/io/FileDescriptor;)" (env, this: Object, file: Descriptor) => {
            let status = file_status(env, file).or_throw(env)?;
            env.set_named(this, "st_dev", status.st_dev as i64);
            env.set_named(this, "st_ino", status.st_ino as i64);
        };
        Free "init" (env, file: Descriptor, key: Object) => {
            let status = file_status(env, file).or_throw(env)?;
            env.write_array(key, 0, &[status.st_dev as i64, status.st_ino as i64]);
        };
    }
    "sun/nio/ch/IOUtil" {
        Free "iovMax" () => UIO_MAXIOV;
        Free "writevMax" () => i64::from(i32::MAX);
        Free "fdLimit" () => getrlimit(Resource::Nofile).maximum.and_then(|it| it.try_into().ok()).unwrap_or(i32::MAX);
        Free "fdVal" (_, file: Descriptor) => file.0 as i32;
        Free "setfdVal" (env, file: Object, number: i32) => Descriptor(number.into()).store(env, file)?;
    }
    "sun/nio/ch/NativeThread" {
        Free "init" () => ();
        Free "signal signal0" (env, thread: i64) => interruption::send_signal(env, thread as u64);
        // The library asks as it begins an operation, which a signal to an earlier one must not end.
        Free "current current0" (env) => {
            interruption::take_signal(env);
            env.id() as i64
        };
        Free "supportPendingSignals0" () => true;
    }
}

pub fn create_part(address: i64, length: i32) -> iovec {
    iovec { iov_base: address as *mut _, iov_len: length as usize }
}

fn write(env: &Env, file: Descriptor, parts: &[iovec]) -> Result<i64> {
    if file.get_flags(env).contains(DescriptorFlags::SOCKET) {
        return counted(env, socket_waiting::send_all(env, file, parts, 0)?, 0);
    }
    let write_at_once = || match parts {
        [part] => system(env, SYS_write, [file.0, part.iov_base as i64, part.iov_len as i64]),
        _ => system(env, SYS_writev, [file.0, parts.as_ptr() as i64, parts.len() as i64]),
    };
    let ranges = parts.iter().map(|part| (part.iov_base as i64, part.iov_len as i64));
    counted(env, waiting::write(env, file, ranges, write_at_once)?, 0)
}

pub fn counted(env: &Env, outcome: io::Result<i64>, if_zero: i64) -> Result<i64> {
    match outcome {
        Ok(0) => Ok(if_zero),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(UNAVAILABLE),
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(INTERRUPTED),
        _ => outcome.or_throw(env),
    }
}

/// Gives zero for a lock that is taken, -1 for one that another process holds, and 2 if a signal ends the wait.
fn lock(env: &Env, file: Descriptor, waits: bool, kind: i32, start: i64, size: i64) -> Result<i32> {
    let l_len = if size == i64::MAX { 0 } else { size };
    let range = flock { l_type: kind as i16, l_whence: SEEK_SET as i16, l_start: start, l_len, l_pid: 0 };
    loop {
        match system(env, SYS_fcntl, [file.0, F_SETLK.into(), &raw const range as i64]) {
            Err(error) if matches!(error.raw_os_error(), Some(EAGAIN | EACCES)) => {}
            outcome => return outcome.map(|_| 0).or_throw(env),
        }
        if !waits || env.park_until(Some(Instant::now() + LOCK_RETRY), || interruption::take_signal(env))? {
            return Ok(if waits { 2 } else { -1 });
        }
    }
}

/// Sets `O_DIRECT`, and returns the block size to which transfers must then be aligned.
fn enable_direct_io(env: &Env, file: Descriptor) -> io::Result<i32> {
    let flags = system(env, SYS_fcntl, [file.0, F_GETFL.into()])?;
    system(env, SYS_fcntl, [file.0, F_SETFL.into(), flags | i64::from(O_DIRECT)])?;
    // SAFETY: the structure holds only integers.
    let mut status: statfs = unsafe { std::mem::zeroed() };
    system(env, SYS_fstatfs, [file.0, &raw mut status as i64]).map(|_| status.f_frsize as i32)
}
