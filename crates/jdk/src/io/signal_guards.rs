//! The precautions around writes and truncations, which can lead to a fatal signal.

use std::io;

use libc::*;
use sunda_runtime::Env;

use super::mapped_files::MappedFiles;
use super::write_signals::suppress_write_signals;
use super::{Descriptor, file_status, system, waiting};
use crate::support::objects::Objects;

/// Calls `perform`, which performs system call `number` with `arguments`.
pub(super) fn guard_system_call(
    env: &Env,
    number: c_long,
    arguments: [i64; 6],
    perform: impl FnOnce() -> io::Result<i64>,
) -> io::Result<i64> {
    let mapped_files = env.library().get_state::<MappedFiles>();
    let check_open = |directory: i64, path: i64, flags: i64| match flags as i32 & O_TRUNC {
        0 => Ok(()),
        _ => mapped_files.check_truncation(0, || get_path_status(env, directory, path)),
    };
    match (number, arguments) {
        _ if [SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev2].contains(&number) => {
            suppress_write_signals(env, || waiting::may_wait(env, Descriptor(arguments[0])), perform)
        }
        (_, [file, length, ..]) if number == SYS_ftruncate => {
            mapped_files.check_truncation(length, || file_status(env, Descriptor(file)))?;
            suppress_write_signals(env, || false, perform)
        }
        (_, [path, flags, ..]) if number == SYS_open => {
            check_open(AT_FDCWD.into(), path, flags).and_then(|()| perform())
        }
        (_, [directory, path, flags, ..]) if number == SYS_openat => {
            check_open(directory, path, flags).and_then(|()| perform())
        }
        _ => perform(),
    }
}

fn get_path_status(env: &Env, directory: i64, path: i64) -> io::Result<stat> {
    // SAFETY: the structure holds only integers.
    let mut status: stat = unsafe { std::mem::zeroed() };
    system(env, SYS_newfstatat, [directory, path, &raw mut status as i64, 0]).map(|_| status)
}
