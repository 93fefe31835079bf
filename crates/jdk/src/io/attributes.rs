//! The attributes of files in `java.nio.file`: status, permissions, owners, times and extended attributes.

use std::io;

use libc::*;
use sunda_runtime::{Env, Object, Result};

use super::system;
use super::unix::{call, call_void, checked, error_number, path_at};

const CURRENT: i64 = AT_FDCWD as i64;
const NO_FOLLOW: i64 = AT_SYMLINK_NOFOLLOW as i64;
const NANOS_PER_MICROSECOND: i64 = 1000;

natives! {
    "sun/nio/fs/UnixNativeDispatcher" {
        ReadPath "stat0(JLsun/nio/fs/UnixFileAttributes;)I" (env, path: i64, into: Object) =>
            error_number(read_attributes(env, CURRENT, path, 0, into));
        ReadPath "stat0" (env, path: i64, into: Object) => checked(env, read_attributes(env, CURRENT, path, 0, into))?;
        ReadPath "stat1" (env, path: i64) => read_status(env, CURRENT, path, 0).map_or(0, |it| i32::from(it.stx_mode));
        ReadPath "lstat0" (env, path: i64, into: Object) =>
            checked(env, read_attributes(env, CURRENT, path, NO_FOLLOW, into))?;
        Free "fstat fstat0" (env, file: i32, into: Object) =>
            checked(env, read_attributes(env, file.into(), c"".as_ptr() as i64, AT_EMPTY_PATH.into(), into))?;
        ReadPath "fstatat0" (env, at: i32, path: i64, flags: i32, into: Object) =>
            checked(env, read_attributes(env, at.into(), path, flags.into(), into))?;
        AllFiles "statvfs0" => read_store_attributes;

        WritePath "chmod0" (env, path: i64, mode: i32) => call_void(env, SYS_chmod, [path, mode.into()])?;
        WriteDescriptor "fchmod fchmod0" (env, file: i32, mode: i32) =>
            call_void(env, SYS_fchmod, [file.into(), mode.into()])?;
        // The system call has no flags, and the next row tells the library to pass none.
        WritePath "fchmodat0" (env, at: i32, path: i64, mode: i32) =>
            call_void(env, SYS_fchmodat, [at.into(), path, mode.into()])?;
        Free "fchmodatNoFollowSupported0" () => false;
        WritePath "chown0" (env, path: i64, user: i32, group: i32) =>
            call_void(env, SYS_chown, [path, user.into(), group.into()])?;
        WritePath "lchown0" (env, path: i64, user: i32, group: i32) =>
            call_void(env, SYS_lchown, [path, user.into(), group.into()])?;
        WriteDescriptor "fchown fchown0" (env, file: i32, user: i32, group: i32) =>
            call_void(env, SYS_fchown, [file.into(), user.into(), group.into()])?;

        WritePath "utimes0" (env, path: i64, read: i64, written: i64) =>
            set_times(env, CURRENT, path, [read, written], NANOS_PER_MICROSECOND, 0)?;
        WritePath "lutimes0" (env, path: i64, read: i64, written: i64) =>
            set_times(env, CURRENT, path, [read, written], NANOS_PER_MICROSECOND, NO_FOLLOW)?;
        WriteDescriptor "futimes futimes0" (env, file: i32, read: i64, written: i64) =>
            set_times(env, file.into(), 0, [read, written], NANOS_PER_MICROSECOND, 0)?;
        WriteDescriptor "futimens futimens0" (env, file: i32, read: i64, written: i64) =>
            set_times(env, file.into(), 0, [read, written], 1, 0)?;
        WritePath "utimensat0" (env, at: i32, path: i64, read: i64, written: i64, flags: i32) =>
            set_times(env, at.into(), path, [read, written], 1, flags.into())?;

        Free "fgetxattr0" (env, file: i32, name: i64, value: i64, length: i32) =>
            call(env, SYS_fgetxattr, [file.into(), name, value, length.into()])?;
        Free "flistxattr" (env, file: i32, list: i64, length: i32) =>
            call(env, SYS_flistxattr, [file.into(), list, length.into()])?;
        // A descriptor that is open for reading suffices for these system calls.
        WriteDescriptor "fsetxattr0" (env, file: i32, name: i64, value: i64, length: i32) =>
            call_void(env, SYS_fsetxattr, [file.into(), name, value, length.into(), 0])?;
        WriteDescriptor "fremovexattr0" (env, file: i32, name: i64) => call_void(env, SYS_fremovexattr, [file.into(), name])?;
    }
}

