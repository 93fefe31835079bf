//! The system calls behind `java.nio.file`. Paths are the addresses of C strings, and failures `UnixException`s.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{fs, io};

use libc::*;
use sunda_runtime::{Env, Object, Result, Throw};

use super::kernel_copy::copy_file;
use super::{Descriptor, close_descriptor, open_descriptor, system};
use crate::support::locale::PlatformLocale;
use crate::support::objects::Objects;

const DISPATCHER: &str = "sun/nio/fs/UnixNativeDispatcher";
const COPY_BUFFER_BYTES: usize = 1 << 16;

natives! {
    "sun/nio/fs/UnixNativeDispatcher" {
        Free "init" (env) => get_capabilities(env);
        Free "getcwd" (env) => read_path(env, std::env::current_dir)?;
        Free "strerror" (env, number: i32) => env.new_bytes(&PlatformLocale::get(env).get_error_message(number))?;
        // No descriptor may leak into a process that the host starts.
        Free "dup" (env, file: i32) => open(env, SYS_fcntl, [file.into(), F_DUPFD_CLOEXEC.into(), 0])?;
        OpenPath(O_ACCMODE | O_CREAT | O_TRUNC) "open0" (env, path: i64, flags: i32, mode: i32) =>
            open(env, SYS_open, [path, (flags | O_CLOEXEC).into(), mode.into()])?;
        OpenPath(O_ACCMODE | O_CREAT | O_TRUNC) "openat0" (env, at: i32, path: i64, flags: i32, mode: i32) =>
            open(env, SYS_openat, [at.into(), path, (flags | O_CLOEXEC).into(), mode.into()])?;
        Free "close0" (env, file: i32) => checked(env, close_descriptor(env, Descriptor(file.into())))?;
        Free "read read0" (env, file: i32, address: i64, length: i32) =>
            call(env, SYS_read, [file.into(), address, length.into()])?;
        Free "write write0" (env, file: i32, address: i64, length: i32) =>
            call(env, SYS_write, [file.into(), address, length.into()])?;
        AllFiles "link0" (env, from: i64, to: i64) => call_void(env, SYS_link, [from, to])?;
        AllFiles "symlink0" (env, from: i64, to: i64) => call_void(env, SYS_symlink, [from, to])?;
        RemovePath "unlink0" (env, path: i64) => call_void(env, SYS_unlink, [path])?;
        RemovePath "unlinkat0" (env, at: i32, path: i64, flags: i32) =>
            call_void(env, SYS_unlinkat, [at.into(), path, flags.into()])?;
        RenamePath "rename0" (env, from: i64, to: i64) => call_void(env, SYS_rename, [from, to])?;
        RenamePath "renameat0" (env, at: i32, from: i64, to_at: i32, to: i64) =>
            call_void(env, SYS_renameat, [at.into(), from, to_at.into(), to])?;
        WritePath "mkdir0" (env, path: i64, mode: i32) => call_void(env, SYS_mkdir, [path, mode.into()])?;
        RemovePath "rmdir0" (env, path: i64) => call_void(env, SYS_rmdir, [path])?;
        AllFiles "mknod0" (env, path: i64, mode: i32, device: i64) =>
            call_void(env, SYS_mknod, [path, mode.into(), device])?;
        ReadPath "readlink0" (env, path: i64) => read_path(env, || fs::read_link(path_at(path)))?;
        ReadPath "realpath0" (env, path: i64) => read_path(env, || fs::canonicalize(path_at(path)))?;
        ReadPath "access0(JI)I" (env, path: i64, mode: i32) =>
            error_number(system(env, SYS_access, [path, mode.into()]));
        ReadPath "access0" (env, path: i64, mode: i32) => call_void(env, SYS_access, [path, mode.into()])?;
        ReadPath "exists0" (env, path: i64) => system(env, SYS_access, [path, 0]).is_ok();
    }
    "sun/nio/fs/LinuxNativeDispatcher" {
        Free "init" () => ();
        Free "posix_fadvise" (env, file: i32, start: i64, length: i64, advice: i32) =>
            error_number(system(env, SYS_fadvise64, [file.into(), start, length, advice.into()]));
        Free "directCopy0" => copy_file;
    }
    "sun/nio/fs/UnixCopyFile" | "sun/nio/fs/UnixFileSystem" {
        Free "transfer" (env, to: i32, from: i32, cancel_flag: i64) =>
            if copy_file(env, to, from, cancel_flag)? != 0 { copy(env, to, from, cancel_flag)? };
        Free "bufferedCopy0" (env, to: i32, from: i32, _: (), _: (), cancel_flag: i64) =>
            copy(env, to, from, cancel_flag)?;
    }
}