fn read_status(env: &Env, at: i64, path: i64, flags: i64) -> io::Result<statx> {
    // SAFETY: the structure holds only integers.
    let mut status: statx = unsafe { std::mem::zeroed() };
    let mask = STATX_BASIC_STATS | STATX_BTIME;
    system(env, SYS_statx, [at, path, flags, mask.into(), &raw mut status as i64]).map(|_| status)
}

/// Fills the `UnixFileAttributes` object `into`.
fn read_attributes(env: &Env, at: i64, path: i64, flags: i64, into: Object) -> io::Result<()> {
    let status = read_status(env, at, path, flags)?;
    let has_birth_time = status.stx_mask & STATX_BTIME != 0;
    let birth_time = if has_birth_time { status.stx_btime } else { status.stx_mtime };
    let fields: [(_, sunda_runtime::Value); _] = [
        ("st_mode", i32::from(status.stx_mode).into()),
        ("st_nlink", (status.stx_nlink as i32).into()),
        ("st_uid", (status.stx_uid as i32).into()),
        ("st_gid", (status.stx_gid as i32).into()),
        ("st_ino", (status.stx_ino as i64).into()),
        ("st_dev", (makedev(status.stx_dev_major, status.stx_dev_minor) as i64).into()),
        ("st_rdev", (makedev(status.stx_rdev_major, status.stx_rdev_minor) as i64).into()),
        ("st_size", (status.stx_size as i64).into()),
        ("st_atime_sec", status.stx_atime.tv_sec.into()),
        ("st_atime_nsec", i64::from(status.stx_atime.tv_nsec).into()),
        ("st_mtime_sec", status.stx_mtime.tv_sec.into()),
        ("st_mtime_nsec", i64::from(status.stx_mtime.tv_nsec).into()),
        ("st_ctime_sec", status.stx_ctime.tv_sec.into()),
        ("st_ctime_nsec", i64::from(status.stx_ctime.tv_nsec).into()),
        ("st_birthtime_sec", birth_time.tv_sec.into()),
        ("st_birthtime_nsec", i64::from(birth_time.tv_nsec).into()),
        ("birthtime_available", has_birth_time.into()),
    ];
    let class = env.class_of(into);
    for (name, value) in fields {
        // Older releases lack the last two fields.
        if let Some(field) = env.classes().find_field(class, name) {
            env.set(into, field, value);
        }
    }
    Ok(())
}

fn read_store_attributes(env: &Env, path: i64, into: Object) -> Result<()> {
    let it = checked(env, env.blocking(|| rustix::fs::statvfs(path_at(path))).map_err(Into::into))?;
    for (name, value) in
        [("f_frsize", it.f_frsize), ("f_blocks", it.f_blocks), ("f_bfree", it.f_bfree), ("f_bavail", it.f_bavail)]
    {
        env.set_named(into, name, value as i64);
    }
    Ok(())
}

/// The times count in a `unit` of nanoseconds. As under `java`, a fraction of a second before 1970 is `EINVAL`.
fn set_times(env: &Env, at: i64, path: i64, times: [i64; 2], unit: i64, flags: i64) -> Result<()> {
    let per_second = 1_000_000_000 / unit;
    let times = times.map(|time| timespec { tv_sec: time / per_second, tv_nsec: time % per_second * unit });
    call_void(env, SYS_utimensat, [at, path, times.as_ptr() as i64, flags])
}