/// The union of the dispatcher's `SUPPORTS_*` constants, whose set and values differ between releases.
fn get_capabilities(env: &Env) -> i32 {
    // Early updates of JDK 17 have that constant, but would report birth times in whole seconds.
    let has_birth_time = env.field("sun/nio/fs/UnixFileAttributes", "st_birthtime_nsec").is_ok();
    let names = ["OPENAT", "FUTIMES", "FUTIMENS", "LUTIMES", "XATTR"].into_iter();
    let fields = names
        .chain(has_birth_time.then_some("BIRTHTIME"))
        .filter_map(|name| env.field(DISPATCHER, &format!("SUPPORTS_{name}")).ok());
    fields.fold(0, |capabilities, field| capabilities | env.get_static(field).int())
}

pub fn path_at(address: i64) -> PathBuf {
    // SAFETY: the library passes the address of a C string that lives for the whole call.
    OsStr::from_bytes(unsafe { CStr::from_ptr(address as *const _) }.to_bytes()).into()
}

pub(super) fn error_number<T>(outcome: io::Result<T>) -> i32 {
    outcome.err().map_or(0, |error| error.raw_os_error().unwrap_or(EINVAL))
}

pub(super) fn exception(env: &Env, number: i32) -> Throw {
    env.new_object("sun/nio/fs/UnixException", "(I)V", &[number.into()]).map_or_else(|it| it, |it| env.throw(it))
}

pub(super) fn checked<T>(env: &Env, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|error| exception(env, error_number::<()>(Err(error))))
}

pub(super) fn call<const N: usize>(env: &Env, number: c_long, arguments: [i64; N]) -> Result<i32> {
    checked(env, system(env, number, arguments)).map(|result| result as i32)
}

pub(super) fn call_void<const N: usize>(env: &Env, number: c_long, arguments: [i64; N]) -> Result<()> {
    call(env, number, arguments).map(drop)
}

pub(super) fn open<const N: usize>(env: &Env, number: c_long, arguments: [i64; N]) -> Result<i32> {
    checked(env, open_descriptor(env, number, arguments)).map(|file| file.0 as i32)
}

/// Runs `query` while collections may run, and returns its path as a `byte[]`.
fn read_path(env: &Env, query: impl FnOnce() -> io::Result<PathBuf> + Send) -> Result<Object> {
    env.new_bytes(checked(env, env.blocking(query))?.as_os_str().as_bytes())
}

/// `cancel_flag` is zero, or the address of an `int` that another thread sets to cancel the copy.
fn copy(env: &Env, to: i32, from: i32, cancel_flag: i64) -> Result<()> {
    // SAFETY: the library keeps the aligned flag allocated until the copy has returned.
    let cancel_flag = unsafe { (cancel_flag as *const AtomicI32).as_ref() };
    let mut buffer = vec![0u8; COPY_BUFFER_BYTES];
    loop {
        env.poll()?;
        let count = call(env, SYS_read, [from.into(), buffer.as_mut_ptr() as i64, buffer.len() as i64])?;
        let mut rest = &buffer[..count as usize];
        if rest.is_empty() {
            return Ok(());
        }
        if cancel_flag.is_some_and(|flag| flag.load(Ordering::Relaxed) != 0) {
            return Err(exception(env, ECANCELED));
        }
        while !rest.is_empty() {
            rest = &rest[call(env, SYS_write, [to.into(), rest.as_ptr() as i64, rest.len() as i64])? as usize..];
        }
    }
}
